#pragma once

#include <algorithm>
#include <cstdio>
#include <deque>
#include <random>
#include <string>

#include "formulas.h"
#include "kernels/kit/plan.h"
#include "kernels/tests/halves.h"
#include "kernels/transposition.h"

// One set of checks for every way of running the kernels. It needs no test library, so that it
// builds wherever nvcc does.
namespace rewrite::kernels {

/// A tensor whose first `shift` elements are there to misalign the rest.
struct TestTensor {
  Element element;
  Dims shape;
  int shift;
  std::vector<char> bytes = std::vector<char>((count() + shift) * size_of(element));

  int64_t count() const {
    int64_t all = 1;
    for (const int64_t size : shape) all *= size;
    return all;
  }
  int64_t start() const { return shift * size_of(element); }

  template <class Use>
  void with_element(int64_t index, const Use& use) {
    const auto if_of_type = [&]<class T>(T*) {
      if (element == element_of<T>) use(reinterpret_cast<T*>(bytes.data())[shift + index]);
    };
    if_of_type(static_cast<float*>(nullptr));
    if_of_type(static_cast<Half*>(nullptr));
    if_of_type(static_cast<Bfloat*>(nullptr));
    if_of_type(static_cast<Flag*>(nullptr));
  }
  void set(int64_t index, float value) {
    with_element(index, [&]<class T>(T& own) { own = narrow<T>(value); });
  }
  float get(int64_t index) {
    float value = 0;
    with_element(index, [&](auto own) { value = widen(own); });
    return value;
  }

  /// The index that broadcasts to this one of a larger shape.
  int64_t source_of(const Dims& whole, int64_t index) const {
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= shape.size(); ++back) {
      offset += index % whole[whole.size() - back] % shape[shape.size() - back] * stride;
      index /= whole[whole.size() - back];
      stride *= shape[shape.size() - back];
    }
    return offset;
  }
};

/// `Backend` has `run<Op>(job)`, `transpose(job)`, and a `Mirror` of bytes that its kernels can
/// reach, and that is written back at its end.
template <class Backend>
class Suite {
 public:
  /// Returns the number of failures.
  int run() {
    for (const int shift : {0, 1}) {
      for (const int64_t rows : {0, 1, 33, 72, 131}) {
        for (const int64_t columns : {0, 4, 31, 136}) {
          transposition<float, Half>(rows, columns, shift);
          transposition<Half, float>(rows, columns, shift);
        }
      }
      const std::vector<std::vector<Dims>> layouts{{{1}, {1}, {1}},
                                                   {{3, 0, 2}, {1, 2}, {3, 1, 1}},
                                                   {{33}, {}, {33}},
                                                   {{7, 16}, {16}, {7, 1}},
                                                   {{2, 1}, {2, 1}, {8}},
                                                   {{2, 1, 13}, {3, 1}, {2, 3, 13}},
                                                   {{1, 37}, {3, 1}, {2, 1, 1}},
                                                   {{14, 8}, {14, 8}, {14, 8}},
                                                   {{3, 521}, {521}, {3, 521}},
                                                   {{3, 1000}, {1000}, {1000}},
                                                   {{4099}, {4099}, {1}},
                                                   {{8200}, {8200}, {8200}}};
      for (const std::vector<Dims>& layout : layouts)
        for_each_formula([&]<class Op>(Op) { formula<Op>(layout, shift); });
    }
    std::printf("%s: %d passed, %d failed\n", Backend::name, passed_, failed_);
    return failed_;
  }

 private:
  using Mirror = typename Backend::Mirror;

  TestTensor draw(Element element, const Dims& shape, int shift, bool with_special) {
    const std::vector<float> special{NAN,      INFINITY,   -INFINITY, 0.0F, -0.0F, 0x1p-24F,
                                     0x1p-25F, 0x1.8p-24F, 0x1p-140F, 2049, 2051,  65504,
                                     65519,    65520,      -100,      100};
    TestTensor tensor{element, shape, shift};
    for (int64_t i = 0; i < tensor.count(); ++i) {
      tensor.set(i, element == Element::boolean ? static_cast<float>(random_() % 3)
                    : with_special && random_() % 8 == 0
                        ? special[random_() % special.size()]
                        : static_cast<float>(random_() % 100003) / 6250 - 8);
    }
    return tensor;
  }

  void record(bool good, const std::string& what) {
    ++(good ? passed_ : failed_);
    if (!good) std::printf("FAILED: %s\n", what.c_str());
  }

  template <class From, class To>
  void transposition(int64_t rows, int64_t columns, int shift) {
    TestTensor input = draw(element_of<From>, {rows, columns}, shift, true);
    TestTensor output{element_of<To>, {columns, rows}, shift};
    {
      const Mirror from(input.bytes);
      const Mirror to(output.bytes);
      Backend::transpose(Transposition<From, To>{
          reinterpret_cast<const From*>(from.data() + input.start()),
          reinterpret_cast<To*>(to.data() + output.start()), rows, columns});
    }
    bool good = true;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const double want = rounded_to_half(input.get(i));
      const double got = output.get(i % columns * rows + i / columns);
      good &= want == got || (std::isnan(want) && std::isnan(got));
    }
    record(good, "transposition of " + std::to_string(rows) + " x " + std::to_string(columns));
  }

  /// The outputs for each element of one row, by the steps alone.
  template <class Op>
  static std::vector<std::vector<float>> expected_row(std::vector<TestTensor>& inputs,
                                                      const Dims& whole, int64_t row,
                                                      Scalars scalars) {
    const int64_t width = whole.back();
    std::vector<std::vector<float>> cells(width, std::vector<float>(Op::cells));
    for (int64_t i = 0; i < width; ++i) {
      for (size_t k = 0; k < inputs.size(); ++k)
        cells[i][k] = inputs[k].get(inputs[k].source_of(whole, row * width + i));
    }
    for (int stage = 0; stage < Op::reductions; ++stage) {
      const Signature::Reduction reduction = Op::signature().reductions[stage];
      int64_t length = 1;
      for (size_t k = 0; k < inputs.size(); ++k) {
        if ((reduction.reads_directly >> k & 1) != 0 && !inputs[k].shape.empty())
          length = std::max(length, inputs[k].shape.back());
      }
      std::vector<double> terms;
      terms.reserve(width);
      for (std::vector<float>& cell : cells) terms.push_back(term<Op>(stage, scalars, cell.data()));
      double total = 0;
      for (int64_t i = 0; i < length; ++i) total += terms[i];
      scalars.folded[stage] = static_cast<float>(
          reduction.fold == Fold::largest ? *std::max_element(terms.begin(), terms.begin() + length)
          : reduction.fold == Fold::mean  ? total / static_cast<double>(length)
                                          : total);
    }
    std::vector<std::vector<float>> results(width, std::vector<float>(Op::Outputs::count));
    for (int64_t i = 0; i < width; ++i)
      Op::template step<Op::reductions>(scalars, cells[i].data(), results[i].data());
    return results;
  }

  template <class Op, int Stage = 0>
  static float term(int stage, const Scalars& scalars, float* cell) {
    if constexpr (Stage + 1 < Op::reductions) {
      if (stage > Stage) return term<Op, Stage + 1>(stage, scalars, cell);
    }
    float unused[Op::Outputs::count];
    return Op::template step<Stage>(scalars, cell, unused);
  }

  template <class Op>
  void formula(const std::vector<Dims>& shapes, int shift) {
    const Signature signature = Op::signature();
    const Scalars scalars{{0.25F}};
    std::vector<TestTensor> inputs;
    std::vector<TestTensor> outputs;
    std::vector<Operand> operands;
    for (const Element element : elements_of(typename Op::Inputs{})) {
      inputs.push_back(draw(element, shapes[inputs.size()], shift, Op::reductions == 0));
      operands.push_back({inputs.back().shape, nullptr});
    }
    for (const Element element : elements_of(typename Op::Outputs{}))
      outputs.push_back(
          {element, output_shape(signature.outputs[outputs.size()], operands), shift});
    {
      std::deque<Mirror> mirrors;
      std::vector<void*> places;
      places.reserve(outputs.size());
      for (size_t k = 0; k < inputs.size(); ++k)
        operands[k].elements = mirrors.emplace_back(inputs[k].bytes).data() + inputs[k].start();
      for (TestTensor& each : outputs)
        places.push_back(mirrors.emplace_back(each.bytes).data() + each.start());
      for (const Job& job : plan_jobs(signature, scalars, operands, places))
        Backend::template run<Op>(job);
    }
    const InputSet all = (1U << inputs.size()) - 1;
    const TestTensor whole{Element::boolean, output_shape({all, all}, operands), 0};
    const int64_t width = whole.shape.back();
    bool good = true;
    for (int64_t row = 0; row * width < whole.count(); ++row) {
      const auto results = expected_row<Op>(inputs, whole.shape, row, scalars);
      for (int64_t i = 0; i < width * Op::Outputs::count; ++i) {
        TestTensor& output = outputs[i / width];
        good &= is_near(results[i % width][i / width], output.element,
                        output.get(output.source_of(whole.shape, row * width + i % width)));
      }
    }
    record(good, std::string(signature.name) + " of " + std::to_string(whole.count()) +
                     " elements of type " + std::to_string(static_cast<int>(inputs[0].element)));
  }

  static bool is_near(float exact, Element element, float got) {
    TestTensor one{element, {}, 0};
    one.set(0, exact);
    const float want = one.get(0);
    const float share = element == Element::bfloat16  ? 1e-2F
                        : element == Element::float16 ? 2e-3F
                                                      : 2e-5F;
    return want == got || (std::isnan(want) && std::isnan(got)) ||
           std::abs(want - got) <= share * std::abs(want) + 5e-6F;
  }

  std::mt19937 random_{7};
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace rewrite::kernels
