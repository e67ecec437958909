#pragma once

#include <vector>

#include "interpreter/facts/catalog.h"
#include "interpreter/language/pattern.h"

namespace rewrite {

/// Every version of an operator, from ONNX or from a pack. Empty for one that is not known.
std::vector<const Schema*> versions_of(const Operator* op, const Declarations& declarations);

/// For a call whose operator has no version. Throws PackError unless its domain is open.
void require_known(const Term& call, bool emits, const Declarations& declarations);

/// Checks a call's operator, attributes and counts against every version of its schema, and moves
/// attributes that became inputs among the operands. Throws PackError.
void check_call(Term& call, size_t output_count, bool emits, const Declarations& declarations);

/// The static types of what an `@name` reads in these places of a checked call.
Type attribute_type(const Term& call, std::string_view attribute, const Declarations& declarations);
Type constant_type(const Term& call, size_t index);

/// Whether some version of the operator lets this input be left out.
bool is_optional_input(const Term& call, size_t index, const Declarations& declarations);

}  // namespace rewrite
