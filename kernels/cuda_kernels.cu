#include <string>

#include "kernels/cuda_kernels.h"
#include "kernels/operators.h"

namespace rewrite::kernels {
namespace {

template <class Op, class T>
__global__ __launch_bounds__(block_threads) void elementwise_kernel(
    const __grid_constant__ Broadcast plan, const Broadcast::Operands<T> operands) {
  elementwise_step<Op>(plan, operands, int64_t{blockIdx.x} * block_threads + threadIdx.x,
                       int64_t{gridDim.x} * block_threads);
}

template <class From, class To>
__global__ __launch_bounds__(block_threads) void transposition_kernel(
    const Transposition<From, To> job) {
  __shared__ Tile tile;
  for (int64_t index = blockIdx.x; index < job.tile_count(); index += gridDim.x) {
    job.load(tile, index, static_cast<int>(threadIdx.x));
    __syncthreads();
    job.store(tile, index, static_cast<int>(threadIdx.x));
    __syncthreads();
  }
}

void check_launch() {
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("a CUDA launch failed: ") + cudaGetErrorString(error));
}

}  // namespace

template <class Op, class T>
void launch_elementwise(const Broadcast& plan, const Broadcast::Operands<T>& operands,
                        void* stream) {
  const auto blocks = static_cast<unsigned>(elementwise_blocks<T>(plan));
  if (blocks == 0) return;
  elementwise_kernel<Op>
      <<<blocks, block_threads, 0, static_cast<cudaStream_t>(stream)>>>(plan, operands);
  check_launch();
}

template <class From, class To>
void launch_transposition(const Transposition<From, To>& job, void* stream) {
  const auto blocks = static_cast<unsigned>(std::min(job.tile_count(), max_blocks));
  if (blocks == 0) return;
  transposition_kernel<<<blocks, block_threads, 0, static_cast<cudaStream_t>(stream)>>>(job);
  check_launch();
}

#define REWRITE_INSTANTIATE(Name, count, formula)                                             \
  template void launch_elementwise<Name>(const Broadcast&, const Broadcast::Operands<float>&, \
                                         void*);                                              \
  template void launch_elementwise<Name>(const Broadcast&, const Broadcast::Operands<Half>&, void*);
REWRITE_ELEMENTWISE_OPERATORS(REWRITE_INSTANTIATE)

template void launch_transposition(const Transposition<float, Half>&, void*);
template void launch_transposition(const Transposition<Half, float>&, void*);

}  // namespace rewrite::kernels
