#include "interpreter/graph/traversal.h"

#include <algorithm>

#include "interpreter/graph/error.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {
namespace {

/// Appends the nodes of `run` so that each follows those of the run that it reads.
void sort_run(std::span<Node* const> run, std::vector<Node*>& sorted) {
  enum class State : uint8_t { waiting, open, done };
  HashMap<const Node*, State> states;
  states.reserve(run.size());
  for (const Node* node : run) states[node] = State::waiting;
  std::vector<Node*> stack(run.rbegin(), run.rend());
  while (!stack.empty()) {
    Node* node = stack.back();
    State& state = states[node];
    if (state != State::waiting) {
      if (state == State::open) sorted.push_back(node);
      state = State::done;
      stack.pop_back();
      continue;
    }
    state = State::open;
    const auto first_pushed = std::ssize(stack);
    for_each_read(*node, [&](const Value& value) {
      const auto found = states.find(value.producer);
      if (found == states.end() || found->second == State::done) return;
      if (found->second == State::open) {
        throw InputError("the graph has a cycle: " + node->describe() + " reads \"" +
                         std::string(value.name) + "\", which depends on that node's own output");
      }
      stack.push_back(value.producer);
    });
    std::reverse(stack.begin() + first_pushed, stack.end());
  }
}

void append_all_sorted(const Graph& graph, std::vector<Node*>& all) {
  for (Node* node : sorted_nodes(graph)) {
    for (const Graph* body : node->bodies()) append_all_sorted(*body, all);
    all.push_back(node);
  }
}

}  // namespace

std::vector<Node*> sorted_nodes(const Graph& graph) {
  std::vector<std::pair<uint32_t, Node*>> keyed;
  for (Node* node : graph.nodes) {
    if (node->linked) keyed.emplace_back(node->order, node);
  }
  const auto order = &std::pair<uint32_t, Node*>::first;
  if (!std::ranges::is_sorted(keyed, {}, order)) std::ranges::stable_sort(keyed, {}, order);
  // Only nodes of equal order, as in a graph that was never numbered, can be out of place.
  std::vector<Node*> sorted;
  sorted.reserve(keyed.size());
  std::vector<Node*> run;
  for (size_t i = 0; i < keyed.size();) {
    const uint32_t current = keyed[i].first;
    for (run.clear(); i < keyed.size() && keyed[i].first == current; ++i)
      run.push_back(keyed[i].second);
    if (run.size() == 1 && current != 0) {
      sorted.push_back(run[0]);
    } else {
      sort_run(run, sorted);
    }
  }
  return sorted;
}

std::vector<Node*> all_sorted_nodes(const Graph& graph) {
  std::vector<Node*> all;
  append_all_sorted(graph, all);
  return all;
}

void for_each_node(const Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  for (Node* node : graph.nodes) {
    if (!node->linked) continue;
    for (const Graph* body : node->bodies()) for_each_node(*body, visit);
    visit(*node);
  }
}

void for_each_read(const Node& node, absl::FunctionRef<void(Value&)> visit) {
  const auto visit_inputs = [&](const Node& reader) {
    for (Value* value : reader.inputs) {
      if (value) visit(*value);
    }
  };
  visit_inputs(node);
  for (const Graph* body : node.bodies()) for_each_node(*body, visit_inputs);
}

void number_nodes(const Graph& graph) {
  uint32_t order = 0;
  bool sorted = true;
  for_each_node(graph, [](Node& node) { node.order = 0; });
  for_each_node(graph, [&](Node& node) {
    for (const Value* value : node.inputs)
      sorted &= !value || !value->producer || value->producer->order != 0;
    node.order = ++order;
  });
  if (sorted) return;
  for_each_node(graph, [](Node& node) { node.order = 0; });
  order = 0;
  for (Node* node : all_sorted_nodes(graph)) node->order = ++order;
}

std::map<std::string, int64_t> count_operators(const Graph& graph) {
  HashMap<const Operator*, int64_t> by_operator;
  for_each_node(graph, [&](const Node& node) { ++by_operator[node.op]; });
  std::map<std::string, int64_t> counts;
  for (const auto& [op, count] : by_operator) counts[op->full_name()] += count;
  return counts;
}

}  // namespace rewrite
