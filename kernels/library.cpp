// The kernels as custom operators of ONNX Runtime.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <memory>
#include <string>

#include "kernels/cpu_kernels.h"
#include "kernels/cuda_kernels.h"
#include "kernels/operators.h"

namespace rewrite::kernels {
namespace {

constexpr const char* domain_name = "onnx_extended.ortops.optim.cuda";
/// The oldest that has ParallelFor, so that older runtimes load the library too.
constexpr uint32_t api_version = 17;

template <class T>
constexpr auto element_type = std::is_same_v<T, float> ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                                                       : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;

/// The wrapper's own way to an input's elements takes a call that came with 1.23.
template <class T>
const T* elements_of(const Ort::ConstValue& input) {
  void* elements = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetTensorMutableData(
      const_cast<OrtValue*>(static_cast<const OrtValue*>(input)), &elements));
  return static_cast<const T*>(elements);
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

template <class Op, class T, bool OnGpu>
struct ElementwiseKernel {
  using Input = T;
  using Output = T;
  static constexpr const char* name = Op::name;
  static constexpr size_t arity = Op::arity;

  static void compute(const Ort::KernelContext& context) {
    std::vector<Dims> shapes;
    Broadcast::Operands<T> operands{};
    for (size_t i = 0; i < arity; ++i) {
      shapes.push_back(context.GetInput(i).GetTensorTypeAndShapeInfo().GetShape());
      operands.inputs[i] = elements_of<T>(context.GetInput(i));
    }
    Dims shape;
    const Broadcast plan = plan_broadcast(shapes, shape);
    operands.output = static_cast<T*>(context.GetOutput(0, shape).GetTensorMutableRawData());
    if constexpr (OnGpu) {
      launch_elementwise<Op>(plan, operands, context.GetGPUComputeStream());
    } else {
      in_parallel(context, part_count(plan),
                  [&](int64_t part) { run_part<Op>(plan, operands, part); });
    }
  }
};

template <class From, class To, bool OnGpu>
struct TranspositionKernel {
  using Input = From;
  using Output = To;
  static constexpr const char* name =
      std::is_same_v<To, Half> ? "Transpose2DCastFP16" : "Transpose2DCastFP32";
  static constexpr size_t arity = 1;

  static void compute(const Ort::KernelContext& context) {
    const Dims shape = context.GetInput(0).GetTensorTypeAndShapeInfo().GetShape();
    if (shape.size() != 2) throw std::invalid_argument("the input must have rank 2");
    const Transposition<From, To> job{
        elements_of<From>(context.GetInput(0)),
        static_cast<To*>(context.GetOutput(0, Dims{shape[1], shape[0]}).GetTensorMutableRawData()),
        shape[0], shape[1]};
    if constexpr (OnGpu) {
      launch_transposition(job, context.GetGPUComputeStream());
    } else {
      in_parallel(context, part_count(job), [&](int64_t part) { run_part(job, part); });
    }
  }
};

template <class Kernel>
struct Instance {
  OrtStatusPtr ComputeV2(OrtKernelContext* context) const {
    try {
      Kernel::compute(Ort::KernelContext(context));
      return nullptr;
    } catch (const std::exception& error) {
      return Ort::GetApi().CreateStatus(ORT_FAIL,
                                        (std::string(Kernel::name) + ": " + error.what()).c_str());
    }
  }
};

/// The runtime has no call that lists a node's attributes, so those that onnx-extended defines
/// for these names are asked for one by one. Ignoring one would give other results.
const char* find_unsupported_attribute(const OrtApi& api, const OrtKernelInfo* info) {
  for (const char* name : {"transposeMiddle", "negative"}) {
    int64_t value = 0;
    const Ort::Status absent(api.KernelInfoGetAttribute_int64(info, name, &value));
    if (absent.IsOK() && value != 0) return name;
  }
  return nullptr;
}

template <class Kernel, bool OnGpu>
struct Operator : Ort::CustomOpBase<Operator<Kernel, OnGpu>, Instance<Kernel>, true> {
  Operator() { this->version = api_version; }

  OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel) const {
    if (const char* attribute = find_unsupported_attribute(api, info)) {
      return api.CreateStatus(
          ORT_INVALID_GRAPH,
          (std::string(Kernel::name) + " does not implement the attribute " + attribute).c_str());
    }
    *kernel = new Instance<Kernel>;
    return nullptr;
  }
  const char* GetName() const { return Kernel::name; }
  const char* GetExecutionProviderType() const {
    return OnGpu ? "CUDAExecutionProvider" : "CPUExecutionProvider";
  }
  size_t GetInputTypeCount() const { return Kernel::arity; }
  size_t GetOutputTypeCount() const { return 1; }
  ONNXTensorElementDataType GetInputType(size_t /*index*/) const {
    return element_type<typename Kernel::Input>;
  }
  ONNXTensorElementDataType GetOutputType(size_t /*index*/) const {
    return element_type<typename Kernel::Output>;
  }
};

template <class Kernel, bool OnGpu>
void add(Ort::CustomOpDomain& domain) {
  static const Operator<Kernel, OnGpu> op;
  domain.Add(&op);
}

template <bool OnGpu>
void add_all(Ort::CustomOpDomain& domain) {
  add<TranspositionKernel<float, Half, OnGpu>, OnGpu>(domain);
  add<TranspositionKernel<Half, float, OnGpu>, OnGpu>(domain);
  for_each_operator([&]<class Op>(Op) {
    add<ElementwiseKernel<Op, float, OnGpu>, OnGpu>(domain);
    add<ElementwiseKernel<Op, Half, OnGpu>, OnGpu>(domain);
  });
}

OrtCustomOpDomain* make_domain() {
  Ort::CustomOpDomain domain(domain_name);
  add_all<false>(domain);
#ifdef REWRITE_HAS_CUDA
  add_all<true>(domain);
#endif
  return domain.release();
}

}  // namespace
}  // namespace rewrite::kernels

extern "C" __attribute__((visibility("default"))) OrtStatus* ORT_API_CALL
RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(rewrite::kernels::api_version);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "librewrite_ops.so needs ONNX Runtime 1.17 or newer");
  Ort::InitApi(api);
  try {
    // Sessions refer to it for as long as they live.
    static OrtCustomOpDomain* const domain = rewrite::kernels::make_domain();
    return api->AddCustomOpDomain(options, domain);
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}
