#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace rewrite {

/// What an elementwise operator of ONNX is in C++, with the functions of kernels/kit/functions.h.
struct Arithmetic {
  enum class Typing : uint8_t { reals, comparison, logic };
  struct Coefficient {
    std::string_view attribute;
    float fallback;
  };

  /// With {0}, {1}, ... for the inputs, and then for the coefficients.
  std::string_view code;
  Typing typing = Typing::reals;
  std::vector<Coefficient> coefficients;
};

/// Null for an operator that has none. One with any number of inputs has that for two.
const Arithmetic* arithmetic_of(std::string_view op);

}  // namespace rewrite
