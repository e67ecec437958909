#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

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
struct Bfloat {
  uint16_t bits;
};
struct Flag {
  uint8_t bits;
};

/// By ONNX's numbers.
enum class Element : uint8_t { float32 = 1, boolean = 9, float16 = 10, bfloat16 = 16 };

template <class T>
constexpr Element element_of = std::is_same_v<T, Half>     ? Element::float16
                               : std::is_same_v<T, Bfloat> ? Element::bfloat16
                               : std::is_same_v<T, Flag>   ? Element::boolean
                                                           : Element::float32;

constexpr int64_t size_of(Element element) {
  return element == Element::float32 ? 4 : element == Element::boolean ? 1 : 2;
}

template <class... T>
struct Types {
  static constexpr int count = sizeof...(T);
};

/// Calls `visit` with a value of each type, and its position.
template <class... T, class Visit>
ANYWHERE void for_each_type(Types<T...> /*types*/, [[maybe_unused]] const Visit& visit) {
  [[maybe_unused]] int position = 0;
  (visit(T{}, position++), ...);
}

ANYWHERE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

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
ANYWHERE float widen(Bfloat x) { return same_bits<float>(uint32_t{x.bits} << 16); }
ANYWHERE float widen(Flag x) { return x.bits != 0 ? 1 : 0; }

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

template <>
ANYWHERE Bfloat narrow<Bfloat>(float x) {
  const auto bits = same_bits<uint32_t>(x);
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000;
  return {static_cast<uint16_t>(is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <>
ANYWHERE Flag narrow<Flag>(float x) {
  return {static_cast<uint8_t>(x != 0)};
}

template <class T>
ANYWHERE float rounded(float x) {
  return widen(narrow<T>(x));
}

}  // namespace rewrite::kernels
