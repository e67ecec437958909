#include "interpreter/facts/operands.h"

#include <algorithm>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

constexpr int64_t max_operand_length = 1 << 16;

const Attribute* moved_operand(const Node& node, size_t index) {
  for (const MovedAttribute& moved : moved_attributes(node.op)) {
    if (moved.input == index) return node.attribute(moved.attribute);
  }
  return nullptr;
}

/// A bound of a Slice as a position from `lowest` to `highest`.
Dim position(const Dim& bound, const Dim& size, const Dim& lowest, const Dim& highest) {
  if (bound.lower() >= 0) return smaller(bound, highest);
  if (bound.upper() >= 0) return Dim::unknown();
  return is_less(bound, size * -1) == true ? lowest : larger(bound + size, lowest);
}

}  // namespace

const Shape* shape_of_input(const Node& node, size_t index) {
  const Value* value = node.input(index);
  return value && value->facts.shape ? &*value->facts.shape : nullptr;
}

bool has_operand(const Node& node, size_t index) {
  return node.input(index) || moved_operand(node, index);
}

std::optional<std::vector<Dim>> operand_values(const Node& node, size_t index) {
  const Value* value = node.input(index);
  if (!value) {
    const Attribute* attribute = moved_operand(node, index);
    const auto* list = attribute ? attribute->get<std::vector<int64_t>>() : nullptr;
    return list ? std::optional(std::vector<Dim>(list->begin(), list->end())) : std::nullopt;
  }
  if (value->facts.contents) return *value->facts.contents;
  if (const TensorPtr& tensor = value->constant) {
    if (!tensor->is_readable() || !is_integer(tensor->type) || tensor->size() > max_operand_length)
      return std::nullopt;
    const std::vector<int64_t> numbers = tensor->integers();
    return std::vector<Dim>(numbers.begin(), numbers.end());
  }
  const Dim count = value->facts.shape ? product(*value->facts.shape) : Dim::unknown();
  if (!count.is_constant() || count.value() > max_tracked_elements) return std::nullopt;
  std::vector<Dim> elements;
  elements.reserve(count.value());
  for (int64_t i = 0; i < count.value(); ++i) elements.push_back(Dim::element_of(value->id, i));
  return elements;
}

std::optional<std::vector<int64_t>> operand_integers(const Node& node, size_t index) {
  const auto values = operand_values(node, index);
  return values ? constants_of(*values) : std::nullopt;
}

size_t normal_axis(int64_t axis, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  if (axis < -signed_rank || axis >= signed_rank) {
    throw CannotRun{"axis " + std::to_string(axis) + " is out of range for rank " +
                    std::to_string(rank)};
  }
  return axis < 0 ? axis + signed_rank : axis;
}

SliceRange slice_range(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) throw CannotRun{"a step is 0"};
  if (step > 0) {
    const Dim first = position(start, size, 0, size);
    const Dim span = larger(position(end, size, 0, size) - first, 0);
    return {first, span.is_constant() && span.value() > 0
                       ? (span.value() - 1) / step + 1
                       : floor_quotient(span + (step - 1), step)};
  }
  // Runtimes take the largest integers as "to the front" here, where ONNX clamps them to the back.
  if (end.is(INT64_MAX) || end.is(INT32_MAX) || step == INT64_MIN)
    return {Dim::unknown(), Dim::unknown()};
  if (size.is(0)) return {0, 0};
  if (step == -1 && start.is(-1) && is_less(end, size * -1) == true) return {size - 1, size};
  if (size.lower() < 1) return {Dim::unknown(), Dim::unknown()};
  const Dim first = position(start, size, 0, size - 1);
  const Dim span = larger(first - position(end, size, -1, size - 1), 0);
  return {first, floor_quotient(span - 1, -step) + 1};
}

std::pair<size_t, size_t> shape_window(const Node& node, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + signed_rank : axis, 0, signed_rank);
  };
  const int64_t start = clamped(node.integer("start", 0));
  return {start, std::max(start, clamped(node.integer("end", signed_rank)))};
}

}  // namespace rewrite
