#pragma once

#include <optional>
#include <string>

#include "interpreter/graph/tensor.h"
#include "interpreter/language/rule.h"

namespace rewrite {

/// How two tensors differ, in words; nothing if they agree. NaN agrees with NaN, and 0 with -0.
std::optional<std::string> find_difference(const Tensor& expected, const Tensor& actual,
                                           Tolerance tolerance);
/// The largest difference between two finite elements, as a multiple of what the tolerance allows.
double largest_error(const Tensor& expected, const Tensor& actual, Tolerance tolerance);
/// Whether some element is a zero in both, and of another sign.
bool differ_in_sign_of_zero(const Tensor& a, const Tensor& b);
/// How they differ in type and shape alone.
std::optional<std::string> find_form_difference(const Tensor& expected, const Tensor& actual);

/// The root mean square of the finite elements.
double typical_magnitude(const Tensor& tensor);

}  // namespace rewrite
