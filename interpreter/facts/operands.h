#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"

// Reading a node's operands during inference, in the spelling of any opset.
namespace rewrite {

/// Thrown where a node provably cannot run.
struct CannotRun {
  std::string reason;
};

/// Null if the input is absent or its rank is unknown.
const Shape* shape_of_input(const Node& node, size_t index);

/// Whether the operand is given, as an input or as the attribute that it once was.
bool has_operand(const Node& node, size_t index);
/// Its integers, some of which may be unknown. Empty if it is absent or its length is unknown.
std::optional<std::vector<Dim>> operand_values(const Node& node, size_t index);
std::optional<std::vector<int64_t>> operand_integers(const Node& node, size_t index);

/// A possibly negative axis, counted from the front. Throws CannotRun if it is out of range.
size_t normal_axis(int64_t axis, size_t rank);

/// The elements that a Slice takes along one axis.
struct SliceRange {
  Dim first;
  Dim count;
};
SliceRange slice_range(const Dim& size, const Dim& start, const Dim& end, int64_t step);

/// The axes that a Shape node reports.
std::pair<size_t, size_t> shape_window(const Node& node, size_t rank);

}  // namespace rewrite
