#pragma once

#include "interpreter/facts/schema.h"

namespace rewrite {

/// Every value of an attribute that has only a few; empty for any other.
std::vector<Attribute> attribute_choices(const Operator* op, const AttributeSpec& spec);

}  // namespace rewrite
