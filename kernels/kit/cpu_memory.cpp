#include "kernels/kit/cpu_memory.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace rewrite::kernels {
namespace {

#ifdef __x86_64__
AVX2 inline __m256 load8(const float* from) { return _mm256_loadu_ps(from); }
AVX2 inline __m256 load8(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
AVX2 inline void store8(float* to, __m256 lanes) { _mm256_storeu_ps(to, lanes); }
AVX2 inline void store8(Half* to, __m256 lanes) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
}
AVX2 inline void stream8(float* to, __m256 lanes) { _mm256_stream_ps(to, lanes); }
AVX2 inline void stream8(Half* to, __m256 lanes) {
  _mm_stream_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
}

template <class From, class To>
AVX2 void convert_avx2(const From* from, To* to, int64_t count) {
  if constexpr (requires { store8(to, load8(from)); }) {
    for (int64_t i = 0; i < count; i += 8) store8(to + i, load8(from + i));
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = narrow<To>(widen(from[i]));
  }
}

template <class To>
AVX2 void stream_avx2(const float* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += 8) stream8(to + i, load8(from + i));
}
#endif

template <class From, class To>
void convert(const From* from, To* to, int64_t count) {
  int64_t done = 0;
#ifdef __x86_64__
  if (widest_vectors() != Vectors::plain) convert_avx2(from, to, done = count / 8 * 8);
#endif
  for (; done < count; ++done) to[done] = narrow<To>(widen(from[done]));
}

template <class To>
void convert_or_stream(const float* from, To* to, int64_t count, [[maybe_unused]] bool is_large) {
#ifdef __x86_64__
  constexpr int64_t line = 64 / sizeof(To);
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % 64 / sizeof(To));
  if (is_large && widest_vectors() != Vectors::plain && head + line <= count) {
    const int64_t end = head + (count - head) / line * line;
    if (head > 0) convert(from, to, head);
    stream_avx2(from + head, to + head, end - head);
    if (end < count) convert(from + end, to + end, count - end);
    return;
  }
#endif
  convert(from, to, count);
}

}  // namespace

Vectors widest_vectors() {
#ifdef __x86_64__
  static const Vectors widest = !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
                                        !__builtin_cpu_supports("f16c")
                                    ? Vectors::plain
                                : __builtin_cpu_supports("avx512f") ? Vectors::avx512
                                                                    : Vectors::avx2;
  return widest;
#else
  return Vectors::plain;
#endif
}

void read_in(Element element, const void* from, float* to, int64_t count) {
  switch (element) {
    case Element::float32: return convert(static_cast<const float*>(from), to, count);
    case Element::float16: return convert(static_cast<const Half*>(from), to, count);
    case Element::bfloat16: return convert(static_cast<const Bfloat*>(from), to, count);
    case Element::boolean: return convert(static_cast<const Flag*>(from), to, count);
  }
}

void write_out(const float* from, Element element, void* to, int64_t count, bool is_large) {
  switch (element) {
    case Element::float32: return convert_or_stream(from, static_cast<float*>(to), count, is_large);
    case Element::float16: return convert_or_stream(from, static_cast<Half*>(to), count, is_large);
    case Element::bfloat16: return convert(from, static_cast<Bfloat*>(to), count);
    case Element::boolean: return convert(from, static_cast<Flag*>(to), count);
  }
}

void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace rewrite::kernels
