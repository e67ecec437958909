#pragma once

#include <vector>

#include "interpreter/facts/schema.h"

namespace rewrite {

/// Infers the shapes of operators that compute with sizes, where libonnx would give up on symbols.
/// Returns false for other operators. Throws CannotRun.
bool infer_symbolic_shapes(const Node& node, const Schema& schema, std::vector<Facts>& outputs);

/// The elements of the node's first output, given its type and shape. Null if none is known.
std::shared_ptr<const std::vector<Dim>> infer_contents(const Node& node, const Facts& output);

}  // namespace rewrite
