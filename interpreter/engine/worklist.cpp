#include "interpreter/engine/worklist.h"

#include <algorithm>
#include <utility>

#include "interpreter/engine/partners.h"

namespace rewrite {
namespace {

uint64_t key_of(const Node& node) { return uint64_t{node.order} << 32 | node.id; }

}  // namespace

Worklist::State& Worklist::state(const Node& node) {
  if (node.id >= states_.size()) states_.resize(node.id + 1);
  return states_[node.id];
}

void Worklist::fill(std::vector<Node*> sorted) {
  sweep_ = std::move(sorted);
  swept_ = 0;
  for (const Node* node : sweep_) state(*node).queued = true;
}

void Worklist::add(Node& node, bool stale) {
  State& current = state(node);
  current.stale |= stale;
  if (std::exchange(current.queued, true)) return;
  if (node.inputs.size() > wide_inputs) {
    wide_.push_back(&node);
  } else {
    again_.push({key_of(node), &node});
  }
}

void Worklist::add_readers(const Value& value, bool stale) {
  ++walks_;
  walk(value, value.watch_depth, stale);
}

void Worklist::walk(const Value& value, int depth, bool stale) {
  for (const Use& use : value.uses) {
    add(*use.node, stale);
    State& current = state(*use.node);
    if (depth <= 1 || use.node->inputs.size() > wide_inputs ||
        (current.walk == walks_ && current.walked_depth >= depth))
      continue;
    current.walk = walks_;
    current.walked_depth = static_cast<uint16_t>(depth);
    for (const Value* output : use.node->outputs) {
      if (output && output->watch_depth > 0)
        walk(*output, std::min<int>(depth - 1, output->watch_depth), false);
    }
  }
}

Worklist::Item Worklist::next(bool wide_too) {
  while (true) {
    Node* node = nullptr;
    if (!again_.empty() &&
        (swept_ == sweep_.size() || again_.top().key < key_of(*sweep_[swept_]))) {
      node = again_.top().node;
      again_.pop();
    } else if (swept_ < sweep_.size()) {
      node = sweep_[swept_++];
    } else if (wide_too && !wide_.empty()) {
      node = wide_.back();
      wide_.pop_back();
    } else {
      return {};
    }
    State& current = state(*node);
    current.queued = false;
    if (node->linked) return {node, std::exchange(current.stale, false)};
  }
}

}  // namespace rewrite
