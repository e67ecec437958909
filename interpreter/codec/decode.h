#pragma once

#include "interpreter/codec/tensor_codec.h"
#include "interpreter/graph/model.h"

namespace rewrite {

/// How deep If, Loop and Scan bodies may nest.
constexpr int max_graph_nesting = 64;

/// Reads a ModelProto, borrowing its bytes. Constant nodes become constants, and nodes are
/// numbered. Throws InputError for anything that is not a sound graph.
Model decode_model(const Bytes& bytes, TensorSource& source);
Model decode_model(std::string bytes);

/// Reads a FunctionProto whose body `model` is to own.
Function decode_function(Model& model, const Bytes& bytes);

/// Reads an AttributeProto that holds no graph.
Attribute decode_attribute(const Bytes& bytes);

}  // namespace rewrite
