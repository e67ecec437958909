// The kernels as custom operators of ONNX Runtime.
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "formulas.h"
#include "kernels/kit/cpu_formula.h"
#include "kernels/kit/cuda_formulas.h"
#include "kernels/kit/custom_op.h"

namespace rewrite::kernels {
namespace {

/// The oldest that has ParallelFor, so that older runtimes load the library too.
constexpr uint32_t api_version = 17;
constexpr const char* cuda_provider = "CUDAExecutionProvider";

std::vector<Job> jobs_of(const Signature& signature, const Ort::KernelContext& context,
                         const Scalars& scalars) {
  std::vector<Operand> inputs(context.GetInputCount());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = operand_of(context.GetInput(i));
  std::vector<void*> outputs(signature.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] =
        context.GetOutput(i, output_shape(signature.outputs[i], inputs)).GetTensorMutableRawData();
  return plan_jobs(signature, scalars, inputs, outputs);
}

Kernel cpu_kernel(const CpuFormula& formula) {
  return {formula.signature, formula.inputs, formula.outputs, false,
          [formula](const Ort::KernelContext& context, const Scalars& scalars) {
            for (const Job& job : jobs_of(formula.signature, context, scalars))
              in_parallel(context, formula.part_count(job),
                          [&](int64_t part) { formula.run_part(job, part); });
          }};
}

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels;
  for_each_formula([&]<class Op>(Op) { kernels.push_back(cpu_kernel(cpu_formula<Op>())); });
#ifdef REWRITE_HAS_CUDA
  size_t index = 0;
  for (const Launcher launcher : cuda_launchers()) {
    Kernel kernel = kernels[index++];
    kernel.is_on_gpu = true;
    kernel.compute = [launcher, signature = kernel.signature](const Ort::KernelContext& context,
                                                              const Scalars& scalars) {
      for (const Job& job : jobs_of(signature, context, scalars))
        launcher(job, context.GetGPUComputeStream());
    };
    kernels.push_back(std::move(kernel));
  }
#endif
#ifdef REWRITE_OWN_KERNELS
  add_own_kernels(kernels);
#endif
  return kernels;
}

OrtStatusPtr failure(const Kernel& kernel, OrtErrorCode code, const std::string& what) {
  return Ort::GetApi().CreateStatus(code, (kernel.signature.name + what).c_str());
}

struct Instance {
  const Kernel& kernel;
  Scalars scalars;

  OrtStatusPtr ComputeV2(OrtKernelContext* context) const {
    try {
      kernel.compute(Ort::KernelContext(context), scalars);
      return nullptr;
    } catch (const std::exception& error) {
      return failure(kernel, ORT_FAIL, std::string(": ") + error.what());
    }
  }
};

/// The runtime would copy each tensor to the CPU and back, and say nothing.
void warn_if_gpu_is_passed_over([[maybe_unused]] const OrtKernelInfo* info) {
#ifndef REWRITE_HAS_CUDA
  static std::once_flag once;
  std::call_once(once, [&] {
    if (std::ranges::count(Ort::GetAvailableProviders(), cuda_provider) == 0) return;
    static_cast<void>(Ort::ConstKernelInfo(info).GetLogger().LogMessage(
        ORT_LOGGING_LEVEL_WARNING, "rewrite", 0, "",
        "this operator library was built without nvcc, so its operators run on the CPU"));
  });
#endif
}

class Operator : public Ort::CustomOpBase<Operator, Instance, true> {
 public:
  explicit Operator(Kernel kernel) : kernel_(std::move(kernel)) { version = api_version; }

  OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** made) const {
    for (const char* name : kernel_.refused) {
      int64_t value = 0;
      if (Ort::Status(api.KernelInfoGetAttribute_int64(info, name, &value)).IsOK() && value != 0)
        return failure(kernel_, ORT_INVALID_GRAPH,
                       std::string(" does not implement the attribute ") + name);
    }
    Scalars scalars{};
    float* value = scalars.attributes;
    for (const auto& [name, fallback] : kernel_.signature.attributes) {
      if (!Ort::Status(api.KernelInfoGetAttribute_float(info, name, value)).IsOK()) {
        int64_t whole = 0;
        if (!fallback || Ort::Status(api.KernelInfoGetAttribute_int64(info, name, &whole)).IsOK())
          return failure(kernel_, ORT_INVALID_GRAPH,
                         std::string(" needs the float attribute ") + name);
        *value = *fallback;
      }
      ++value;
    }
    warn_if_gpu_is_passed_over(info);
    *made = new Instance{kernel_, scalars};
    return nullptr;
  }
  const char* GetName() const { return kernel_.signature.name; }
  const char* GetExecutionProviderType() const {
    return kernel_.is_on_gpu ? cuda_provider : "CPUExecutionProvider";
  }
  size_t GetInputTypeCount() const { return kernel_.inputs.size(); }
  size_t GetOutputTypeCount() const { return kernel_.outputs.size(); }
  ONNXTensorElementDataType GetInputType(size_t index) const {
    return static_cast<ONNXTensorElementDataType>(kernel_.inputs[index]);
  }
  ONNXTensorElementDataType GetOutputType(size_t index) const {
    return static_cast<ONNXTensorElementDataType>(kernel_.outputs[index]);
  }

 private:
  Kernel kernel_;
};

struct Registry {
  std::deque<Operator> operators;
  std::map<std::string, Ort::CustomOpDomain> domains;

  Registry() {
    for (const Kernel& kernel : all_kernels()) {
      const char* domain = kernel.signature.domain;
      domains.try_emplace(domain, domain).first->second.Add(&operators.emplace_back(kernel));
    }
  }
};

}  // namespace
}  // namespace rewrite::kernels

extern "C" __attribute__((visibility("default"))) OrtStatus* ORT_API_CALL
RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(rewrite::kernels::api_version);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "this operator library needs ONNX Runtime 1.17 or newer");
  Ort::InitApi(api);
  try {
    // Sessions refer to it for as long as they live.
    static const auto* const registry = new rewrite::kernels::Registry;
    for (const auto& entry : registry->domains)
      Ort::ThrowOnError(api->AddCustomOpDomain(options, entry.second));
    return nullptr;
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}
