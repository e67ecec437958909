#pragma once

#include <optional>

#include "interpreter/engine/match.h"

namespace rewrite {

/// Checks `types`, other readers, `where` and `opset` for a pattern that has matched, and gives
/// each `let` its value. Returns what refused, with a reason only if `explain`.
std::optional<Miss> check_guards(Match& match, int64_t opset, bool explain);

}  // namespace rewrite
