#pragma once

#include "interpreter/graph/model.h"

namespace rewrite {

/// The facts for an operator that neither ONNX nor a pack defines: from what is known of ONNX
/// Runtime's own, and else from what the model has recorded.
void infer_foreign(const Node& node, std::vector<Facts>& outputs);

}  // namespace rewrite
