#include "src/search/regions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "interpreter/codec/print.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr int reach = 3;
constexpr size_t most_readers_followed = 8;

using Positions = HashMap<const Node*, size_t>;

bool is_cheap(const Node& node) {
  using enum Trait;
  const auto is_data = [](const Value* value) {
    return value && !value->facts.container && !tracks_contents(value->facts.type);
  };
  return has_trait(node.op, elementwise | broadcasts | reshapes | casts | moves | quantization) &&
         std::ranges::any_of(node.outputs, is_data);
}

void put_in_order(std::vector<Node*>& nodes, const Positions& positions) {
  std::ranges::sort(nodes, {}, [&](const Node* node) { return positions.at(node); });
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
}

std::vector<Node*> with_surroundings(std::vector<Node*> nodes, const Positions& positions) {
  HashSet<const Node*> seen(nodes.begin(), nodes.end());
  const auto add = [&](Node* node) {
    if (positions.contains(node) && is_cheap(*node) && seen.insert(node).second)
      nodes.push_back(node);
  };
  for (size_t step = 0, at = 0; step < reach; ++step) {
    for (const size_t end = nodes.size(); at < end; ++at) {
      const Node& node = *nodes[at];
      for (const Value* input : node.inputs) add(input ? input->producer : nullptr);
      for (const Value* output : node.outputs) {
        if (!output || output->uses.size() > most_readers_followed) continue;
        for (const Use& use : output->uses) add(use.node);
      }
    }
  }
  put_in_order(nodes, positions);
  return nodes;
}

std::vector<Region> places_of(const Rule& rule, std::span<Node* const> nodes,
                              const Positions& positions, Catalog& catalog) {
  std::vector<Region> places;
  HashSet<const Node*> replaced;
  Matcher matcher(catalog);
  for (Node* node : nodes) {
    if (!rule.may_start_at(node->op) || replaced.contains(node)) continue;
    matcher.match(rule.whole(), *node, [&](const Match& match) {
      if (!std::ranges::all_of(match.nodes, [&](const Node* each) {
            return positions.contains(each) && each->bodies().empty();
          }))
        return false;
      replaced.insert(match.roots.begin(), match.roots.end());
      Region& place = places.emplace_back(Region{&rule, {node}, match.nodes});
      put_in_order(place.matched, positions);
      place.nodes = with_surroundings(place.matched, positions);
      return true;
    });
  }
  return places;
}

void join(std::vector<Region> places, const Positions& positions, std::vector<Chain>& chains) {
  std::vector<size_t> leaders(places.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t at) {
    while (leaders[at] != at) at = leaders[at] = leaders[leaders[at]];
    return at;
  };
  HashMap<const Node*, size_t> owners;
  const auto claim = [&](const Node* node, size_t place) {
    leaders[leader_of(place)] = leader_of(owners.try_emplace(node, place).first->second);
  };
  for (size_t i = 0; i < places.size(); ++i) {
    for (const Node* node : places[i].nodes) claim(node, i);
  }
  for (size_t i = 0; i < places.size(); ++i) {
    for (const Value* input : Part::inputs_of(places[i].matched)) {
      if (owners.contains(input->producer)) claim(input->producer, i);
    }
  }
  std::map<size_t, Chain> joined;
  for (size_t i = 0; i < places.size(); ++i) {
    Chain& chain = joined[leader_of(i)];
    chain.whole.rule = places[i].rule;
    for (const auto list : {&Region::sites, &Region::matched, &Region::nodes})
      std::ranges::copy(places[i].*list, std::back_inserter(chain.whole.*list));
    chain.links.push_back(std::move(places[i]));
  }
  for (Chain& chain : joined | std::views::values) {
    put_in_order(chain.whole.nodes, positions);
    chains.push_back(std::move(chain));
  }
}

}  // namespace

std::vector<Value*> Region::results() const {
  const HashSet<const Node*> inside(nodes.begin(), nodes.end());
  const auto is_outside = [&](const Use& use) { return !inside.contains(use.node); };
  std::vector<Value*> all;
  for (const Node* node : nodes) {
    std::ranges::copy_if(node->outputs, std::back_inserter(all), [&](const Value* output) {
      return output && (output->output_count > 0 || std::ranges::any_of(output->uses, is_outside));
    });
  }
  return all;
}

std::string Region::kind(const Recording& recording) const {
  std::string text = rule->id;
  HashMap<const Value*, size_t> numbers;
  for (Node* node : nodes) {
    text += fmt::format("\n{}{}<{}>", std::ranges::count(sites, node), node->op->name,
                        print_attributes(*node));
    for (const Value* input : node->inputs) {
      if (!input) continue;
      const bool is_new = numbers.try_emplace(input, numbers.size()).second;
      const TensorPtr& tensor =
          is_new && !input->constant ? recording.at(input->id) : input->constant;
      text += fmt::format(" {}", numbers[input]);
      if (tensor) text += print_tensor(*tensor, input->constant && tensor->size() <= 8 ? 8 : 0);
    }
    for (const Value* output : node->outputs) numbers.try_emplace(output, numbers.size());
  }
  for (const Value* result : results()) text += fmt::format(" ={}", numbers[result]);
  return text;
}

std::vector<Chain> find_chains(std::span<const Rule* const> rules, Catalog& catalog) {
  const std::vector<Node*> nodes = sorted_nodes(*catalog.model().graph);
  Positions positions;
  for (const Node* node : nodes) positions.emplace(node, positions.size());
  std::vector<Chain> chains;
  for (const Rule* rule : rules) {
    if (rule->allows_opset(catalog.opset()))
      join(places_of(*rule, nodes, positions, catalog), positions, chains);
  }
  return chains;
}

}  // namespace rewrite
