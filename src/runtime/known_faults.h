#pragma once

#include <span>

#include "interpreter/graph/model.h"
#include "src/runtime/library.h"

namespace rewrite {

/// Whether this release is known to give another result than ONNX defines for a node.
bool gets_wrong(const Runtime& runtime, const Node& node, int64_t opset,
                std::span<const TensorPtr> inputs);
/// Whether the inputs are so close to a known fault that it would explain a difference.
bool meets_fault(const Runtime& runtime, const Node& node, int64_t opset,
                 std::span<const TensorPtr> inputs);

}  // namespace rewrite
