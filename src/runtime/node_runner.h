#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <unordered_map>
#include <variant>

#include "interpreter/engine/folder.h"
#include "src/runtime/session.h"

namespace rewrite {

/// Runs single nodes in ONNX Runtime. Nodes that differ only in their data share a session.
class NodeRunner final : public Evaluator {
 public:
  /// `choice` is as for `Runtime::open`.
  explicit NodeRunner(TensorSource& store, std::filesystem::path choice = {})
      : store_(store), choice_(std::move(choice)) {}

  /// Loads it if need be. Throws InputError.
  const Runtime& runtime() { return runtime_ ? *runtime_ : *(runtime_ = &Runtime::open(choice_)); }
  /// Null until it has been needed.
  const Runtime* runtime_if_used() const { return runtime_; }

  /// Throws RuntimeError.
  std::vector<TensorPtr> run(const Node& node, int64_t opset, std::span<const TensorPtr> inputs);
  std::optional<std::vector<TensorPtr>> evaluate(const Node& node, int64_t opset,
                                                 std::span<const TensorPtr> inputs) override;

  TensorPtr hold(TensorPtr result) override;

  /// False where that cannot be told.
  bool lacks_kernel(const Node& node, int64_t opset);
  /// Valid until the next call. Throws RuntimeError.
  Session& session_for(const std::string& model);

 private:
  Session& session_for(const Node& node, int64_t opset, std::span<const TensorPtr> inputs);
  Session& cached(const std::string& key, absl::FunctionRef<std::string()> make_model);

  TensorSource& store_;
  std::filesystem::path choice_;
  const Runtime* runtime_ = nullptr;
  std::unordered_map<std::string, std::variant<Session, RuntimeError>> sessions_;
};

}  // namespace rewrite
