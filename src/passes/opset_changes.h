#pragma once

#include "interpreter/graph/expansion.h"

// The changes of meaning between opsets that libonnx's converter overlooks. These throw InputError
// with the reason why a node cannot be converted.
namespace rewrite {

struct Conversion {
  int64_t from;
  int64_t to;

  /// Whether one side is before the opset that changed something, and the other is not.
  bool crosses(int64_t opset) const { return (from < opset) != (to < opset); }
};

/// Refuses a node that uses something which the other opset lacks, although its schema would fit.
void require_convertible(const Node& node, Conversion conversion);
/// Whether the node is one that `convert_directly` takes, and libonnx must not.
bool is_converted_directly(const Node& node, Conversion conversion);
Patch convert_directly(Model& model, const Node& node, Conversion conversion);
/// Gives a node that libonnx made of `original` what it left out or got wrong.
void mend_converted(Node& converted, const Node& original, Conversion conversion);

}  // namespace rewrite
