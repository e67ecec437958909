#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "interpreter/codec/tensor_codec.h"
#include "src/runtime/library.h"

namespace rewrite {

/// ONNX Runtime refused a model or failed to run it.
class RuntimeError : public std::runtime_error {
 public:
  RuntimeError(const std::string& message, bool lacks_kernel)
      : std::runtime_error(message), unsupported(lacks_kernel) {}
  /// The model may be sound, and the runtime has no kernel for it.
  bool unsupported;
  /// It is about an empty tensor, which ONNX allows and the kernel does not.
  bool refuses_empty = false;
};

using Feed = std::map<std::string, TensorPtr>;

/// A model in ONNX Runtime, by default with its own optimisations off. Throws RuntimeError.
class Session {
 public:
  struct Output {
    std::string name;
    /// One tensor, or those of a sequence or map.
    std::vector<TensorPtr> tensors;
  };

  struct Setup {
    /// 0 means all cores.
    int threads;
    /// As a user would run it, with the runtime's own optimisations.
    bool optimised;
    /// Where to write a profile, or empty.
    std::filesystem::path profile_prefix;
  };

  static Session from_bytes(const Runtime& runtime, const std::string& model,
                            const Setup& setup = {1, false});
  static Session from_file(const Runtime& runtime, const std::filesystem::path& model,
                           const Setup& setup = {1, false});

  /// Ends the profile, and gives its file.
  std::filesystem::path finish_profile();
  /// `store` keeps the results.
  std::vector<Output> run(const Feed& feed, TensorSource& store);

 private:
  struct Native;
  std::shared_ptr<Native> native_;
};

/// Does now what the first session would otherwise wait for.
void warm_up(const Runtime& runtime);

}  // namespace rewrite
