#pragma once

#include <span>
#include <string>
#include <vector>

#include "interpreter/engine/replacement.h"
#include "interpreter/graph/expansion.h"

namespace rewrite {

/// A small graph as text, for reports. It outlives the model.
struct Sketch {
  struct Tensor {
    std::string name;
    std::string type;
    /// The first elements of a constant.
    std::string elements;
  };
  struct Step {
    std::string op;
    std::string name;
    std::string attributes;
    /// Positions in `tensors`.
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };

  std::vector<Tensor> tensors;
  std::vector<Step> steps;
  std::vector<size_t> results;
};

/// One rewrite, before and after.
struct Example {
  Sketch before;
  Sketch after;

  static Example of(const Replacement& replacement, std::span<Node* const> matched);
};

}  // namespace rewrite
