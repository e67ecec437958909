#include "src/lint/proof/bindings.h"

#include <algorithm>

namespace rewrite::proof {

Evaluator Bindings::evaluator() {
  return {world_, [this](int slot, bool as_tensor, bool& is_vague) {
            return read(slot, as_tensor, is_vague);
          }};
}

Sym Bindings::read(int slot, bool as_tensor, bool& is_vague) {
  Bound& binding = slots_[slot];
  if (binding.pending) {
    Evaluator own = evaluator();
    binding.value = own.raw(*binding.pending);
    binding.is_vague = own.is_vague;
    binding.pending = nullptr;
  }
  is_vague |= binding.is_vague;
  if (!binding.is_constant || as_tensor) return binding.value;
  Array& array = *binding.value.array;
  const bool is_list = rule_.variables[slot].type.depth > 0;
  return values_for_guard(
      world_, array, !is_list && (binding.is_data || world_.path.branch(equal(array.rank, 0))));
}

void Bindings::assume_parts(const Expression& condition, std::string& skipped) {
  if (condition.kind == Expression::Kind::binary && condition.word == "and") {
    for (const Expression& part : condition.operands) assume_parts(part, skipped);
    return;
  }
  if (!assumed_.insert(&condition).second) return;
  try {
    world_.path.assume(evaluator().holds(condition));
  } catch (const Unsupported& error) {
    assumed_.erase(&condition);
    if (skipped.empty()) skipped = error.reason;
  }
}

bool Bindings::is_ready(const Expression& part, bool is_rank) const {
  if (part.kind == Expression::Kind::variable) {
    const Bound& binding = slots_[part.slot];
    if (binding.pending) return is_ready(*binding.pending);
    return binding.is_set && (is_rank || (!binding.value.array && !binding.value.items));
  }
  const bool asks_rank =
      part.word == "rank" || (part.word == "len" && part.operands[0].word == "shape");
  return std::ranges::all_of(part.operands, [&](const Expression& operand) {
    return is_ready(operand, (part.kind == Expression::Kind::call && asks_rank) ||
                                 (is_rank && part.word == "shape"));
  });
}

void Bindings::assume_ready_parts(const Expression& condition) {
  if (condition.kind == Expression::Kind::binary && condition.word == "and") {
    for (const Expression& part : condition.operands) assume_ready_parts(part);
  } else if (std::string ignored; is_ready(condition)) {
    assume_parts(condition, ignored);
  }
}

void Bindings::assume_early_guards() {
  for (const Statement& statement : rule_.where) {
    if (!statement.is_let() && !statement.is_advice()) assume_ready_parts(statement.expression);
  }
}

std::string Bindings::assume_guards() {
  std::string skipped;
  for (const Statement& statement : rule_.where) {
    if (!statement.is_let() && !statement.is_advice()) assume_parts(statement.expression, skipped);
  }
  return skipped;
}

}  // namespace rewrite::proof
