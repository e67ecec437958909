#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define ANYWHERE __host__ __device__ __forceinline__
#else
/// Code that runs on the device and on the host.
#define ANYWHERE inline __attribute__((always_inline))
#endif

namespace rewrite::kernels {

struct Half {
  uint16_t bits;
};

/// Elements that are loaded or stored in one access.
template <class T, int Count>
struct alignas(sizeof(T) * Count) Packed {
  T lanes[Count];
};

/// How many elements make 16 bytes.
template <class T>
constexpr int lanes_of = 16 / sizeof(T);

ANYWHERE bool is_aligned(const void* pointer, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

template <class To, class From>
ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

ANYWHERE float widen(float x) { return x; }

ANYWHERE float widen(Half x) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(x.bits));
#else
  const uint32_t magnitude = x.bits & 0x7fffU;
  // Scaling moves the exponent, and normalises a subnormal on the way.
  const auto finite = same_bits<uint32_t>(same_bits<float>(magnitude << 13) * 0x1p112F);
  return same_bits<float>((x.bits & 0x8000U) << 16 |
                          (magnitude >= 0x7c00 ? 0x7f800000 | magnitude << 13 : finite));
#endif
}

template <class T>
ANYWHERE T narrow(float x) {
  return x;
}

/// To nearest, ties to even.
template <>
ANYWHERE Half narrow<Half>(float x) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(x))};
#else
  const uint32_t magnitude = same_bits<uint32_t>(x) & 0x7fffffffU;
  uint32_t bits = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Adding 0.5 leaves a subnormal's digits, rounded, in the last places.
  if (magnitude < 0x38800000)
    bits = same_bits<uint32_t>(same_bits<float>(magnitude) + 0.5F) - 0x3f000000;
  if (magnitude >= 0x47800000) bits = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return {static_cast<uint16_t>((same_bits<uint32_t>(x) >> 16 & 0x8000) | bits)};
#endif
}

}  // namespace rewrite::kernels
