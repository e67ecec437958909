#pragma once

#include "interpreter/language/rule.h"
#include "src/lint/search/instance.h"

namespace rewrite {

bool names_large_size(const Rule& rule);

/// Sizes on both sides of each number in a rule, and past the limit of each narrow type in it.
Sizes telling_sizes(const Rule& rule);

/// The instance with one long axis at a time, and with indices that reach its end.
std::vector<Instance> with_long_axis(const Instance& instance, int64_t size);

}  // namespace rewrite
