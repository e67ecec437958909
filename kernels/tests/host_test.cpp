// The CPU kernels, the functions of formulas, and through emulated_test.cpp the CUDA kernels.
#include "kernels/tests/host.h"

#include "kernels/kit/cpu_formula.h"

namespace rewrite::kernels {
namespace {

struct Cpu : HostMemory {
  static constexpr const char* name = "cpu";

  template <class Op>
  static void run(const Job& job) {
    const CpuFormula formula = cpu_formula<Op>();
    for (int64_t part = 0; part < formula.part_count(job); ++part) formula.run_part(job, part);
  }
  template <class From, class To>
  static void transpose(const Transposition<From, To>& job) {
    for (int64_t tile = 0; tile < job.tile_count(); ++tile) transpose_tile(job, tile);
  }
};

bool indexes_past_32_bits() {
  const Operand inputs[]{{{100003, 70001}}, {{70001}}, {{100003, 1}}};
  void* const outputs[1]{};
  const Layout layout = plan_jobs({.outputs = {{7, 7}}}, {}, inputs, outputs)[0].layout;
  int64_t offsets[3];
  const bool last_column = layout.locate(layout.count - 1, 3, offsets) == 70000;
  return last_column && offsets[0] == int64_t{100003} * 70001 - 1 && offsets[1] == 70000 &&
         offsets[2] == 100002;
}

/// On floats of every exponent, and those that are none.
bool follows(float (*function)(float), double (*truth)(double), double floor = 0x1p-147) {
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 0x10000) {
    const auto x = same_bits<float>(static_cast<uint32_t>(bits));
    const auto want = static_cast<float>(truth(x));
    const float got = function(x);
    if (want != got && !(std::isnan(want) && std::isnan(got)) &&
        !(std::abs(want - got) <= 1e-6 * std::abs(want) + floor))
      return false;
  }
  return true;
}

int test_functions() {
  return expect(follows(exponential, [](double x) { return std::exp(x); }), "Exp") +
         expect(follows(logarithm, [](double x) { return std::log(x); }), "Log") +
         expect(follows(hyperbolic_tangent, [](double x) { return std::tanh(x); }), "Tanh") +
         expect(follows(error_function, [](double x) { return std::erf(x); }), "Erf") +
         expect(follows(
                    sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 2e-38),
                "Sigmoid") +
         expect(follows(
                    softplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }, 2e-38),
                "Softplus");
}

bool converts_every_half() {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const Half half{static_cast<uint16_t>(bits)};
    const double value = half_value(half.bits);
    const auto tie = static_cast<float>((value + half_value(half.bits + 1)) / 2);
    if (std::isnan(value) ? !std::isnan(widen(half))
                          : widen(half) != value || narrow<Half>(widen(half)).bits != bits)
      return false;
    if (std::isfinite(tie) && value_of(narrow<Half>(tie)) != rounded_to_half(tie)) return false;
  }
  return true;
}

/// Large outputs take another path for their whole cache lines.
bool streams_at_every_alignment() {
  std::vector<float> from(200);
  for (size_t i = 0; i < from.size(); ++i) from[i] = static_cast<float>(i + 1);
  for (const Element element : {Element::float32, Element::float16}) {
    for (int shift = 0; shift < 32; ++shift) {
      TestTensor to{element, {200 - shift * 5}, shift};
      write_out(from.data(), element, to.bytes.data() + to.start(), to.count(), true);
      finish_streaming();
      for (int64_t i = 0; i < to.count(); ++i) {
        if (to.get(i) != from[i]) return false;
      }
    }
  }
  return true;
}

}  // namespace
}  // namespace rewrite::kernels

int main() {
  using namespace rewrite::kernels;
  const int failures = Suite<Cpu>().run() + test_emulated_gpu() + test_functions() +
                       expect(streams_at_every_alignment(), "large outputs are streamed") +
                       expect(indexes_past_32_bits(), "indices pass 2^32") +
                       expect(converts_every_half(), "every float16 and every tie converts");
  return failures == 0 ? 0 : 1;
}
