#pragma once

#include <optional>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// The values within so many nodes above one, nearest first. Empty where there are over 64.
std::optional<std::vector<const Value*>> upstream_of(const Value& value, int64_t steps);
/// The same below it, with the first output of each node. Empty too where a subgraph reads one.
std::optional<std::vector<const Value*>> downstream_of(const Value& value, int64_t steps);

}  // namespace rewrite
