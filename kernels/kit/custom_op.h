#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <functional>

#include "kernels/kit/plan.h"

namespace rewrite::kernels {

/// An operator at one choice of types, for one of ONNX Runtime's providers.
struct Kernel {
  using Compute = std::function<void(const Ort::KernelContext&, const Scalars&)>;

  Signature signature;
  std::vector<Element> inputs;
  std::vector<Element> outputs;
  bool is_on_gpu = false;
  Compute compute;
  /// Integer attributes that a node must not set.
  std::vector<const char*> refused;
};

/// Adds what is written by hand. Only the built-in library has it.
void add_own_kernels(std::vector<Kernel>& kernels);

/// The wrapper's own way to an input's elements takes a call that came with 1.23.
inline Operand operand_of(const Ort::ConstValue& input) {
  void* elements = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetTensorMutableData(
      const_cast<OrtValue*>(static_cast<const OrtValue*>(input)), &elements));
  return {input.GetTensorTypeAndShapeInfo().GetShape(), elements};
}

template <class Work>
void in_parallel(const Ort::KernelContext& context, int64_t parts, Work work) {
  if (parts <= 1) return parts == 1 ? work(0) : void();
  // Neighbouring parts go to one thread.
  context.ParallelFor(
      [](void* closure, size_t part) {
        (*static_cast<Work*>(closure))(static_cast<int64_t>(part));
      },
      parts, std::min<int64_t>(parts, 64), &work);
}

}  // namespace rewrite::kernels
