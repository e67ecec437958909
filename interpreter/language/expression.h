#pragma once

#include <map>
#include <string>
#include <vector>

#include "interpreter/language/datum.h"
#include "interpreter/language/lexer.h"

namespace rewrite {

struct Builtin;

/// The static type of an expression. `any` is checked when the rule runs.
struct Type {
  enum class Base : uint8_t { any, boolean, integer, real, string, element_type, tensor };
  Base base = Base::any;
  /// How many lists are around it.
  int depth = 0;

  static Type of(const Datum& datum);
  bool is_any() const { return base == Base::any && depth == 0; }
  bool is(Base wanted) const { return is_any() || (base == wanted && depth == 0); }
  bool is_number() const { return is(Base::integer) || is(Base::real) || is(Base::boolean); }
  bool is_sequence() const { return depth > 0 || is(Base::string); }
  Type element() const { return {base, std::max(depth - 1, 0)}; }
  Type list() const { return {base, depth + 1}; }
  std::string text() const;
  bool operator==(const Type&) const = default;
};

struct Expression {
  enum class Kind : uint8_t {
    literal,
    /// A name, until checking makes it a literal, a variable or a local.
    name,
    variable,
    local,  /// `opset` or `targets`, by its word.
    setting,
    list,
    call,
    unary,
    binary,
    /// `yes if condition else no`, with operands in that order.
    conditional,
    index,
    /// Operands: the sequence, start, stop and step. Omitted ones are absent literals.
    slice,
    /// Operands: the element, then its `each` and `filter` clauses.
    comprehension,
    /// Operands: the sequence, then the locals that take each element or its parts.
    each,
    filter,
  };

  Kind kind = Kind::literal;
  Span span;
  /// The name, function or operator.
  std::string_view word;
  std::vector<Expression> operands;
  Datum literal;
  int slot = -1;
  const Builtin* builtin = nullptr;
};

/// One line of `where` or `when`, or a part of `shapes`.
struct Statement {
  enum class Key : uint8_t { where, shapes, when };

  Span span;
  /// Of a `let`; empty for a condition.
  Span name;
  Expression expression;
  int slot = -1;
  /// The variables that it reads.
  std::vector<int> reads;
  Key key = Key::where;

  bool is_let() const { return name.text != nullptr; }
  /// Whether it only tells if the rewrite pays.
  bool is_advice() const { return key == Key::when && !is_let(); }
};

Expression parse_expression(TokenStream& tokens);
/// `for a, b in sequence`, as a clause of the kind `each`.
Expression parse_loop(TokenStream& tokens);
/// An operand with no operator after it, as patterns have them: `-1`, `"edge"`, `[0, 1]`.
Expression parse_operand(TokenStream& tokens);
/// Text that must be one expression.
Expression parse_whole_expression(const Span& source);
std::vector<Statement> parse_statements(const Span& source);
/// The body of a `define`: lines of `let`, and then one expression.
Expression parse_definition(const Span& source);

}  // namespace rewrite
