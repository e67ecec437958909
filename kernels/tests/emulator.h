#pragma once

#include <cstdint>
#include <functional>

// CUDA's own names on the host, so that the real kernels run under the sanitizers. Each thread of a
// block is a fibre, which runs until it meets a barrier or a shuffle.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct alignas(8) uint2 {
  uint32_t x, y;
};
struct GridIndex {
  unsigned x;
};
extern GridIndex threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, int distance);
inline void __stwb(uint4* to, uint4 value) { *to = value; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace rewrite::kernels {

/// Throws if some threads wait at a barrier that others never reach.
void run_grid(int64_t blocks, int threads, const std::function<void()>& kernel);

/// So few that the loops over the grid run, as they do on the largest tensors.
constexpr int64_t most_blocks = 3;

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, void* /*stream*/,
            const Arguments&... arguments) {
  run_grid(blocks < most_blocks ? blocks : most_blocks, threads, [&] { kernel(arguments...); });
}

}  // namespace rewrite::kernels
