#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <string>
#include <vector>

#include "interpreter/language/definitions.h"
#include "interpreter/language/expression.h"

namespace rewrite {

struct Variable {
  enum class Kind : uint8_t { tensor, tensors, known, op, attributes };
  /// Where it is first written.
  Span span;
  Kind kind = Kind::tensor;
  Type type;
  /// The line of `match` whose output it is, or -1.
  int line = -1;
  /// The element types that it may have.
  TypeSet types = TypeSet::all();
  Span types_span;
  bool shared = false;
  /// An output of a root, or an inner value under `roots`, which `replace` must define.
  bool replaced = false;
  /// In a rule for siblings it is a list, with an item for each.
  bool gathered = false;
  /// An `@name` that is a constant input, so it has a type and a shape too.
  bool is_constant = false;
  /// Every match binds it to something that is present.
  bool certain = true;
  /// It is written more than once in `match`.
  bool repeated = false;
  /// It is written more than once.
  bool used = false;

  std::string_view name() const { return span.view(); }
};

/// The names that an expression can see.
struct Names {
  const Definitions& definitions;
  std::vector<Variable>& variables;
  Expansions& expansions;

  /// The slot of the latest variable of this name, or -1.
  int find(const Span& name) const;
  /// Throws "unknown variable", with a suggestion.
  [[noreturn]] void fail_unknown(const Span& name, std::vector<std::string> also = {}) const;
};

/// What a name stands for, if it is a parameter.
using Argument = absl::FunctionRef<std::optional<Expression>(const Expression& name)>;
/// Puts arguments in the places of parameters, in an expression that is not checked yet.
void substitute(Expression& expression, Argument argument);

/// Resolves the names of an expression and checks its types. Adds the variables that it reads
/// to `reads`. Throws PackError.
Type check_expression(Expression& expression, const Names& names, std::vector<int>& reads);

/// Checks a function apart from any use. Throws PackError.
void check_function(const Macro& function);

/// Checks and evaluates an expression that reads no variable.
Datum constant_value(Expression expression, const Definitions& definitions);

}  // namespace rewrite
