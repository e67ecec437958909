#include "interpreter/facts/operators.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "interpreter/facts/operands.h"

namespace rewrite {
namespace {

/// What fills a window attribute by default.
std::optional<int64_t> window_filler(const Operator* op, std::string_view attribute) {
  if (!has_trait(op, Trait::windowed)) return std::nullopt;
  if (attribute == "strides" || attribute == "dilations") return 1;
  if (attribute == "pads" || attribute == "output_padding") return 0;
  return std::nullopt;
}

bool is_weight_shape(const Operator* op, std::string_view attribute) {
  return attribute == "kernel_shape" && has_trait(op, Trait::convolution);
}

std::vector<int64_t> reversed_axes(size_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

}  // namespace

bool is_random(const Node& node, int64_t opset) {
  if (!node.op->is("Dropout")) return has_trait(node.op, Trait::random);
  if (opset < 7) return node.integer("is_test", 0) == 0;
  const Value* training = node.input(2);
  return training &&
         !(training->facts.contents && *training->facts.contents == std::vector<Dim>{0});
}

std::string_view legacy_switch(const Node& node, int64_t opset) {
  if (opset >= 7 || !node.op->domain.empty()) return {};
  if (node.integer("broadcast", 0) != 0) return "broadcast";
  const bool trains = node.op->is("BatchNormalization") || node.op->is("Dropout");
  return trains && node.integer("is_test", 0) == 0 ? "is_test" : "";
}

bool is_switched_by_outputs(const Node& node) {
  return node.outputs.size() > 1 && node.op->is("BatchNormalization");
}

bool shapes_result(const Node& node, const Value& input) {
  return node.op->is("Gather") || (node.op->is("Expand") && &input == node.inputs[0]);
}

TensorPtr as_attribute_of(const Operator* op, TensorPtr tensor) {
  return tensor->size() == 1 && op->is("ConstantOfShape")
             ? make_tensor(tensor->type, {1}, tensor->data)
             : tensor;
}

std::optional<size_t> implied_ones_input(const Operator* op, int64_t opset) {
  return op->is("Slice") && opset < 10 ? std::optional<size_t>(4) : std::nullopt;
}

std::span<const MovedAttribute> moved_attributes(const Operator* op) { return record_of(op).moved; }

const MovedAttribute* moved_attribute(const Operator* op, std::string_view attribute) {
  const auto all = moved_attributes(op);
  const auto found = std::ranges::find(all, attribute, &MovedAttribute::attribute);
  return found == all.end() ? nullptr : &*found;
}

TensorPtr moved_constant(const Node& node, const MovedAttribute& moved) {
  const Attribute* attribute = node.attribute(moved.attribute);
  const ElementType type =
      moved.type == ElementType::unknown && node.input(0) ? node.input(0)->facts.type : moved.type;
  if (!attribute || !is_plain(type)) return nullptr;
  if (const auto* list = attribute->get<std::vector<int64_t>>())
    return tensor_of(type, {std::ssize(*list)}, *list);
  if (const auto* list = attribute->get<std::vector<float>>()) {
    return tensor_of(type, {std::ssize(*list)}, std::vector<double>(list->begin(), list->end()));
  }
  if (const auto* number = attribute->get<int64_t>()) {
    return tensor_of(type, node.op->is("TopK") ? std::vector<int64_t>{1} : std::vector<int64_t>{},
                     std::vector{*number});
  }
  const auto* number = attribute->get<float>();
  return number && is_real(type) ? tensor_of(type, {}, std::vector<double>{*number}) : nullptr;
}

bool has_implied_default(const Operator* op, std::string_view attribute) {
  return (op->is("Transpose") && attribute == "perm") || window_filler(op, attribute) ||
         is_weight_shape(op, attribute);
}

std::optional<std::vector<int64_t>> implied_default(const Node& node, std::string_view attribute) {
  const Shape* data = shape_of_input(node, 0);
  if (attribute == "perm") return data ? std::optional(reversed_axes(data->size())) : std::nullopt;
  const Shape* weights = has_trait(node.op, Trait::convolution) ? shape_of_input(node, 1) : nullptr;
  const Shape* ranked = weights ? weights : data;
  if (!ranked || ranked->size() < 2) return std::nullopt;
  if (const auto filler = window_filler(node.op, attribute)) {
    return std::vector((ranked->size() - 2) * (attribute == "pads" ? 2 : 1), *filler);
  }
  return weights ? constants_of(std::span(*weights).subspan(2)) : std::nullopt;
}

bool is_implied_default(const Node& node, const Attribute& attribute) {
  const auto* list = attribute.get<std::vector<int64_t>>();
  if (!list || !has_implied_default(node.op, attribute.name)) return false;
  if (const auto filler = window_filler(node.op, attribute.name))
    return std::ranges::count(*list, *filler) == std::ssize(*list);
  return is_weight_shape(node.op, attribute.name) || *list == reversed_axes(list->size());
}

bool names_element_type(std::string_view attribute) {
  return attribute == "to" || attribute == "stash_type" || attribute == "softmax_precision" ||
         attribute.ends_with("dtype") || attribute == "output_datatype";
}

}  // namespace rewrite
