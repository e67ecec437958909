#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "interpreter/facts/catalog.h"
#include "src/measure/random.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

struct TooLarge : RuntimeError {
  TooLarge() : RuntimeError("a value is too large for the search", true) {}
};

/// Runs a model node by node, so that the runtime can merge nothing and every intermediate value
/// can be looked at. A model with subgraphs or sequences is run whole.
class Execution {
 public:
  enum class Way : uint8_t {
    plain,
    /// Reals are held in double, and computed so where there is a kernel.
    in_double,
    /// An operator that ONNX defines by a function runs as that.
    by_bodies,
  };

  /// With `noise`, the last bits of every real value are changed at random. Throws RuntimeError.
  Execution(Catalog& catalog, const Feed& feed, NodeRunner& runner, Random* noise = nullptr,
            Way way = Way::plain);

  std::vector<TensorPtr> outputs;
  /// Some node got inputs for which ONNX defines no result.
  bool undefined = false;
  /// The runtime is known to lose accuracy on some node's inputs.
  bool imprecise = false;
  /// An operator that met a known fault of the runtime, if one did.
  std::string faulty;
  /// Some node made an infinity of finite numbers.
  bool overflowed = false;
  /// The operators that have run as their functions.
  std::set<std::string> expanded;

 private:
  void run_node(const Node& node, Catalog& catalog, int depth);
  std::vector<TensorPtr> run_kernel(const Node& node, Catalog& catalog, int64_t opset,
                                    bool is_described);
  std::vector<TensorPtr> run_in_double(const Node& node, int64_t opset,
                                       std::vector<TensorPtr> inputs);
  TensorPtr tensor_of(const Value* value) const;
  void store(const Value& value, TensorPtr tensor);

  NodeRunner& runner_;
  Random* noise_;
  Way way_;
  std::unordered_map<const Value*, TensorPtr> tensors_;
};

}  // namespace rewrite
