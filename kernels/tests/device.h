#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <stdexcept>
#include <vector>

namespace rewrite::kernels {

/// The exit status that CTest reports as skipped.
constexpr int skipped = 77;

inline bool has_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count > 0) return true;
  std::printf("skipped: there is no GPU\n");
  return false;
}

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count, int byte = 0) {
    check(cudaMalloc(&data_, count * sizeof(T) + 1));
    check(cudaMemset(data_, byte, count * sizeof(T)));
  }
  explicit DeviceArray(const std::vector<T>& host) : DeviceArray(host.size()) {
    check(cudaMemcpy(data_, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  }
  ~DeviceArray() { cudaFree(data_); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;

  T* data() const { return data_; }
  void read(std::vector<T>& host, size_t first = 0) const {
    check(cudaMemcpy(host.data(), data_ + first, host.size() * sizeof(T), cudaMemcpyDeviceToHost));
  }

 private:
  T* data_ = nullptr;
};

}  // namespace rewrite::kernels
