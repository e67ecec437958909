#include "interpreter/engine/replacement.h"

#include <algorithm>

#include "interpreter/graph/hash_map.h"

namespace rewrite {

Replacement Replacement::of(Node& root, const Patch& patch) {
  Replacement replacement{{&root}, patch.nodes};
  for (size_t i = 0; i < patch.results.size(); ++i) {
    if (root.output(i) && patch.results[i])
      replacement.swaps.push_back({root.outputs[i], patch.results[i]});
  }
  return replacement;
}

Placement::Placement(const Replacement& replacement, size_t most_steps)
    : order_(std::ranges::min(replacement.roots, {}, &Node::order)->order) {
  // With one root, all that can be read comes before it.
  if (replacement.roots.size() == 1) return;
  HashSet<const Node*> sources;
  const auto read = [&](const Value* value) {
    if (!value || !value->producer || !value->producer->linked) return;
    sources.insert(value->producer);
    order_ = std::max(order_, value->producer->order);
  };
  for (const Node* node : replacement.nodes) std::ranges::for_each(node->inputs, read);
  for (const Replacement::Swap& swap : replacement.swaps) read(swap.fresh);

  HashSet<const Node*> seen;
  const auto reach = [&](Node* node) {
    if (node->order <= order_ && seen.insert(node).second) overtaken_.push_back(node);
  };
  std::ranges::for_each(replacement.roots, reach);
  for (size_t i = 0; i < overtaken_.size() && !makes_cycle_; ++i) {
    const Node& node = *overtaken_[i];
    steps_ += i >= replacement.roots.size();
    makes_cycle_ = sources.contains(&node) || steps_ > most_steps;
    if (node.scope != replacement.roots[0]->scope && node.scope->owner) reach(node.scope->owner);
    for (const Value* output : node.outputs) {
      if (output) std::ranges::for_each(output->uses, reach, &Use::node);
    }
  }
}

void Placement::apply(const Replacement& replacement) const {
  for (Node* node : overtaken_) node->order = order_;
  for (Node* node : replacement.nodes) node->order = order_;
}

}  // namespace rewrite
