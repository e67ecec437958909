#pragma once

#include "interpreter/language/expression.h"
#include "src/lint/proof/arrays.h"

// The expression language, on symbolic values. Guards and the meanings of operators are both
// written in it.
namespace rewrite::proof {

/// A function of the table of meanings.
struct Defined {
  std::vector<std::string> parameters;
  Expression body;
};
using Functions = std::map<std::string, Defined, std::less<>>;

class Evaluator {
 public:
  /// Gives a rule's variable by its slot; with `as_tensor` a constant as its tensor.
  using Variables = std::function<Sym(int slot, bool as_tensor, bool& is_vague)>;

  Evaluator(World& world, Variables variables) : world(world), variables_(std::move(variables)) {}
  /// For the meaning of an operator.
  Evaluator(World& world, const Functions& functions)
      : world(world), place(Place::element), functions_(&functions) {}

  /// Using what is absent has no value. All of these throw Unsupported.
  Sym value(const Expression& expression);
  Sym raw(const Expression& expression);
  /// Whether it has a value, and that is true.
  Expr holds(const Expression& condition);

  World& world;
  const Place place = Place::guard;
  /// Those of a meaning.
  std::map<std::string, Sym, std::less<>> names;
  /// It has read something that the engine may not know of a real model, such as a size.
  bool is_vague = false;

 private:
  using Sink = absl::FunctionRef<void(const Sym&)>;

  Sym named(const Expression& name);
  Sym binary(const Expression& expression);
  Sym logical(const Expression& expression, bool is_or);
  Sym conditional(const Expression& expression);
  Sym slice(const Expression& expression);
  Sym call(const Expression& expression);
  Sym argument(const Expression& call, size_t index);
  Sym call_defined(const Defined& function, const Expression& call);
  /// Returns whether the list has a value.
  Expr comprehend(const Expression& whole, size_t clause, Sink take);
  void bind(const Expression& target, const Sym& item);
  std::optional<Sym> over_tensor(const Expression& call);
  std::optional<Sym> over_indices(const Expression& call);

  Variables variables_;
  const Functions* functions_ = nullptr;
  std::map<int, Sym> locals_;
};

Sym from_datum(World& world, const Datum& datum);
/// Empty unless it is free of symbols.
std::optional<Datum> to_datum(World& world, const Sym& value);

/// `==`, of lists too.
Sym are_equal(World& world, const Sym& a, const Sym& b);
Sym item_at(World& world, const Sym& list, const Sym& position);
/// The elements of a tensor, as a guard reads them.
Sym values_for_guard(World& world, Array& array, bool may_be_number = false);
/// A function of the language, or one that only meanings have.
Sym call_function(Evaluator& evaluator, std::string_view name, std::span<const Sym> arguments);

}  // namespace rewrite::proof
