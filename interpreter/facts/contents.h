#pragma once

#include <memory>
#include <vector>

#include "interpreter/facts/operators.h"

namespace rewrite {

/// The elements of the node's first output, given its type and shape. Null if none is known.
std::shared_ptr<const std::vector<Dim>> infer_contents(const Node& node, const Facts& output);

/// For `OperatorRecord::element`.
namespace elements {
Dim add(Elements x);
Dim subtract(Elements x);
Dim multiply(Elements x);
Dim divide(Elements x);
Dim remainder(Elements x);
Dim negate(Elements x);
Dim absolute(Elements x);
Dim minimum(Elements x);
Dim maximum(Elements x);
Dim equal(Elements x);
Dim less(Elements x);
Dim greater(Elements x);
Dim less_or_equal(Elements x);
Dim greater_or_equal(Elements x);
Dim logical_not(Elements x);
Dim logical_and(Elements x);
Dim logical_or(Elements x);
Dim select(Elements x);
}  // namespace elements

}  // namespace rewrite
