#include "src/lint/proof/bindings.h"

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
  try {
    world_.path.assume(evaluator().holds(condition));
  } catch (const Unsupported& error) {
    if (skipped.empty()) skipped = error.reason;
  }
}

std::string Bindings::assume_guards() {
  std::string skipped;
  for (const Statement& statement : rule_.where) {
    if (statement.is_let())
      slots_[statement.slot] = {.is_set = true, .pending = &statement.expression};
    if (!statement.is_let() && !statement.is_advice()) assume_parts(statement.expression, skipped);
  }
  return skipped;
}

}  // namespace rewrite::proof
