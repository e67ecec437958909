#pragma once

#include <optional>
#include <string>

#include "interpreter/graph/tensor.h"

namespace rewrite {

/// Two reals agree if they differ by no more than `relative` times the expected one, plus
/// `absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// How two tensors differ, in words; nothing if they agree. NaN agrees with NaN, and 0 with -0.
std::optional<std::string> find_difference(const Tensor& expected, const Tensor& actual,
                                           Tolerance tolerance);
/// The same for type and shape alone.
std::optional<std::string> find_form_difference(const Tensor& expected, const Tensor& actual);

/// The root mean square of the finite elements.
double typical_magnitude(const Tensor& tensor);

}  // namespace rewrite
