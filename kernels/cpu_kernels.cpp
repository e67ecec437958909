#include "kernels/cpu_kernels.h"

#include <type_traits>

#include "kernels/operators.h"

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,fma,f16c")))
#endif

namespace rewrite::kernels {
namespace {

constexpr int64_t part_elements = 1 << 15;
/// Buffers of this many floats stay in the first-level cache.
constexpr int64_t chunk = 512;
/// An output of this many bytes will not stay in the cache, so it is written past it.
constexpr int64_t streamed_bytes = 16 << 20;

template <class Op>
ANYWHERE void apply_all(const float* const* in, float* __restrict out, int64_t count) {
  const float* a = in[0];
  const float* b = in[Op::arity > 1 ? 1 : 0];
  const float* c = in[Op::arity > 2 ? 2 : 0];
  for (int64_t i = 0; i < count; ++i) out[i] = Op::apply(a[i], b[i], c[i]);
}

#ifdef __x86_64__
bool has_avx2() {
  static const bool supported = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                                __builtin_cpu_supports("f16c");
  return supported;
}

template <class Op>
AVX2 void apply_all_avx2(const float* const* in, float* out, int64_t count) {
  apply_all<Op>(in, out, count);
}

template <class Op>
__attribute__((target("avx512f"))) void apply_all_avx512(const float* const* in, float* out,
                                                         int64_t count) {
  apply_all<Op>(in, out, count);
}

AVX2 inline __m256 load8(const float* from) { return _mm256_loadu_ps(from); }
AVX2 inline __m256 load8(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
AVX2 inline void store8(float* to, __m256 lanes) { _mm256_storeu_ps(to, lanes); }
AVX2 inline void store8(Half* to, __m256 lanes) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
}

template <class From, class To>
AVX2 void convert_avx2(const From* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += 8) store8(to + i, load8(from + i));
}

AVX2 inline void stream8(float* to, __m256 lanes) { _mm256_stream_ps(to, lanes); }
AVX2 inline void stream8(Half* to, __m256 lanes) {
  _mm_stream_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
}

template <class To>
AVX2 void stream_avx2(const float* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += 8) stream8(to + i, load8(from + i));
}

/// Three perfect shuffles of eight vectors transpose them.
AVX2 void transpose_avx2(const float* from, float* to) {
  for (int64_t row = 0; row < tile_side; row += 8) {
    for (int64_t column = 0; column < tile_side; column += 8) {
      __m256 lines[8];
      for (int64_t i = 0; i < 8; ++i) lines[i] = load8(from + (row + i) * tile_side + column);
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
      for (int64_t i = 0; i < 8; ++i) store8(to + (column + i) * tile_side + row, lines[i]);
    }
  }
}
#endif

template <class From, class To>
void convert(const From* from, To* to, int64_t count) {
  int64_t done = 0;
#ifdef __x86_64__
  if (has_avx2()) convert_avx2(from, to, done = count / 8 * 8);
#endif
  for (; done < count; ++done) to[done] = narrow<To>(widen(from[done]));
}

/// Streams whole cache lines of a large output, which saves reading them first.
template <class To>
void write_out(const float* from, To* to, int64_t count, [[maybe_unused]] bool is_large) {
#ifdef __x86_64__
  if (is_large && has_avx2() && is_aligned(to, 64) && count * sizeof(To) % 64 == 0)
    return stream_avx2(from, to, count);
#endif
  convert(from, to, count);
}

/// Makes streamed stores visible to the thread that reads them next.
void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

template <class Op>
void apply(const float* const* in, float* out, int64_t count) {
#ifdef __x86_64__
  // The operators with few inputs are those with a sigmoid, where arithmetic is the limit.
  if (Op::arity < 3 && __builtin_cpu_supports("avx512f"))
    return apply_all_avx512<Op>(in, out, count);
  if (has_avx2()) return apply_all_avx2<Op>(in, out, count);
#endif
  apply_all<Op>(in, out, count);
}

void transpose_tile(const float* from, float* to) {
#ifdef __x86_64__
  if (has_avx2()) return transpose_avx2(from, to);
#endif
  for (int i = 0; i < tile_side * tile_side; ++i)
    to[i] = from[i % tile_side * tile_side + i / tile_side];
}

template <class T>
const float* as_floats(const T* from, int64_t stride, int64_t count, float* buffer) {
  if constexpr (std::is_same_v<T, float>) {
    if (stride == 1) return from;
  }
  if (stride == 0) {
    std::fill_n(buffer, count, widen(*from));
  } else {
    convert(from, buffer, count);
  }
  return buffer;
}

}  // namespace

int64_t part_count(const Broadcast& plan) { return ceil_div(plan.count, part_elements); }

template <class Op, class T>
void run_part(const Broadcast& plan, const Broadcast::Operands<T>& operands, int64_t part) {
  alignas(64) float buffers[max_inputs + 1][chunk];
  const int64_t end = std::min(plan.count, (part + 1) * part_elements);
  for (int64_t first = part * part_elements, count = 0; first < end; first += count) {
    int64_t offsets[max_inputs];
    count = std::min({chunk, end - first, plan.sizes[0] - plan.locate(first, offsets)});
    const float* in[max_inputs] = {};
    for (int i = 0; i < Op::arity; ++i)
      in[i] = as_floats(operands.inputs[i] + offsets[i], plan.strides[i][0], count, buffers[i]);
    apply<Op>(in, buffers[max_inputs], count);
    write_out(buffers[max_inputs], operands.output + first, count,
              plan.count * int64_t{sizeof(T)} >= streamed_bytes);
  }
  finish_streaming();
}

template <class From, class To>
void run_part(const Transposition<From, To>& job, int64_t part) {
  const int64_t row = job.first_row(part);
  const int64_t column = job.first_column(part);
  const int64_t height = std::min<int64_t>(tile_side, job.rows - row);
  const int64_t width = std::min<int64_t>(tile_side, job.columns - column);
  // Going through a dense tile keeps strides that are powers of two from thrashing the cache.
  alignas(64) float tile[tile_side * tile_side];
  alignas(64) float turned[tile_side * tile_side];
  if (height < tile_side || width < tile_side) std::ranges::fill(tile, 0.0F);
  for (int64_t i = 0; i < height; ++i) {
    const From* line = job.input + (row + i) * job.columns + column;
    convert(line, tile + i * tile_side, width);
    // The processor cannot follow this many rows at once, so the next tile is asked for.
    const int64_t ahead = std::min<int64_t>(2 * tile_side, job.columns - column);
    for (int64_t next = tile_side; next < ahead; next += 64 / sizeof(From))
      __builtin_prefetch(line + next, 0, 2);
  }
  transpose_tile(tile, turned);
  const bool is_large = job.rows * job.columns * int64_t{sizeof(To)} >= streamed_bytes;
  for (int64_t i = 0; i < width; ++i)
    write_out(turned + i * tile_side, job.output + (column + i) * job.rows + row, height, is_large);
  finish_streaming();
}

#define REWRITE_INSTANTIATE(Name, count, formula)                                             \
  template void run_part<Name>(const Broadcast&, const Broadcast::Operands<float>&, int64_t); \
  template void run_part<Name>(const Broadcast&, const Broadcast::Operands<Half>&, int64_t);
REWRITE_ELEMENTWISE_OPERATORS(REWRITE_INSTANTIATE)

template void run_part(const Transposition<float, Half>&, int64_t);
template void run_part(const Transposition<Half, float>&, int64_t);

}  // namespace rewrite::kernels
