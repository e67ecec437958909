#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/model/tensor_store.h"

namespace rewrite {

/// Computes `weights.Round` or `weights.Pack`. Empty if the node does not fit its inputs.
std::optional<std::vector<TensorPtr>> compute_weights(const Node& node,
                                                      std::span<const TensorPtr> inputs);

/// While this lives, its thread rounds each matrix only once, however many trials ask.
class RoundingMemory {
 public:
  RoundingMemory();
  ~RoundingMemory();
  RoundingMemory(const RoundingMemory&) = delete;
  RoundingMemory& operator=(const RoundingMemory&) = delete;

  TensorStore store;
  /// The codes and scales, by hashes of the node's attributes and inputs.
  std::map<std::vector<size_t>, std::vector<TensorPtr>> results;
};

}  // namespace rewrite
