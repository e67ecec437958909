#include "src/runtime/session.h"

#include <onnxruntime_c_api.h>

#include <algorithm>

namespace rewrite {
namespace {

constexpr size_t smallest_kept = 4096;

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// The runtime tells these only in words.
RuntimeError error_of(std::string message, OrtErrorCode code) {
  std::ranges::replace(message, '\n', ' ');
  const auto says = [&](std::string_view words) {
    return message.find(words) != std::string::npos;
  };
  // A failed assertion comes with its place in the runtime's source, and its C++.
  constexpr std::string_view last_words = " was false. ";
  const size_t end = message.find(last_words);
  if (const size_t start = message.find(" /");
      start < end && end != std::string::npos && end + last_words.size() < message.size())
    message.erase(start, end + last_words.size() - 1 - start);
  RuntimeError error(
      message, code == ORT_NOT_IMPLEMENTED || says("not a registered") || says("No Op registered"));
  error.refuses_empty = says("must be greater than 0") || says("Only N can be zero");
  return error;
}

/// The C API of one runtime, with exceptions and handles. The C++ one allows a process only one.
class Calls {
 public:
  explicit Calls(const Runtime& runtime) : api(*runtime.api) {}

  void check(OrtStatus* result) const {
    const Handle<OrtStatus> status(result, api.ReleaseStatus);
    if (status) throw error_of(api.GetErrorMessage(result), api.GetErrorCode(result));
  }

  /// For a function that gives its result through its last parameter.
  template <class T, class Function, class... Arguments>
  T get(Function function, Arguments... arguments) const {
    T result{};
    check(function(arguments..., &result));
    return result;
  }

  template <class T, class Function, class... Arguments>
  Handle<T> make(void (*release)(T*), Function function, Arguments... arguments) const {
    return {get<T*>(function, arguments...), release};
  }

  OrtAllocator* allocator() const { return get<OrtAllocator*>(api.GetAllocatorWithDefaultOptions); }

  std::string take(char* text) const {
    std::string copy = text;
    check(api.AllocatorFree(allocator(), text));
    return copy;
  }

  Handle<OrtSessionOptions> options(const Session::Setup& setup) const {
    auto options = make(api.ReleaseSessionOptions, api.CreateSessionOptions);
    check(api.SetIntraOpNumThreads(options.get(), setup.threads));
    check(api.SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    if (!setup.profile_prefix.empty())
      check(api.EnableProfiling(options.get(), setup.profile_prefix.c_str()));
    if (setup.optimised) return options;
    check(api.SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    check(api.DisableCpuMemArena(options.get()));
    check(api.DisableMemPattern(options.get()));
    check(api.AddSessionConfigEntry(options.get(), "session.disable_prepacking", "1"));
    return options;
  }

  void collect_tensors(Handle<OrtValue> value, TensorSource& store,
                       std::vector<TensorPtr>& tensors) const {
    if (!value || get<int>(api.HasValue, value.get()) == 0) return;
    if (get<int>(api.IsTensor, value.get()) != 0)
      return tensors.push_back(take_tensor(std::move(value), store));
    for (size_t i = 0, count = get<size_t>(api.GetValueCount, value.get()); i < count; ++i)
      collect_tensors(
          make(api.ReleaseValue, api.GetValue, value.get(), static_cast<int>(i), allocator()),
          store, tensors);
  }

  const OrtApi& api;

 private:
  struct Result final : Storage {
    explicit Result(Handle<OrtValue> result) : value(std::move(result)) {}
    Handle<OrtValue> value;
  };

  TensorPtr take_tensor(Handle<OrtValue> value, TensorSource& store) const {
    const auto info =
        make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value.get());
    const auto type = static_cast<ElementType>(
        get<ONNXTensorElementDataType>(api.GetTensorElementType, info.get()));
    std::vector<int64_t> dims(get<size_t>(api.GetDimensionsCount, info.get()));
    check(api.GetDimensions(info.get(), dims.data(), dims.size()));
    const int64_t count = element_count(dims).value_or(0);
    if (type != ElementType::string) {
      const std::string_view bytes(
          static_cast<const char*>(get<void*>(api.GetTensorMutableData, value.get())),
          byte_count(type, count));
      // A small result would keep more memory than its copy takes.
      return make_tensor(
          type, dims,
          store.hold(bytes.size() < smallest_kept
                         ? Bytes::own(std::string(bytes))
                         : Bytes{bytes, std::make_shared<const Result>(std::move(value))}));
    }
    // Strings are only ever compared.
    std::string joined;
    for (int64_t i = 0; i < count; ++i) {
      std::string element(get<size_t>(api.GetStringTensorElementLength, value.get(), i), '\0');
      check(api.GetStringTensorElement(value.get(), element.size(), i, element.data()));
      joined += element + '\0';
    }
    return make_tensor(type, dims, Bytes::own(std::move(joined)));
  }
};

}  // namespace

struct Session::Native {
  Native(const Calls& runtime, Handle<OrtSession> made) : calls(runtime), session(std::move(made)) {
    for (size_t i = 0, count = calls.get<size_t>(calls.api.SessionGetOutputCount, session.get());
         i < count; ++i)
      output_names.push_back(calls.take(
          calls.get<char*>(calls.api.SessionGetOutputName, session.get(), i, calls.allocator())));
  }

  Calls calls;
  Handle<OrtSession> session;
  Handle<OrtMemoryInfo> memory =
      calls.make(calls.api.ReleaseMemoryInfo, calls.api.CreateCpuMemoryInfo, OrtDeviceAllocator,
                 OrtMemTypeDefault);
  std::vector<std::string> output_names;
};

Session Session::from_bytes(const Runtime& runtime, const std::string& model, const Setup& setup) {
  const Calls calls(runtime);
  const OrtEnv* environment = runtime.environment();
  Session result;
  result.native_ = std::make_shared<Native>(
      calls, calls.make(calls.api.ReleaseSession, calls.api.CreateSessionFromArray, environment,
                        model.data(), model.size(), calls.options(setup).get()));
  return result;
}

Session Session::from_file(const Runtime& runtime, const std::filesystem::path& model,
                           const Setup& setup) {
  const Calls calls(runtime);
  const OrtEnv* environment = runtime.environment();
  Session result;
  result.native_ = std::make_shared<Native>(
      calls, calls.make(calls.api.ReleaseSession, calls.api.CreateSession, environment,
                        model.c_str(), calls.options(setup).get()));
  return result;
}

std::filesystem::path Session::finish_profile() {
  const Calls& calls = native_->calls;
  return calls.take(
      calls.get<char*>(calls.api.SessionEndProfiling, native_->session.get(), calls.allocator()));
}

std::vector<Session::Output> Session::run(const Feed& feed, TensorSource& store) {
  const Calls& calls = native_->calls;
  const OrtApi& api = calls.api;
  std::vector<const char*> input_names;
  std::vector<Handle<OrtValue>> handles;
  std::vector<const OrtValue*> inputs;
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
    handles.push_back(calls.make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue,
                                 native_->memory.get(), data, bytes.size(), tensor->dims.data(),
                                 tensor->dims.size(),
                                 static_cast<ONNXTensorElementDataType>(tensor->type)));
    inputs.push_back(handles.back().get());
  }
  std::vector<const char*> output_names;
  output_names.reserve(native_->output_names.size());
  for (const std::string& name : native_->output_names) output_names.push_back(name.c_str());
  std::vector<OrtValue*> values(output_names.size());
  calls.check(api.Run(native_->session.get(), nullptr, input_names.data(), inputs.data(),
                      inputs.size(), output_names.data(), output_names.size(), values.data()));
  for (const auto& entry : feed) entry.second->data.release();
  std::vector<Output> outputs(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    outputs[i].name = output_names[i];
    // An input that is also an output comes back as the feed's own memory.
    if (const auto fed = feed.find(outputs[i].name); fed != feed.end()) {
      api.ReleaseValue(values[i]);
      outputs[i].tensors = {fed->second};
      continue;
    }
    calls.collect_tensors({values[i], api.ReleaseValue}, store, outputs[i].tensors);
  }
  return outputs;
}

void warm_up(const Runtime& runtime) {
  // The first session registers every kernel, even if its model is then refused.
  try {
    Session::from_bytes(runtime, "");
  } catch (const RuntimeError&) {  // NOLINT(bugprone-empty-catch): a real use reports it
  }
}

}  // namespace rewrite
