#pragma once

#include <optional>

#include "interpreter/engine/match.h"

namespace rewrite {

// Each of these returns what refused, with a reason only if `explain`.

/// Checks the `types` and the other readers of a pattern that has matched.
std::optional<Miss> check_operands(const Match& match, bool explain);
/// Checks conditions, and gives each `let` its value.
std::optional<Miss> check_where(Match& match, std::span<const Statement> where, const Model& model,
                                bool explain);
/// Checks the rule's own `where`, and its `opset`.
std::optional<Miss> check_conditions(Match& match, const Model& model, bool explain);

/// Whether a match that has passed did so only because input axes of one name count as equal.
bool relies_on_names(const Match& match, const Model& model);

/// False if the rule's `where` refuses every match that has the bindings made so far.
bool may_pass(Match& match, const Model& model);

}  // namespace rewrite
