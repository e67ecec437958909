// What the built-in library has beside the formulas of rules/targets/cuda.yaml.
#include "kernels/kit/custom_op.h"
#include "kernels/transposition.h"

namespace rewrite::kernels {
namespace {

template <class From, class To, bool OnGpu>
void transpose(const Ort::KernelContext& context, const Scalars& /*scalars*/) {
  const auto [shape, elements] = operand_of(context.GetInput(0));
  if (shape.size() != 2) throw std::invalid_argument("the input must have rank 2");
  const Transposition<From, To> job{
      static_cast<const From*>(elements),
      static_cast<To*>(context.GetOutput(0, Dims{shape[1], shape[0]}).GetTensorMutableRawData()),
      shape[0], shape[1]};
  if constexpr (OnGpu) {
    launch_transposition(job, context.GetGPUComputeStream());
  } else {
    in_parallel(context, job.tile_count(), [&](int64_t tile) { transpose_tile(job, tile); });
  }
}

template <class From, class To>
void add_transposition(std::vector<Kernel>& kernels, const char* name) {
  const Signature signature{kernels[0].signature.domain, name};
  kernels.push_back(
      {signature, {element_of<From>}, {element_of<To>}, false, transpose<From, To, false>});
#ifdef REWRITE_HAS_CUDA
  kernels.push_back(
      {signature, {element_of<From>}, {element_of<To>}, true, transpose<From, To, true>});
#endif
}

}  // namespace

void add_own_kernels(std::vector<Kernel>& kernels) {
  add_transposition<float, Half>(kernels, "Transpose2DCastFP16");
  add_transposition<Half, float>(kernels, "Transpose2DCastFP32");
  // onnx-extended defines these for the same names, and ignoring one would give other results.
  for (Kernel& kernel : kernels) kernel.refused = {"transposeMiddle", "negative"};
}

}  // namespace rewrite::kernels
