#include "kernels/cuda_transposition.h"
#include "kernels/kit/cuda_formula.h"
#include "kernels/tests/device.h"
#include "kernels/tests/suite.h"

namespace rewrite::kernels {
namespace {

struct Gpu {
  static constexpr const char* name = "gpu";

  struct Mirror : DeviceArray<char> {
    explicit Mirror(std::vector<char>& bytes) : DeviceArray(bytes), host(bytes) {}
    ~Mirror() { read(host); }
    std::vector<char>& host;
  };

  template <class Op>
  static void run(const Job& job) {
    launch_formula<Op>(job, nullptr);
  }
  template <class From, class To>
  static void transpose(const Transposition<From, To>& job) {
    launch_transposition(job, nullptr);
  }
};

/// Both kinds of kernel must reach the last of more than 2^31 elements.
bool handles_huge_tensors() {
  constexpr int64_t rows = 46349;
  constexpr int64_t columns = 46351;
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  if (free < size_t{18} << 30)
    return std::printf("skipped: the test past 2^31 elements needs 18 GiB\n") > 0;
  const DeviceArray<Half> zeros(rows * columns);
  const DeviceArray<Half> halves(rows * columns);
  const DeviceArray<float> turned(rows * columns);
  const DeviceArray<Flag> yes(1, 1);
  // SuiteMap, whose first output is then the sigmoid of 0.
  using Op = Formula0<Half, Flag, Flag>;
  const Operand inputs[]{{{rows, columns}, zeros.data()}, {{}, zeros.data()}, {{}, yes.data()}};
  void* const outputs[]{halves.data(), nullptr, nullptr};
  launch_formula<Op>(plan_jobs(Op::signature(), {}, inputs, outputs)[0], nullptr);
  launch_transposition(Transposition<Half, float>{halves.data(), turned.data(), rows, columns},
                       nullptr);
  std::vector<float> tail(2 * rows);
  turned.read(tail, rows * columns - tail.size());
  return tail == std::vector<float>(tail.size(), 0.5F);
}

}  // namespace
}  // namespace rewrite::kernels

int main() {
  using namespace rewrite::kernels;
  if (!has_gpu()) return skipped;
  return Suite<Gpu>().run() == 0 && handles_huge_tensors() ? 0 : 1;
}
