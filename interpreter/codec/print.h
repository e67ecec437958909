#pragma once

#include <string>

#include "interpreter/graph/model.h"

// ONNX text that parses back to the same numbers, which libonnx's printer does not give.
namespace rewrite {

std::string print_model(const Model& model);
/// The nodes of the main graph, one a line, with constants in place: the form of `expect`.
std::string print_nodes(const Model& model);
/// `float[2] {1, 0.5}`, cut short after `most` elements.
std::string print_tensor(const Tensor& tensor, int64_t most = 64);
/// The attributes of a node that hold no graph: `perm=[1,0], axis=2`.
std::string print_attributes(const Node& node);

}  // namespace rewrite
