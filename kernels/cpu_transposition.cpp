#include <algorithm>

#include "kernels/kit/cpu_memory.h"
#include "kernels/transposition.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace rewrite::kernels {
namespace {

#ifdef __x86_64__
/// Three perfect shuffles of eight vectors transpose them.
AVX2 void transpose_avx2(const float* from, float* to) {
  for (int64_t row = 0; row < tile_side; row += 8) {
    for (int64_t column = 0; column < tile_side; column += 8) {
      __m256 lines[8];
      for (int64_t i = 0; i < 8; ++i)
        lines[i] = _mm256_loadu_ps(from + (row + i) * tile_side + column);
      for (int round = 0; round < 3; ++round) {
        __m256 next[8];
        for (int64_t i = 0; i < 4; ++i) {
          const __m256 low = _mm256_unpacklo_ps(lines[i], lines[i + 4]);
          const __m256 high = _mm256_unpackhi_ps(lines[i], lines[i + 4]);
          next[2 * i] = _mm256_permute2f128_ps(low, high, 0x20);
          next[2 * i + 1] = _mm256_permute2f128_ps(low, high, 0x31);
        }
        for (int64_t i = 0; i < 8; ++i) lines[i] = next[i];
      }
      for (int64_t i = 0; i < 8; ++i)
        _mm256_storeu_ps(to + (column + i) * tile_side + row, lines[i]);
    }
  }
}
#endif

void turn(const float* from, float* to) {
#ifdef __x86_64__
  if (widest_vectors() != Vectors::plain) return transpose_avx2(from, to);
#endif
  for (int i = 0; i < tile_side * tile_side; ++i)
    to[i] = from[i % tile_side * tile_side + i / tile_side];
}

}  // namespace

template <class From, class To>
void transpose_tile(const Transposition<From, To>& job, int64_t index) {
  const int64_t row = job.first_row(index);
  const int64_t column = job.first_column(index);
  const int64_t height = std::min<int64_t>(tile_side, job.rows - row);
  const int64_t width = std::min<int64_t>(tile_side, job.columns - column);
  // Going through a dense tile keeps strides that are powers of two from thrashing the cache.
  alignas(64) float tile[tile_side * tile_side];
  alignas(64) float turned[tile_side * tile_side];
  if (height < tile_side || width < tile_side) std::ranges::fill(tile, 0.0F);
  for (int64_t i = 0; i < height; ++i) {
    const From* line = job.input + (row + i) * job.columns + column;
    read_in(element_of<From>, line, tile + i * tile_side, width);
    // The processor cannot follow this many rows at once, so the next tile is asked for.
    const int64_t ahead = std::min<int64_t>(2 * tile_side, job.columns - column);
    for (int64_t next = tile_side; next < ahead; next += 64 / sizeof(From))
      __builtin_prefetch(line + next, 0, 2);
  }
  turn(tile, turned);
  const bool is_large = job.rows * job.columns * int64_t{sizeof(To)} >= streamed_bytes;
  for (int64_t i = 0; i < width; ++i)
    write_out(turned + i * tile_side, element_of<To>, job.output + (column + i) * job.rows + row,
              height, is_large);
  finish_streaming();
}

template void transpose_tile(const Transposition<float, Half>&, int64_t);
template void transpose_tile(const Transposition<Half, float>&, int64_t);

}  // namespace rewrite::kernels
