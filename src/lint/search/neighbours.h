#pragma once

#include <span>
#include <vector>

#include "interpreter/language/rule.h"
#include "src/lint/search/instance.h"

namespace rewrite {

/// Every variation by one small step, of the kinds that guards most often have to rule out.
std::vector<Instance> neighbours(const Instance& instance, std::span<const int64_t> opsets,
                                 Numerics numerics);

/// With one size in place of all above 1, so that no check of shapes can tell its axes apart.
Instance with_equal_sizes(Instance instance, int64_t common);

/// Variations that are smaller or plainer, for shrinking a counterexample.
std::vector<Instance> simplifications(const Instance& instance);

}  // namespace rewrite
