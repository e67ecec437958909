#pragma once

#include <span>

#include "interpreter/graph/model.h"

// Inputs for which ONNX gives an operator no result, so that runtimes may differ.
// `inputs` holds null for those that are omitted.
namespace rewrite {

/// What would stop or hang the process: an integer division by zero, an empty Einsum or
/// convolution.
bool would_trap(const Node& node, std::span<const TensorPtr> inputs);

/// Whether the node is a Div or Mod of integers, and this divisor has a zero.
bool divides_by_zero(const Node& node, const TensorPtr& divisor);

bool is_undefined(const Node& node, std::span<const TensorPtr> inputs);

/// Whether ONNX Runtime is known to lose digits on these inputs that another runtime would keep.
bool is_imprecise(const Node& node, std::span<const TensorPtr> inputs);

}  // namespace rewrite
