#pragma once

#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "kernels/operators.h"
#include "kernels/thread_steps.h"

// One set of checks for every way of running the kernels. It needs no test library, so that it
// builds wherever nvcc does.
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

inline double formula(const std::string& name, double a, double b, double c) {
  if (name == "MulSigmoid") return a * (1 / (1 + std::exp(-a)));
  if (name == "MulMulSigmoid") return a * formula("MulSigmoid", b, 0, 0);
  if (name == "NegXplus1") return 1 - a;
  const auto step = [](char op, double x, double y) {
    return op == 'A' ? x + y : op == 'S' ? x - y : x * y;
  };
  return step(name[3], step(name[0], a, b), c);
}

/// `Backend` has `elementwise<Op>(plan, inputs, output, shift)` and `transpose(input, output, rows,
/// columns, shift)`, on vectors whose first `shift` elements are there to misalign the rest.
template <class Backend>
class Suite {
 public:
  /// Returns the number of failures.
  int run() {
    for (const int shift : {0, 1}) {
      for (const int64_t rows : {0, 1, 8, 31, 33, 64, 72, 131}) {
        for (const int64_t columns : {0, 1, 4, 31, 33, 64, 136, 67}) {
          transposition<float, Half>(rows, columns, shift);
          transposition<Half, float>(rows, columns, shift);
        }
      }
      const std::vector<std::vector<Dims>> layouts{{{}, {}, {}},
                                                   {{0}, {1}, {}},
                                                   {{3, 0, 2}, {1, 2}, {3, 1, 1}},
                                                   {{1}, {1}, {1}},
                                                   {{31}, {31}, {31}},
                                                   {{33}, {}, {33}},
                                                   {{7, 16}, {16}, {7, 1}},
                                                   {{5, 1, 13}, {3, 1}, {5, 3, 13}},
                                                   {{1, 37}, {11, 1}, {2, 1, 1}},
                                                   {{2, 1, 3, 1}, {5, 1, 9}, {9}},
                                                   {{4099}, {4099}, {1}},
                                                   {{67, 521}, {521}, {67, 521}}};
      for (const std::vector<Dims>& layout : layouts) {
        for_each_operator([&]<class Op>(Op) {
          elementwise<Op, float>({layout.begin(), layout.begin() + Op::arity}, shift);
          elementwise<Op, Half>({layout.begin(), layout.begin() + Op::arity}, shift);
        });
      }
    }
    std::printf("%s: %d passed, %d failed\n", Backend::name, passed_, failed_);
    return failed_;
  }

 private:
  template <class T>
  std::vector<T> draw(int64_t count) {
    const std::vector<float> special{NAN,      INFINITY,   -INFINITY, 0.0F, -0.0F, 0x1p-24F,
                                     0x1p-25F, 0x1.8p-24F, 0x1p-140F, 2049, 2051,  65504,
                                     65519,    65520,      -100,      100};
    std::vector<T> all(count);
    for (T& each : all)
      each = narrow<T>(random_() % 8 == 0 ? special[random_() % special.size()]
                                          : static_cast<float>(random_() % 100003) / 6250 - 8);
    return all;
  }

  void record(bool good, const std::string& what) {
    ++(good ? passed_ : failed_);
    if (!good) std::printf("FAILED: %s\n", what.c_str());
  }

  template <class From, class To>
  void transposition(int64_t rows, int64_t columns, int shift) {
    const std::vector<From> input = draw<From>(rows * columns + shift);
    std::vector<To> output(input.size());
    Backend::transpose(input, output, rows, columns, shift);
    bool good = true;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const double want = rounded_to_half(value_of(input[shift + i]));
      const double got = value_of(output[shift + i % columns * rows + i / columns]);
      good &= want == got || (std::isnan(want) && std::isnan(got));
    }
    record(good, "transposition of " + std::to_string(rows) + " x " + std::to_string(columns));
  }

  static int64_t source_index(const Dims& own, const Dims& whole, int64_t index) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= own.size(); ++back) {
      offset += index % whole[whole.size() - back] % own[own.size() - back] * stride;
      index /= whole[whole.size() - back];
      stride *= own[own.size() - back];
    }
    return offset;
  }

  template <class Op, class T>
  void elementwise(const std::vector<Dims>& shapes, int shift) {
    Dims shape;
    const Broadcast plan = plan_broadcast(shapes, shape);
    std::vector<std::vector<T>> inputs;
    for (const Dims& own : shapes) {
      int64_t count = 1;
      for (const int64_t size : own) count *= size;
      inputs.push_back(draw<T>(count + shift));
    }
    std::vector<T> output(plan.count + shift);
    Backend::template elementwise<Op>(plan, inputs, output, shift);
    bool good = true;
    for (int64_t i = 0; i < plan.count; ++i) {
      double x[max_inputs] = {};
      for (size_t k = 0; k < shapes.size(); ++k)
        x[k] = value_of(inputs[k][shift + source_index(shapes[k], shape, i)]);
      const double exact = formula(Op::name, x[0], x[1], x[2]);
      const double want = sizeof(T) == 2 ? rounded_to_half(exact) : exact;
      const double got = value_of(output[shift + i]);
      // An inner sum or product is rounded to float, and may be far larger than the result.
      const double inner =
          std::abs(x[0] * x[1]) + std::abs(x[0] * x[2]) + std::abs(x[0]) + std::abs(x[1]);
      const double slack = (sizeof(T) == 2 ? 1e-3 : 4e-6) * std::abs(want) + 2e-7 * inner + 1e-7;
      // Infinity times a product that float cannot tell from 0 may be either.
      const bool underflows = std::isinf(want) && std::isnan(got) &&
                              std::min({std::abs(x[0] * x[1]), std::exp(x[1])}) < 1e-37;
      const bool at_limit = sizeof(T) == 2 && std::abs(std::abs(exact) - 65520) < 0.1;
      good &= want == got || (std::isnan(want) && std::isnan(got)) ||
              (std::isfinite(want) && std::abs(want - got) <= slack) || underflows || at_limit;
    }
    record(good, std::string(Op::name) + " of " + std::to_string(plan.count) + " elements of " +
                     std::to_string(sizeof(T)) + " bytes");
  }

  std::mt19937 random_{7};
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace rewrite::kernels
