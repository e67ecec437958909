#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "interpreter/facts/catalog.h"
#include "src/runtime/node_runner.h"
#include "src/runtime/random.h"

namespace rewrite {

/// Runs a model node by node, so that the runtime can merge nothing and every intermediate value
/// can be looked at. A model with subgraphs or sequences is run whole.
class Execution {
 public:
  /// With `noise`, the last bits of every real value are changed at random. Throws RuntimeError.
  Execution(Catalog& catalog, const Feed& feed, NodeRunner& runner, Random* noise = nullptr);

  std::vector<TensorPtr> outputs;
  /// Some node got inputs for which ONNX defines no result.
  bool undefined = false;
  /// The runtime is known to lose accuracy on some node's inputs.
  bool imprecise = false;
  /// Some value was infinite.
  bool overflowed = false;

 private:
  void run_node(const Node& node, Catalog& catalog, int depth);
  TensorPtr tensor_of(const Value* value) const;
  void store(const Value& value, TensorPtr tensor);

  NodeRunner& runner_;
  Random* noise_;
  std::unordered_map<const Value*, TensorPtr> tensors_;
};

}  // namespace rewrite
