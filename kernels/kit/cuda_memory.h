#pragma once

#include <stdexcept>
#include <string>

#include "kernels/kit/element.h"

// Loads and stores of up to 128 bits, and launches. Without nvcc, the file that includes this
// gives CUDA's own names, `most_blocks` and `launch`.
namespace rewrite::kernels {

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")

/// A launch is cut to this, so either the kernel or its caller loops.
constexpr int64_t most_blocks = INT32_MAX;

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, void* stream,
            const Arguments&... arguments) {
  const auto grid = static_cast<unsigned>(blocks < most_blocks ? blocks : most_blocks);
  kernel<<<grid, threads, 0, static_cast<cudaStream_t>(stream)>>>(arguments...);
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("a CUDA launch failed: ") + cudaGetErrorString(error));
}
#else
#define UNROLLED
#endif

#define ON_DEVICE __device__ __forceinline__

constexpr int warp_threads = 32;

/// How many elements make 16 bytes.
template <class T>
constexpr int lanes_of = 16 / sizeof(T);

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t,
                                  std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>;

/// Neighbouring elements as they lie in memory. Nothing is converted while it is loaded, so a
/// thread can have many loads on their way at once.
template <int Lanes>
struct Run {
  uint32_t words[Lanes];

  /// The address is a multiple of the run's bytes, or of 16.
  template <class T>
  ON_DEVICE void load(const T* from) {
    constexpr int bytes = Lanes * sizeof(T);
    if constexpr (bytes >= 16) {
      UNROLLED
      for (int i = 0; i < bytes / 4; i += 4) {
        const uint4 four = reinterpret_cast<const uint4*>(from)[i / 4];
        words[i] = four.x, words[i + 1] = four.y, words[i + 2] = four.z, words[i + 3] = four.w;
      }
    } else if constexpr (bytes == 8) {
      const uint2 two = *reinterpret_cast<const uint2*>(from);
      words[0] = two.x, words[1] = two.y;
    } else {
      words[0] =
          *reinterpret_cast<const std::conditional_t<bytes == 4, uint32_t, BitsOf<T>>*>(from);
    }
  }

  /// One element in every lane, or 0 for null.
  template <class T>
  ON_DEVICE void spread(const T* from) {
    constexpr uint32_t copies = sizeof(T) == 4 ? 1 : sizeof(T) == 2 ? 0x10001 : 0x1010101;
    const uint32_t word = from ? *reinterpret_cast<const BitsOf<T>*>(from) * copies : 0;
    UNROLLED
    for (int i = 0; i < Lanes; ++i) words[i] = word;
  }

  template <class T>
  ON_DEVICE void store(T* to) const {
    constexpr int bytes = Lanes * sizeof(T);
    if constexpr (bytes >= 16) {
      // The compiler would split a plain assignment.
      UNROLLED
      for (int i = 0; i < bytes / 4; i += 4)
        __stwb(reinterpret_cast<uint4*>(to) + i / 4,
               uint4{words[i], words[i + 1], words[i + 2], words[i + 3]});
    } else if constexpr (bytes == 8) {
      *reinterpret_cast<uint2*>(to) = uint2{words[0], words[1]};
    } else {
      using Word = std::conditional_t<bytes == 4, uint32_t, BitsOf<T>>;
      *reinterpret_cast<Word*>(to) = static_cast<Word>(words[0]);
    }
  }

  template <class T>
  ON_DEVICE float get(int lane) const {
    constexpr int bits = 8 * sizeof(T);
    return widen(same_bits<T>(static_cast<BitsOf<T>>(words[lane * bits / 32] >> lane * bits % 32)));
  }

  /// Lanes are set in their order.
  template <class T>
  ON_DEVICE void set(int lane, float value) {
    constexpr int bits = 8 * sizeof(T);
    const uint32_t own = same_bits<BitsOf<T>>(narrow<T>(value));
    uint32_t& word = words[lane * bits / 32];
    word = lane * bits % 32 == 0 ? own : word | own << lane * bits % 32;
  }
};

}  // namespace rewrite::kernels
