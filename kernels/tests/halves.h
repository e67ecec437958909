#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/kit/element.h"

namespace rewrite::kernels {

/// By the definition of the format, apart from the code under test.
inline double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline double value_of(float x) { return x; }
inline double value_of(Half x) { return half_value(x.bits); }

inline double rounded_to_half(double x) {
  if (!std::isfinite(x)) return x;
  const int last_digit = std::max(std::ilogb(x == 0 ? 1 : x), -14) - 10;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_digit)), last_digit);
  return std::abs(rounded) > 65504 ? x * INFINITY : rounded;
}

}  // namespace rewrite::kernels
