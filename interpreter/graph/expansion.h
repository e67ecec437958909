#pragma once

#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// Nodes that are built aside, in order, and the values that stand for some node's outputs.
struct Patch {
  std::vector<Node*> nodes;
  std::vector<Value*> results;
};

/// A copy of a function's body that reads the inputs and attributes of `call`, in its scope.
/// The nodes are not linked, though those inside their bodies are.
Patch expand_call(Model& model, const Node& call, const Function& function);

/// A copy of one of a node's bodies that reads these inputs, in the node's scope. The same holds.
Patch expand_body(Model& model, const Node& owner, Graph& body, std::vector<Value*> inputs);

/// Replaces `node` with `patch`, with no regard for facts. For use before rewriting starts;
/// follow it with `number_nodes`.
void splice(Model& model, Node& node, const Patch& patch);

/// Whether a Constant node can hold this type in this opset.
bool fits_constant_node(ElementType type, int64_t opset);
/// The tensor of a Constant node; null for any other node and for sparse and string constants.
TensorPtr constant_of(const Node& node);

}  // namespace rewrite
