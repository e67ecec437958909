#pragma once

#include "kernels/element.h"

// The elementwise operators. Each computes in float and rounds once; rules/cuda.yaml defines them.
namespace rewrite::kernels {

/// e^x for x <= 0. On the host it is written out so that loops over it vectorise.
ANYWHERE float exp_of_negative(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  const float shifted = x * 1.44269504F + 0x1.8p23F;
  const float whole = shifted - 0x1.8p23F;
  const float r = x - whole * 0.693359375F + whole * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (1.0F / 2 +
                        r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720))))));
  const float result = series * same_bits<float>((same_bits<uint32_t>(shifted) + 127) << 23);
  return x < -87 ? 0 : result;
#endif
}

ANYWHERE float silu(float x) {
  const float small = exp_of_negative(x < 0 ? x : -x);
  return x * ((x < 0 ? small : 1) / (1 + small));
}

/// Name, number of inputs, and the result in terms of `a`, `b` and `c`.
#define REWRITE_ELEMENTWISE_OPERATORS(X) \
  X(AddAdd, 3, (a + b) + c)              \
  X(MulMul, 3, (a * b) * c)              \
  X(AddMul, 3, (a + b) * c)              \
  X(MulAdd, 3, (a * b) + c)              \
  X(SubMul, 3, (a - b) * c)              \
  X(MulSub, 3, (a * b) - c)              \
  X(MulSigmoid, 1, silu(a))              \
  X(MulMulSigmoid, 2, silu(b) * a)       \
  X(NegXplus1, 1, 1 - a)

#define REWRITE_DEFINE(Name, count, formula)                                                   \
  struct Name {                                                                                \
    static constexpr const char* name = #Name;                                                 \
    static constexpr int arity = count;                                                        \
    static ANYWHERE float apply(float a, [[maybe_unused]] float b, [[maybe_unused]] float c) { \
      return formula;                                                                          \
    }                                                                                          \
  };
REWRITE_ELEMENTWISE_OPERATORS(REWRITE_DEFINE)
#undef REWRITE_DEFINE

/// Calls `visit` with a value of each operator's type.
template <class Visit>
void for_each_operator(const Visit& visit) {
#define REWRITE_VISIT(Name, count, formula) visit(Name{});
  REWRITE_ELEMENTWISE_OPERATORS(REWRITE_VISIT)
#undef REWRITE_VISIT
}

}  // namespace rewrite::kernels
