#pragma once

#include "interpreter/facts/schema.h"
#include "interpreter/language/pattern.h"

// How the literals of a pattern compare with constants and attributes.
namespace rewrite {

/// Whether every element of a constant is the number, or its elements are the list.
bool matches_constant(const Term& literal, const Tensor& tensor);
/// Whether an input that is all one number could as well be a scalar, for the shape of the result.
bool acts_as_scalar(const Node& node, const Value& input);
bool matches_attribute(const Term& literal, const Datum& value);

/// The attribute, or else its default. It is absent where there is neither.
Datum read_attribute(const Node& node, const Schema* schema, std::string_view name);
bool is_at_default(const Node& node, const Schema* schema, const Attribute& attribute);

}  // namespace rewrite
