#pragma once

#include <string>
#include <vector>

#include "interpreter/language/names.h"

namespace rewrite {

struct AttributeTerm;

/// A part of a pattern, in `match`, `replace` or `expect`.
struct Term {
  enum class Kind : uint8_t {
    /// `x` or `x?`
    tensor,
    /// `xs...`; no slot for `_...`
    tensors,
    /// `@name` or `@name?`
    known,
    /// `_`
    anything,
    /// `""`
    absent,
    /// A number, string or list
    literal,
    call,
    /// `a | b`, with the alternatives as operands
    choice,
    /// `@n...` among the outputs of a replacement: that many which nothing reads
    unread,
    /// `[term for x in list]...` in a replacement, with the term as its operand
    each,
  };

  Kind kind = Kind::absent;
  Span span;
  /// The variable, or the operator of a call.
  Span name;
  int slot = -1;
  /// `x?`; or `Op?(x)` in a replacement
  bool optional = false;
  /// `~number`
  bool approximate = false;
  Datum literal;

  /// Null in a call of `@op`, whose variable is in `slot`.
  const Operator* op = nullptr;
  std::vector<AttributeTerm> attributes;
  /// `...rest`, with no slot for `..._`.
  Span rest;
  int rest_slot = -1;
  std::vector<Term> operands;
  /// What an `@(expression)` stands for, in place of a name. Of an `each`, its clause.
  std::optional<Expression> computed;
  /// The variables that `computed` reads.
  std::vector<int> reads;

  bool is_spread() const { return kind == Kind::tensors || kind == Kind::each; }
  bool has_rest() const { return rest.text != nullptr; }
  const AttributeTerm* attribute(std::string_view attribute_name) const;
};

struct AttributeTerm {
  Span name;
  Term value;
};

/// `outputs = term`
struct Line {
  std::vector<Term> outputs;
  Term term;
};

using Pattern = std::vector<Line>;

/// The domain of the built-in fused operators, for which `cuda.` is short.
constexpr std::string_view fused_domain = "onnx_extended.ortops.optim.cuda";

/// `com.acme.Op`, `cuda.Op` or `Op`.
const Operator* operator_named(std::string_view full);

enum class Side : uint8_t { match, replace };

/// Reads the syntax and the values of literals, and writes out named patterns. Other names are not
/// yet resolved. Throws PackError.
Pattern parse_pattern(const Span& source, Side side, const Definitions& definitions,
                      Expansions& expansions);
/// A named pattern apart from any use, with its parameters as free names.
Pattern parse_pattern_body(const Macro& pattern, Expansions& expansions);

/// Visits a term and all inside it, attribute values included.
template <class Visit>
void for_each_term(const Term& term, const Visit& visit) {
  visit(term);
  for (const AttributeTerm& attribute : term.attributes) for_each_term(attribute.value, visit);
  for (const Term& operand : term.operands) for_each_term(operand, visit);
}

template <class Visit>
void for_each_term(const Pattern& pattern, const Visit& visit) {
  for (const Line& line : pattern) for_each_term(line.term, visit);
}

}  // namespace rewrite
