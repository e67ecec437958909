#include "interpreter/engine/growth.h"

#include <algorithm>

#include "interpreter/graph/hash_map.h"

namespace rewrite {
namespace {

/// No more than the node that goes takes, or the ones that it lets go next.
constexpr int64_t negligible_bytes = 64;
constexpr int64_t small_bytes = 4096;
constexpr int64_t largest_reserve = 64 << 10;

/// Of the constants that only the roots keep alive.
int64_t freed_bytes(const Replacement& replacement, const HashSet<const Value*>& still_read) {
  HashMap<const Value*, size_t> lost_uses;
  const auto goes = [&](const Value* value) {
    return !value || (lost_uses[value] == value->uses.size() && value->output_count == 0 &&
                      !value->kept && !still_read.contains(value));
  };
  HashSet<const Node*> gone(replacement.roots.begin(), replacement.roots.end());
  std::vector<const Node*> open(replacement.roots.begin(), replacement.roots.end());
  int64_t total = 0;
  while (!open.empty()) {
    const Node& node = *open.back();
    open.pop_back();
    for (const Value* input : node.inputs) {
      if (!input || (++lost_uses[input], !goes(input))) continue;
      if (input->constant) total += input->constant->stored_bytes();
      const Node* producer = input->producer;
      if (producer && producer->outputs.size() == 1 && gone.insert(producer).second)
        open.push_back(producer);
    }
  }
  return total;
}

}  // namespace

GrowthBudget::GrowthBudget(int64_t bytes, bool keeps_savings)
    : left_(std::min(bytes, unlimited)),
      most_(keeps_savings ? unlimited : left_),
      reserve_(std::min(bytes / 16, largest_reserve)) {}

int64_t GrowthBudget::cost_of(const Replacement& replacement, int64_t more) {
  HashSet<const Value*> read;
  const auto add = [&](const Value* value) {
    if (value && read.insert(value).second && value->constant && !value->is_read())
      more += value->constant->stored_bytes();
  };
  for (const Node* node : replacement.nodes) std::ranges::for_each(node->inputs, add);
  for (const auto& [old, fresh] : replacement.swaps) {
    // A graph output is stored under its own name, so it is a copy.
    if (old->output_count > 0 && fresh->constant) {
      more += fresh->constant->stored_bytes();
    } else {
      add(fresh);
    }
  }
  return more <= negligible_bytes ? 0 : more - freed_bytes(replacement, read);
}

bool GrowthBudget::affords(int64_t cost) const {
  return cost <= negligible_bytes || cost <= left_ - (cost > small_bytes ? reserve_ : 0);
}

}  // namespace rewrite
