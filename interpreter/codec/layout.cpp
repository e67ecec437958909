#include "interpreter/codec/layout.h"

#include <algorithm>

#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

class Namer {
 public:
  Namer(std::deque<std::string>& storage, size_t expected) : storage_(storage) {
    taken_.reserve(expected);
  }

  bool claim(std::string_view name) { return taken_.insert(name).second; }

  std::string_view invent(std::string_view hint) {
    if (!hint.empty() && claim(hint)) return hint;
    size_t& suffix = suffixes_[hint];
    std::string& name = storage_.emplace_back();
    do {
      name = std::string(hint) + "_" + std::to_string(++suffix);
    } while (taken_.contains(name));
    claim(name);
    return name;
  }

 private:
  std::deque<std::string>& storage_;
  HashSet<std::string_view> taken_;
  HashMap<std::string_view, size_t> suffixes_;
};

}  // namespace

Layout::Layout(const Model& model, const Graph& root)
    : root_(root),
      // Before IR version 4 an initializer must be an input, which those of a body cannot be.
      constants_at_root_(model.ir_version < 4 && &root == model.graph) {
  gather(root);
  for (Value* value : values_) {
    if (value->constant) parts_[homes_[value]].constants.push_back(value);
  }
  for (const Graph* graph : graphs_) {
    std::ranges::sort(parts_[graph].constants, {}, &Value::id);
    name_nodes(parts_[graph]);
  }
  name_values();
}

void Layout::gather(const Graph& graph) {
  graphs_.push_back(&graph);
  for (const auto* ports : {&graph.inputs, &graph.trained}) {
    for (const Port& port : *ports) values_.push_back(port.value);
  }
  for (const Port& port : graph.sparse_initializers) {
    if (port.value->origin == Value::Origin::sparse_initializer) values_.push_back(port.value);
  }
  for (Value* constant : graph.unread_constants) place(*constant, graph);
  for (const Port& port : graph.outputs) {
    if (port.value->constant) place(*port.value, graph);
  }
  std::vector<Node*> nodes = sorted_nodes(graph);
  for (const Node* node : nodes) {
    for (Value* input : node->inputs) {
      if (input && input->constant) place(*input, graph);
    }
    for (Value* output : node->outputs) {
      if (output) values_.push_back(output);
    }
  }
  for (const Node* node : nodes) {
    for (const Graph* body : node->bodies()) gather(*body);
  }
  parts_[&graph].nodes = std::move(nodes);
}

void Layout::place(Value& constant, const Graph& reader) {
  const Graph*& home = homes_[&constant];
  if (!home) {
    values_.push_back(&constant);
    home = constants_at_root_ && constant.output_count == 0 ? &root_ : &reader;
  }
  while (!home->encloses(&reader)) home = home->parent();
}

void Layout::name_values() {
  Namer namer(made_names_, values_.size());
  const auto is_fixed = [&](const Value& value) {
    return value.kept || (value.scope == &root_ &&
                          (value.output_count > 0 || value.origin == Value::Origin::input));
  };
  // Those that come first have the first pick of names.
  const auto fixed_end = std::stable_partition(
      values_.begin(), values_.end(), [&](const Value* value) { return is_fixed(*value); });
  std::vector<const Value*> clashing;
  // A custom operator may find the inputs and outputs of its body by name, as BeamSearch does.
  HashSet<const Value*> pinned;
  for (const Graph* graph : graphs_) {
    if (!graph->owner || graph->owner->op->domain.empty()) continue;
    for (const auto* ports : {&graph->inputs, &graph->outputs}) {
      for (const Port& port : *ports) pinned.insert(port.value);
    }
  }
  for (auto each = values_.begin(); each != values_.end(); ++each) {
    const Value& value = **each;
    if (each == fixed_end) {
      for (const Value* port : pinned) namer.claim(port->name);
    }
    if (pinned.contains(&value)) continue;
    const bool claimed =
        (each < fixed_end || !value.generated) && !value.name.empty() && namer.claim(value.name);
    // A sparse initializer is written as it was read, name and all.
    if (!claimed && value.origin != Value::Origin::sparse_initializer) clashing.push_back(&value);
  }
  for (const Value* value : clashing) new_names_[value] = namer.invent(value->name);
}

void Layout::name_nodes(const Part& part) {
  Namer namer(made_names_, 0);
  std::vector<const Node*> clashing;
  for (const Node* node : part.nodes) {
    if (!node->name.empty() && (node->auxiliary || !namer.claim(node->name)))
      clashing.push_back(node);
  }
  for (const Node* node : clashing) {
    new_names_[node] = namer.invent(
        node->auxiliary ? made_names_.emplace_back(std::string(node->name) + "_" + node->op->name)
                        : node->name);
  }
}

}  // namespace rewrite
