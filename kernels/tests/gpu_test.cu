#include <deque>

#include "kernels/cuda_kernels.h"
#include "kernels/tests/device.h"
#include "kernels/tests/suite.h"

namespace rewrite::kernels {
namespace {

struct Gpu {
  static constexpr const char* name = "gpu";

  template <class Op, class T>
  static void elementwise(const Broadcast& plan, const std::vector<std::vector<T>>& inputs,
                          std::vector<T>& output, int shift) {
    std::deque<DeviceArray<T>> arrays;
    const DeviceArray<T> result(output);
    Broadcast::Operands<T> operands{{}, result.data() + shift};
    for (size_t i = 0; i < inputs.size(); ++i)
      operands.inputs[i] = arrays.emplace_back(inputs[i]).data() + shift;
    launch_elementwise<Op>(plan, operands, nullptr);
    result.read(output);
  }

  template <class From, class To>
  static void transpose(const std::vector<From>& input, std::vector<To>& output, int64_t rows,
                        int64_t columns, int shift) {
    const DeviceArray<From> source(input);
    const DeviceArray<To> result(output);
    launch_transposition(
        Transposition<From, To>{source.data() + shift, result.data() + shift, rows, columns},
        nullptr);
    result.read(output);
  }
};

/// Both kernels must reach the last of more than 2^31 elements.
bool handles_huge_tensors() {
  constexpr int64_t rows = 46349;
  constexpr int64_t columns = 46351;
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  if (free < size_t{18} << 30)
    return std::printf("skipped: the test past 2^31 elements needs 18 GiB\n") > 0;
  const DeviceArray<Half> zeros(rows * columns);
  const DeviceArray<Half> ones(rows * columns);
  const DeviceArray<float> turned(rows * columns);
  Dims shape;
  launch_elementwise<NegXplus1>(plan_broadcast({{rows, columns}}, shape),
                                Broadcast::Operands<Half>{{zeros.data()}, ones.data()}, nullptr);
  launch_transposition(Transposition<Half, float>{ones.data(), turned.data(), rows, columns},
                       nullptr);
  std::vector<float> tail(2 * rows);
  turned.read(tail, rows * columns - tail.size());
  return tail == std::vector<float>(tail.size(), 1);
}

}  // namespace
}  // namespace rewrite::kernels

int main() {
  using namespace rewrite::kernels;
  if (!has_gpu()) return skipped;
  return Suite<Gpu>().run() == 0 && handles_huge_tensors() ? 0 : 1;
}
