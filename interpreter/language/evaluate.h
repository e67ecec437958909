#pragma once

#include <span>
#include <vector>

#include "interpreter/language/expression.h"

namespace rewrite {

/// What a variable of a rule stands for in one match.
struct Binding {
  bool bound = false;
  /// A tensor, or the constant behind an `@name`.
  Value* value = nullptr;
  /// Those of a `name...`.
  std::span<Value* const> values;
  /// The contents of an `@name` or a `let`. Those of a constant are read when they are needed.
  Datum datum;
  /// A constant of one element reads as a number and not as a list.
  bool as_number = false;
  /// The attribute behind an `@name`, where the node has one.
  const Attribute* attribute = nullptr;
  /// The node behind an `@op`; and for `...rest`, the attributes.
  const Node* node = nullptr;
  std::vector<const Attribute*> rest;

  /// `count`: of a `name...` only the length is known, which is in `datum`.
  enum class Reads : uint8_t { datum, constant, tensor, tensors, count };
  Reads reads = Reads::datum;

  Datum read() const;
};

struct Environment {
  std::span<const Binding> bindings;
  int64_t opset = 0;
  /// The model's names are made up, so what reads them is `is_about_names`.
  bool anonymous = false;
  std::span<const std::string> targets;
  Calibration* calibration = nullptr;
  /// The match is not complete, so what is not bound yet is unknown, and not absent.
  bool partial = false;
  /// Off, `by_name` gives sizes as they are.
  bool trusts_names = true;
};

/// Whether a condition is open only because the model has no names of its own.
bool is_about_names(const Datum& datum);

/// Never fails on a checked expression: what cannot be told is unknown. Throws PackError only past
/// the limit on steps.
Datum evaluate(const Expression& expression, const Environment& environment);

/// Why a datum is unknown.
std::string reason_of(const Datum::Unknown& unknown);

/// The values that make a condition false: "perm is [0,2,1]".
std::string describe_values(const Expression& expression, const Environment& environment);

}  // namespace rewrite
