#pragma once

#include <string>

#include "interpreter/codec/tensor_codec.h"
#include "interpreter/graph/model.h"

namespace rewrite {

struct EncodeOptions {
  TensorPlacer place;
  /// Whether to store the definitions of operators that rule packs declare.
  bool pack_functions = true;
};

/// A ModelProto that is sorted, has unique names and holds no stale `value_info`.
wire::Writer encode_model(const Model& model, const EncodeOptions& options = {});

/// An AttributeProto that holds no graph.
std::string encode_attribute(const Attribute& attribute);

}  // namespace rewrite
