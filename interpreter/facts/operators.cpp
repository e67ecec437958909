#include "interpreter/facts/operators.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "interpreter/facts/operands.h"

namespace rewrite {
namespace {

struct TraitRow {
  Trait trait;
  std::string_view operators;
};

constexpr std::array trait_table{
    TraitRow{Trait::commutative,
             "Add Mul And Or Xor Equal Max Min Sum Mean BitwiseAnd BitwiseOr BitwiseXor"},
    TraitRow{Trait::random,
             "RandomUniform RandomNormal RandomUniformLike RandomNormalLike Multinomial Bernoulli"},
    TraitRow{Trait::quantization, "QuantizeLinear DequantizeLinear"},
    TraitRow{Trait::broadcasts,
             "Add Sub Mul Div Mod Pow And Or Xor Equal Less Greater LessOrEqual GreaterOrEqual "
             "Max Min Sum Mean Where BitShift BitwiseAnd BitwiseOr BitwiseXor"},
    TraitRow{Trait::keeps_shape,
             "Abs Neg Sign Ceil Floor Round Not BitwiseNot Reciprocal Sqrt Exp Log Erf Sin Cos Tan "
             "Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid HardSigmoid HardSwish Relu "
             "LeakyRelu PRelu Elu Selu Celu Gelu Mish Swish Softplus Softsign ThresholdedRelu "
             "Shrink Clip "
             "IsNaN IsInf Softmax LogSoftmax Hardmax CumSum Trilu Cast CastLike Identity "
             "InstanceNormalization GroupNormalization LpNormalization MeanVarianceNormalization"},
    TraitRow{
        Trait::sums,
        "MatMul Gemm Einsum Conv ConvTranspose AveragePool GlobalAveragePool LpPool GlobalLpPool "
        "ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum "
        "ReduceLogSumExp Softmax LogSoftmax LayerNormalization RMSNormalization "
        "InstanceNormalization "
        "GroupNormalization Attention"},
    TraitRow{
        Trait::approximates,
        "Reciprocal Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh "
        "Sigmoid Elu Selu Celu Gelu Mish Swish Softplus Pow HardSigmoid HardSwish "
        "BatchNormalization"},
    TraitRow{
        Trait::orders,
        "Max Min Clip Relu ReduceMax ReduceMin ArgMax ArgMin TopK MaxPool GlobalMaxPool Hardmax "
        "Unique Sign HardSigmoid HardSwish ThresholdedRelu Shrink"},
    TraitRow{Trait::takes_empty,
             "Concat ConstantOfShape Expand Reshape Squeeze Unsqueeze Resize Pad Slice Shape Size "
             "NonZero ScatterND ScatterElements CastLike ReduceSum ReduceMean ReduceMax ReduceMin "
             "ReduceProd"},
    TraitRow{Trait::traps_on_empty, "Einsum Conv ConvTranspose RNN GRU LSTM"},
    TraitRow{Trait::selects, "NonZero Unique Compress"},
    TraitRow{Trait::reshapes, "Reshape Squeeze Unsqueeze Flatten Identity"},
};

constexpr MovedAttribute integers(std::string_view op, std::string_view attribute, size_t input,
                                  int64_t since) {
  return {op, attribute, input, since, AttributeKind::integers, ElementType::int64};
}

constexpr std::array moved_table{
    MovedAttribute{"Clip", "min", 1, 11, AttributeKind::real, ElementType::unknown},
    MovedAttribute{"Clip", "max", 2, 11, AttributeKind::real, ElementType::unknown},
    MovedAttribute{"DFT", "axis", 2, 20, AttributeKind::integer, ElementType::int64},
    MovedAttribute{"Dropout", "ratio", 1, 12, AttributeKind::real, ElementType::float32},
    integers("Pad", "pads", 1, 11),
    MovedAttribute{"Pad", "value", 2, 11, AttributeKind::real, ElementType::unknown},
    integers("ReduceL1", "axes", 1, 18),
    integers("ReduceL2", "axes", 1, 18),
    integers("ReduceLogSum", "axes", 1, 18),
    integers("ReduceLogSumExp", "axes", 1, 18),
    integers("ReduceMax", "axes", 1, 18),
    integers("ReduceMean", "axes", 1, 18),
    integers("ReduceMin", "axes", 1, 18),
    integers("ReduceProd", "axes", 1, 18),
    integers("ReduceSum", "axes", 1, 13),
    integers("ReduceSumSquare", "axes", 1, 18),
    integers("Reshape", "shape", 1, 5),
    integers("Slice", "starts", 1, 10),
    integers("Slice", "ends", 2, 10),
    integers("Slice", "axes", 3, 10),
    integers("Split", "split", 1, 13),
    integers("Squeeze", "axes", 1, 13),
    MovedAttribute{"TopK", "k", 1, 10, AttributeKind::integer, ElementType::int64},
    integers("Unsqueeze", "axes", 1, 13),
    MovedAttribute{"Upsample", "scales", 1, 9, AttributeKind::reals, ElementType::float32},
};

struct Row {
  uint16_t traits = 0;
  std::span<const MovedAttribute> moved;
};

const Row& row_of(const Operator* op) {
  static const std::vector<Row> rows = [] {
    std::vector<Row> all(1);
    const auto row = [&](std::string_view name) -> Row& {
      const size_t index = Operator::get(name)->index + 1;
      all.resize(std::max(all.size(), index + 1));
      return all[index];
    };
    for (const TraitRow& entry : trait_table) {
      for (const auto name : std::views::split(entry.operators, ' ')) {
        row({name.begin(), name.end()}).traits |= static_cast<uint16_t>(entry.trait);
      }
    }
    for (const MovedAttribute& entry : moved_table) {
      row(entry.op).moved =
          std::ranges::equal_range(moved_table, entry.op, {}, &MovedAttribute::op);
    }
    return all;
  }();
  return rows[op->index + 1 < rows.size() ? op->index + 1 : 0];
}

bool has_window(const Operator* op) {
  return op->domain.empty() &&
         (op->name.find("Conv") != std::string::npos || op->name.ends_with("Pool"));
}

/// What fills a window attribute by default.
std::optional<int64_t> window_filler(const Operator* op, std::string_view attribute) {
  if (!has_window(op)) return std::nullopt;
  if (attribute == "strides" || attribute == "dilations") return 1;
  if (attribute == "pads" || attribute == "output_padding") return 0;
  return std::nullopt;
}

bool is_weight_shape(const Operator* op, std::string_view attribute) {
  return attribute == "kernel_shape" && (op->is("Conv") || op->is("ConvTranspose"));
}

std::vector<int64_t> reversed_axes(size_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

}  // namespace

bool has_trait(const Operator* op, Trait trait) {
  return (row_of(op).traits & static_cast<uint16_t>(trait)) != 0;
}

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

std::span<const MovedAttribute> moved_attributes(const Operator* op) { return row_of(op).moved; }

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
  const Shape* weights =
      node.op->is("Conv") || node.op->is("ConvTranspose") ? shape_of_input(node, 1) : nullptr;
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
