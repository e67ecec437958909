#pragma once

#include <string>
#include <unordered_map>
#include <variant>

#include "interpreter/engine/folder.h"
#include "interpreter/graph/function_ref.h"
#include "src/runtime/session.h"

namespace rewrite {

/// Runs single nodes in ONNX Runtime. Nodes that differ only in their data share a session.
class NodeRunner final : public Evaluator {
 public:
  explicit NodeRunner(TensorSource& store) : store_(store) {}

  /// Throws RuntimeError.
  std::vector<TensorPtr> run(const Node& node, int64_t opset, std::span<const TensorPtr> inputs);
  std::optional<std::vector<TensorPtr>> evaluate(const Node& node, int64_t opset,
                                                 std::span<const TensorPtr> inputs) override;

  /// False where that cannot be told.
  bool lacks_kernel(const Node& node, int64_t opset);
  /// Valid until the next call. Throws RuntimeError.
  Session& session_for(const std::string& model);

 private:
  Session& session_for(const Node& node, int64_t opset, std::span<const TensorPtr> inputs);
  Session& cached(const std::string& key, FunctionRef<std::string()> make_model);

  TensorSource& store_;
  std::unordered_map<std::string, std::variant<Session, RuntimeError>> sessions_;
};

}  // namespace rewrite
