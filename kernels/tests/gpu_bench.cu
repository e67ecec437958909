// Each kernel beside a device-to-device copy and beside the same work in separate kernels.
#include <algorithm>

#include "kernels/cuda_kernels.h"
#include "kernels/operators.h"
#include "kernels/tests/device.h"

namespace rewrite::kernels {
namespace {

/// One plain operator. Those that are fused here cost the same, as all are bound by memory.
template <class From, class To>
__global__ void single_operator(const From* a, const From* b, To* out, int64_t count) {
  const int64_t first = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * 4;
  if (first + 4 > count) return;
  const Packed<From, 4> x = load_run<4>(a + first, 1);
  const Packed<From, 4> y = b ? load_run<4>(b + first, 1) : Packed<From, 4>{};
  Packed<To, 4> sum;
  for (int lane = 0; lane < 4; ++lane)
    sum.lanes[lane] = narrow<To>(widen(x.lanes[lane]) + widen(y.lanes[lane]));
  store_run<4>(out + first, sum);
}

template <class T>
__global__ void plain_transpose(const Transposition<T, T> job) {
  __shared__ Tile tile;
  job.load(tile, blockIdx.x, static_cast<int>(threadIdx.x));
  __syncthreads();
  job.store(tile, blockIdx.x, static_cast<int>(threadIdx.x));
}

template <class From, class To>
void launch_single(const From* a, const From* b, To* out, int64_t count) {
  single_operator<<<static_cast<unsigned>(ceil_div(count, 4 * block_threads)), block_threads>>>(
      a, b, out, count);
}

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
      : rows_(rows), columns_(columns), count_(rows * columns), memory_(5 * pitch()) {
    copy_rate_ =
        8.0 * count_ / milliseconds([&] {
          check(cudaMemcpyAsync(at<float>(1), at<float>(0), 4 * count_, cudaMemcpyDeviceToDevice));
        });
    std::printf("\n%ld x %ld; a copy moves %.0f GB/s\n%-28s %8s %8s %11s\n", rows, columns,
                copy_rate_ / 1e6, "operator", "ms", "of copy", "vs unfused");
  }

  template <class From, class To>
  void transposition(const char* name) const {
    const Transposition<From, From> plain{at<From>(0), at<From>(1), rows_, columns_};
    report(name, "", 6, milliseconds([&] {
             launch_transposition(Transposition<From, To>{at<From>(0), at<To>(2), rows_, columns_},
                                  nullptr);
           }),
           milliseconds([&] {
             plain_transpose<<<static_cast<unsigned>(plain.tile_count()), block_threads>>>(plain);
             launch_single<From, To>(at<From>(1), nullptr, at<To>(2), count_);
           }));
  }

  template <class Op, class T>
  void elementwise() const {
    Dims shape;
    const Broadcast plan = plan_broadcast(std::vector<Dims>(Op::arity, {rows_, columns_}), shape);
    const Broadcast::Operands<T> operands{{at<T>(0), at<T>(1), at<T>(2)}, at<T>(4)};
    report(Op::name, sizeof(T) == 2 ? "float16" : "float", (Op::arity + 1) * sizeof(T),
           milliseconds([&] { launch_elementwise<Op>(plan, operands, nullptr); }),
           milliseconds([&] {
             launch_single<T, T>(at<T>(0), Op::arity == 3 ? at<T>(1) : nullptr, at<T>(3), count_);
             if (!std::is_same_v<Op, NegXplus1>)
               launch_single(at<T>(3), at<T>(2), at<T>(4), count_);
             if (Op::arity == 2) launch_single(at<T>(4), at<T>(1), at<T>(3), count_);
           }));
  }

 private:
  int64_t pitch() const { return ceil_div(count_, 64) * 64; }
  template <class T>
  T* at(int array) const {
    return reinterpret_cast<T*>(memory_.data() + array * pitch());
  }

  void report(const char* name, const char* type, size_t bytes, double fused,
              double unfused) const {
    std::printf("%-20s %-7s %8.3f %7.0f%% %10.2fx\n", name, type, fused,
                100.0 * bytes * count_ / fused / copy_rate_, unfused / fused);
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
    for_each_operator([&]<class Op>(Op) {
      bench.elementwise<Op, float>();
      bench.elementwise<Op, Half>();
    });
  }
}
