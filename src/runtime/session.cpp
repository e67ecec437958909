#include "src/runtime/session.h"

#include <onnxruntime_cxx_api.h>

#include <cstring>
#include <memory>

namespace rewrite {
namespace {

constexpr size_t smallest_kept = 4096;

Ort::Env& environment() {
  // Never destroyed: sessions in other static objects may outlive it.
  static auto* const env = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "rewrite");
  return *env;
}

Ort::SessionOptions plain_options(int threads) {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL)
      .SetIntraOpNumThreads(threads)
      .SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.DisableCpuMemArena().DisableMemPattern().AddConfigEntry("session.disable_prepacking",
                                                                  "1");
  return options;
}

template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    std::string message = error.what();
    std::ranges::replace(message, '\n', ' ');
    // A failed assertion comes with its place in the runtime's source, and its C++.
    constexpr std::string_view last_words = " was false. ";
    const size_t end = message.find(last_words);
    if (const size_t start = message.find(" /");
        start < end && end != std::string::npos && end + last_words.size() < message.size())
      message.erase(start, end + last_words.size() - 1 - start);
    throw RuntimeError(message, error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED);
  }
}

struct Result final : Storage {
  explicit Result(Ort::Value result) : value(std::move(result)) {}
  Ort::Value value;
};

TensorPtr take_tensor(Ort::Value value, TensorSource& store) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<ElementType>(info.GetElementType());
  const auto count = static_cast<int64_t>(info.GetElementCount());
  if (type != ElementType::string) {
    const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                                 byte_count(type, count));
    // A small result would keep more memory than its copy takes.
    return make_tensor(
        type, info.GetShape(),
        store.hold(bytes.size() < smallest_kept
                       ? Bytes::own(std::string(bytes))
                       : Bytes{bytes, std::make_shared<const Result>(std::move(value))}));
  }
  // Strings are only ever compared.
  std::string joined;
  for (int64_t i = 0; i < count; ++i) joined += value.GetStringTensorElement(i) + '\0';
  return make_tensor(type, info.GetShape(), Bytes::own(std::move(joined)));
}

void collect_tensors(Ort::Value value, TensorSource& store, std::vector<TensorPtr>& tensors) {
  if (!value || !value.HasValue()) return;
  if (value.IsTensor()) return tensors.push_back(take_tensor(std::move(value), store));
  const Ort::AllocatorWithDefaultOptions allocator;
  for (size_t i = 0; i < value.GetCount(); ++i)
    collect_tensors(value.GetValue(static_cast<int>(i), allocator), store, tensors);
}

}  // namespace

struct Session::Native {
  Ort::Session session;
  std::vector<std::string> output_names = session.GetOutputNames();
};

Session Session::from_bytes(const std::string& model, int threads) {
  Session result;
  result.native_ = translating_errors([&] {
    return std::make_shared<Native>(
        Ort::Session(environment(), model.data(), model.size(), plain_options(threads)));
  });
  return result;
}

Session Session::from_file(const std::filesystem::path& model, int threads) {
  Session result;
  result.native_ = translating_errors([&] {
    return std::make_shared<Native>(
        Ort::Session(environment(), model.c_str(), plain_options(threads)));
  });
  return result;
}

std::vector<Session::Output> Session::run(const Feed& feed, TensorSource& store) {
  return translating_errors([&] {
    static const Ort::MemoryInfo memory =
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    std::vector<std::unique_ptr<uint64_t[]>> aligned;  // NOLINT(modernize-avoid-c-arrays)
    for (const auto& [name, tensor] : feed) {
      const std::string_view bytes = tensor->data.view;
      void* data = const_cast<char*>(bytes.data());
      // Weights in a mapped model lie at any address.
      if (bytes.empty() || reinterpret_cast<uintptr_t>(data) % alignof(uint64_t) != 0) {
        data = aligned.emplace_back(new uint64_t[bytes.size() / sizeof(uint64_t) + 1]).get();
        std::ranges::copy(bytes, static_cast<char*>(data));
        tensor->data.release();
      }
      input_names.push_back(name.c_str());
      inputs.push_back(Ort::Value::CreateTensor(
          memory, data, bytes.size(), tensor->dims.data(), tensor->dims.size(),
          static_cast<ONNXTensorElementDataType>(tensor->type)));
    }
    std::vector<const char*> output_names;
    for (const std::string& name : native_->output_names) output_names.push_back(name.c_str());
    std::vector<Ort::Value> values =
        native_->session.Run(Ort::RunOptions(nullptr), input_names.data(), inputs.data(),
                             inputs.size(), output_names.data(), output_names.size());
    for (const auto& entry : feed) entry.second->data.release();
    std::vector<Output> outputs(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      outputs[i].name = output_names[i];
      collect_tensors(std::move(values[i]), store, outputs[i].tensors);
    }
    return outputs;
  });
}

void warm_up_runtime() {
  // The first session registers every kernel, even if its model is then refused.
  try {
    Session::from_bytes("");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a real use reports it
  }
}

}  // namespace rewrite
