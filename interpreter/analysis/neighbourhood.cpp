#include "interpreter/analysis/neighbourhood.h"

#include <algorithm>

namespace rewrite {
namespace {

constexpr size_t largest_neighbourhood = 64;

/// `next` adds the neighbours of a value, and returns whether it could.
template <class Next>
std::optional<std::vector<const Value*>> within(const Value& start, int64_t steps,
                                                const Next& next) {
  std::vector<const Value*> found{&start};
  for (size_t done = 0; steps-- > 0 && done < found.size();) {
    for (const size_t end = found.size(); done < end; ++done) {
      std::vector<const Value*> near;
      if (!next(*found[done], near)) return std::nullopt;
      for (const Value* value : near) {
        if (value && std::ranges::count(found, value) == 0) found.push_back(value);
      }
      if (found.size() > largest_neighbourhood + 1) return std::nullopt;
    }
  }
  found.erase(found.begin());
  return found;
}

}  // namespace

std::optional<std::vector<const Value*>> upstream_of(const Value& value, int64_t steps) {
  return within(value, steps, [](const Value& each, std::vector<const Value*>& near) {
    if (!each.producer) return true;
    if (each.producer->inputs.size() > largest_neighbourhood) return false;
    near.assign(each.producer->inputs.begin(), each.producer->inputs.end());
    return true;
  });
}

std::optional<std::vector<const Value*>> downstream_of(const Value& value, int64_t steps) {
  return within(value, steps, [](const Value& each, std::vector<const Value*>& near) {
    if (each.uses.size() > largest_neighbourhood) return false;
    for (const Use& use : each.uses) {
      if (!use.node->output(0) || (!each.constant && use.node->scope != each.scope)) return false;
      near.push_back(use.node->outputs[0]);
    }
    std::ranges::sort(near, {}, &Value::id);
    return true;
  });
}

}  // namespace rewrite
