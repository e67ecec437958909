// Each kernel's traffic, as a share of that of a device-to-device copy.
#include <algorithm>

#include "formulas.h"
#include "kernels/cuda_transposition.h"
#include "kernels/kit/cuda_formula.h"
#include "kernels/tests/device.h"

namespace rewrite::kernels {
namespace {

/// The median of 21 runs.
template <class Work>
double milliseconds(const Work& work) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::vector<float> times(21);
  for (float& time : times) {
    work();
    check(cudaEventRecord(start));
    work();
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&time, start, stop));
  }
  check(cudaGetLastError());
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

class Bench {
 public:
  Bench(int64_t rows, int64_t columns)
      : rows_(rows), columns_(columns), count_(rows * columns), memory_(8 * pitch()) {
    copy_rate_ =
        8.0 * count_ / milliseconds([&] {
          check(cudaMemcpyAsync(at<float>(1), at<float>(0), 4 * count_, cudaMemcpyDeviceToDevice));
        });
    std::printf("\n%ld x %ld; a copy moves %.0f GB/s\n%-28s %8s %8s\n", rows, columns,
                copy_rate_ / 1e6, "operator and input bytes", "ms", "of copy");
  }

  template <class From, class To>
  void transposition(const char* name) const {
    const Transposition<From, To> job{at<From>(0), at<To>(1), rows_, columns_};
    report(name, sizeof(From), 6 * count_,
           milliseconds([&] { launch_transposition(job, nullptr); }));
  }

  template <class Op>
  void formula() const {
    const Signature signature = Op::signature();
    const std::vector<Element> elements = elements_of(typename Op::Inputs{});
    std::vector<Operand> inputs;
    std::vector<void*> outputs;
    int64_t bytes = 0;
    for (const Element element : elements) {
      inputs.push_back({{rows_, columns_}, at<float>(inputs.size())});
      bytes += size_of(element) * count_;
    }
    for (const Element element : elements_of(typename Op::Outputs{})) {
      bytes +=
          size_of(element) * rows_ * output_shape(signature.outputs[outputs.size()], inputs)[1];
      outputs.push_back(at<float>(inputs.size() + outputs.size()));
    }
    const Job job = plan_jobs(signature, {}, inputs, outputs)[0];
    report(signature.name, size_of(elements[0]), bytes,
           milliseconds([&] { launch_formula<Op>(job, nullptr); }));
  }

 private:
  int64_t pitch() const { return ceil_div(count_, 64) * 64; }
  template <class T>
  T* at(size_t array) const {
    return reinterpret_cast<T*>(memory_.data() + array * pitch());
  }

  void report(const char* name, int64_t element_bytes, int64_t bytes, double time) const {
    std::printf("%-26s %ld %8.3f %7.0f%%\n", name, element_bytes, time,
                100.0 * bytes / time / copy_rate_);
  }

  int64_t rows_;
  int64_t columns_;
  int64_t count_;
  DeviceArray<float> memory_;
  double copy_rate_ = 0;
};

}  // namespace
}  // namespace rewrite::kernels

int main() {
  using namespace rewrite::kernels;
  if (!has_gpu()) return skipped;
  for (const auto& [rows, columns] : {std::pair(8192, 8192), std::pair(8191, 4099)}) {
    const Bench bench(rows, columns);
    bench.transposition<float, Half>("Transpose2DCastFP16");
    bench.transposition<Half, float>("Transpose2DCastFP32");
    for_each_formula([&]<class Op>(Op) { bench.formula<Op>(); });
  }
}
