#pragma once

#include "kernels/kit/element.h"

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,fma,f16c")))
#define AVX512 __attribute__((target("avx512f,avx2,fma,f16c")))
#else
#define AVX2
#define AVX512
#endif

// The CPU kernels compute on floats. This brings elements in and out.
namespace rewrite::kernels {

enum class Vectors : uint8_t { plain, avx2, avx512 };
Vectors widest_vectors();

/// An output of this many bytes will not stay in the cache, so it is written past it.
constexpr int64_t streamed_bytes = 16 << 20;

void read_in(Element element, const void* from, float* to, int64_t count);
/// Streams the whole cache lines of a large output, which saves reading them first.
void write_out(const float* from, Element element, void* to, int64_t count, bool is_large);
/// Makes streamed stores visible to the thread that reads them next.
void finish_streaming();

}  // namespace rewrite::kernels
