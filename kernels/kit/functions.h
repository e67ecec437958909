#pragma once

#include <cmath>

#include "kernels/kit/element.h"

// What formulas call. The host's versions have no branch and no call, so that loops vectorise.
namespace rewrite::kernels {

ANYWHERE float pick(bool condition, float yes, float no) { return condition ? yes : no; }
ANYWHERE float truth(bool condition) { return condition ? 1 : 0; }
ANYWHERE bool is_nan(float x) { return x != x; }

/// Both pass a NaN on.
ANYWHERE float larger(float a, float b) { return pick(is_nan(a), a, pick(a > b, a, b)); }
ANYWHERE float smaller(float a, float b) { return pick(is_nan(a), a, pick(a < b, a, b)); }

template <class... Rest>
ANYWHERE float polynomial(float x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<void>(x), first;
  } else {
    return first + x * polynomial(x, rest...);
  }
}

/// Where the divisor is moderate, as a GPU then needs only two instructions.
ANYWHERE float quick_quotient(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}

/// e^x is `fraction` times two to the whole number in the last bits of `shifted`.
struct Exponential {
  float shifted;
  float fraction;

  /// Adding it rounds to a whole number, and adds the bias of a float's exponent.
  static constexpr float shift = 0x1.8p23F + 127;

  ANYWHERE explicit Exponential(float x) : shifted(x * 1.44269504F + shift) {
    const float whole = shifted - shift;
    const float rest = x - whole * 0.693359375F + whole * 2.12194440e-4F;
    // Fitted for the least relative error, which is 1e-7.
    fraction = polynomial(rest, 1.0F, 0.999999702F, 0.499991477F, 0.166676387F, 0.0418981612F,
                          0.00829027221F);
  }
  ANYWHERE float times_power(uint32_t offset) const {
    return fraction * same_bits<float>((same_bits<uint32_t>(shifted) + offset) << 23);
  }
};

/// For x <= 87. What is below the normal floats becomes 0.
ANYWHERE float quick_exponential(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return pick(x < -87, 0, Exponential(x).times_power(0));
#endif
}

ANYWHERE float exponential(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  // The power alone may be out of range where the product is not.
  const float near = Exponential(x).times_power(x < 0 ? 32 : -32) * pick(x < 0, 0x1p-32F, 0x1p32F);
  return pick(x < -104, 0, pick(x > 89, INFINITY, near));
#endif
}

/// log((1 + s) / (1 - s)) for |s| <= 1/3.
ANYWHERE float log_of_ratio(float s) {
  return 2 * s *
         polynomial(s * s, 1.0F, 1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9, 1.0F / 11, 1.0F / 13);
}

ANYWHERE float logarithm(float x) {
#ifdef __CUDA_ARCH__
  return logf(x);
#else
  const bool is_tiny = x < 0x1p-126F;
  const auto bits = same_bits<uint32_t>(pick(is_tiny, x * 0x1p32F, x));
  // This leaves a factor between the roots of 1/2 and 2.
  const int32_t power = static_cast<int32_t>(bits - 0x3f3504f3) >> 23;
  const auto factor = same_bits<float>(bits - (static_cast<uint32_t>(power) << 23));
  const float result = (static_cast<float>(power) - pick(is_tiny, 32, 0)) * 0.693147181F +
                       log_of_ratio((factor - 1) / (factor + 1));
  return pick(x > 0, pick(x < INFINITY, result, x), pick(x == 0, -INFINITY, NAN));
#endif
}

ANYWHERE float sigmoid(float x) {
#ifdef __CUDA_ARCH__
  const float small = quick_exponential(-fabsf(x));
  return quick_quotient(pick(x < 0, small, 1), 1 + small);
#else
  return pick(x < -87, 0, 1 / (1 + quick_exponential(-x)));
#endif
}

ANYWHERE float softplus(float x) {
  const float small = quick_exponential(-fabsf(x));
  return pick(x > 0, x, 0) + log_of_ratio(quick_quotient(small, 2 + small));
}

ANYWHERE float hyperbolic_tangent(float x) {
  const float small = quick_exponential(-2 * fabsf(x));
  const float near = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return pick(fabsf(x) < 0.3F, near, copysignf(quick_quotient(1 - small, 1 + small), x));
}

ANYWHERE float error_function(float x) {
#ifdef __CUDA_ARCH__
  return erff(x);
#else
  const float near = 1.12837917F * x *
                     polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216,
                                -1.0F / 1320, 1.0F / 9360);
  // Abramowitz and Stegun, formula 7.1.26.
  const float t = 1 / (1 + 0.3275911F * fabsf(x));
  const float tail =
      t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return pick(fabsf(x) < 0.6F, near, copysignf(1 - tail * quick_exponential(-x * x), x));
#endif
}

enum class Fold : uint8_t { sum, mean, product, largest, smallest };

ANYWHERE float neutral_of(Fold fold) {
  if (fold == Fold::largest) return -INFINITY;
  if (fold == Fold::smallest) return INFINITY;
  return fold == Fold::product ? 1 : 0;
}

ANYWHERE float combine(Fold fold, float a, float b) {
  if (fold == Fold::largest) return larger(a, b);
  if (fold == Fold::smallest) return smaller(a, b);
  return fold == Fold::product ? a * b : a + b;
}

ANYWHERE float conclude(Fold fold, float total, int64_t length) {
  return fold == Fold::mean ? total / static_cast<float>(length) : total;
}

}  // namespace rewrite::kernels
