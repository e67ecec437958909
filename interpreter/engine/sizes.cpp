#include "interpreter/engine/sizes.h"

#include <algorithm>

namespace rewrite {
namespace {

constexpr int most_steps = 3;

/// The size of one axis, and what is done to it.
struct Formula {
  Value* source = nullptr;
  int64_t axis = 0;
  std::string_view op;
  /// The other operand: a formula, or else this number.
  std::vector<Formula> other;
  int64_t number = 0;
};

std::optional<Formula> find_formula(const Dim& size, std::span<Value* const> sources, int steps) {
  for (Value* source : sources) {
    const Shape none;
    const Shape& shape = source->facts.shape ? *source->facts.shape : none;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const Dim& known = shape[axis];
      if (known.is_constant() || !known.shares_symbol_with(size)) continue;
      if (known == size) return Formula{source, axis};
      if (steps == 0) continue;
      if (const auto divisor = exact_quotient(known, size); divisor && divisor->is_constant())
        return Formula{source, axis, "Div", {}, divisor->value()};
      const std::optional<Dim> factor = exact_quotient(size, known);
      const Dim rest = factor.value_or(size - known);
      const std::string_view op = factor ? "Mul" : "Add";
      if (rest.is_constant()) return Formula{source, axis, op, {}, rest.value()};
      if (const auto inner = find_formula(rest, sources, steps - 1))
        return Formula{source, axis, op, {*inner}};
    }
  }
  return std::nullopt;
}

Value* vector_of(int64_t number, Model& model) {
  return model.new_constant("size", tensor_of(ElementType::int64, {1}, std::vector{number}));
}

Value* compute(const Formula& formula, Model& model, EmitNode emit) {
  Value* size = emit("Gather", {emit("Shape", {formula.source}), vector_of(formula.axis, model)});
  if (formula.op.empty()) return size;
  return emit(formula.op, {size, formula.other.empty() ? vector_of(formula.number, model)
                                                       : compute(formula.other[0], model, emit)});
}

}  // namespace

Value* compute_sizes(std::span<const Dim> sizes, std::span<Value* const> sources, Model& model,
                     EmitNode emit) {
  std::vector<Value*> parts;
  for (const Dim& size : sizes) {
    std::optional<Formula> formula;
    for (int steps = 0; !size.is_constant() && !formula; ++steps) {
      if (steps > most_steps) return nullptr;
      formula = find_formula(size, sources, steps);
    }
    parts.push_back(formula ? compute(*formula, model, emit) : vector_of(size.value(), model));
  }
  return parts.size() == 1 ? parts[0] : emit("Concat", std::move(parts));
}

std::optional<std::vector<int64_t>> constant_target(const std::optional<Shape>& from,
                                                    std::span<const Dim> sizes) {
  std::vector<int64_t> target;
  for (const Dim& size : sizes) {
    const bool stays = from && target.size() < from->size() && (*from)[target.size()] == size;
    if (size.is(0) && !stays) return std::nullopt;
    target.push_back(size.is_constant() ? size.value() : stays ? 0 : -1);
  }
  // -1 cannot be worked out beside a size of 0.
  const auto open = std::ranges::count(target, -1);
  if (open > 1 || (open == 1 && std::ranges::count(target, 0) > 0)) return std::nullopt;
  return target;
}

}  // namespace rewrite
