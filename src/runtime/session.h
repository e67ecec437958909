#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "interpreter/codec/tensor_codec.h"

namespace rewrite {

/// The newest opset that the ONNX Runtime in use accepts.
constexpr int64_t newest_runnable_opset = 25;

/// ONNX Runtime refused a model or failed to run it.
class RuntimeError : public std::runtime_error {
 public:
  RuntimeError(const std::string& message, bool lacks_kernel)
      : std::runtime_error(message), unsupported(lacks_kernel) {}
  /// The model may be sound, and the runtime has no kernel for it.
  bool unsupported;
};

using Feed = std::map<std::string, TensorPtr>;

/// A model in ONNX Runtime, with the runtime's own optimisations off. Throws RuntimeError.
class Session {
 public:
  struct Output {
    std::string name;
    /// One tensor, or those of a sequence or map.
    std::vector<TensorPtr> tensors;
  };

  /// `threads` 0 means all cores.
  static Session from_bytes(const std::string& model, int threads = 1);
  static Session from_file(const std::filesystem::path& model, int threads = 1);

  /// `store` keeps the results.
  std::vector<Output> run(const Feed& feed, TensorSource& store);

 private:
  struct Native;
  std::shared_ptr<Native> native_;
};

/// Does now what the first session would otherwise wait for.
void warm_up_runtime();

}  // namespace rewrite
