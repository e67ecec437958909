#pragma once

#include <vector>

#include "interpreter/facts/operators.h"
#include "interpreter/facts/schema.h"

namespace rewrite {

/// Infers the shapes of operators that compute with sizes, where libonnx would give up on symbols.
/// Returns false for other operators. Throws CannotRun.
bool infer_symbolic_shapes(const Node& node, const Schema& schema, std::vector<Facts>& outputs);

/// For `OperatorRecord::shape`.
namespace shapes {
MaybeShape concat(const Node& node);
MaybeShape constant_of_shape(const Node& node);
MaybeShape einsum(const Node& node);
MaybeShape expand(const Node& node);
MaybeShape flatten(const Node& node);
MaybeShape gather(const Node& node);
MaybeShape gemm(const Node& node);
MaybeShape matmul(const Node& node);
MaybeShape pad(const Node& node);
MaybeShape range(const Node& node);
MaybeShape reduce(const Node& node);
MaybeShape reshape(const Node& node);
MaybeShape scalar(const Node& node);
MaybeShape shape_op(const Node& node);
MaybeShape slice(const Node& node);
MaybeShape squeeze(const Node& node);
MaybeShape tile(const Node& node);
MaybeShape transpose(const Node& node);
MaybeShape unsqueeze(const Node& node);

// These add what libonnx has left open.
void complete_resize(const Node& node, Facts& output);
void complete_top_k(const Node& node, std::vector<Facts>& outputs);
}  // namespace shapes

}  // namespace rewrite
