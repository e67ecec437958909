#include "interpreter/facts/foreign.h"

#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operands.h"
#include "interpreter/facts/schema.h"
#include "interpreter/facts/shapes.h"

namespace rewrite {
namespace {

/// An operator of ONNX Runtime whose first output is shaped as that of one of ONNX's would be.
struct Likeness {
  std::string_view name;
  std::string_view like;
  /// The inputs that ONNX's operator would take.
  std::vector<size_t> inputs;
  /// The input whose element type the output has.
  size_t typed_as = 0;
  /// If not 0, further inputs follow at this distance.
  size_t stride = 0;
};

const Likeness* likeness_of(const Operator& op) {
  static const std::vector<Likeness> table{
      {"BiasGelu", "Identity", {0}},
      {"BiasSoftmax", "Identity", {0}},
      {"DequantizeLinear", "Identity", {0}, 1},
      {"DynamicQuantizeMatMul", "MatMul", {0, 1}},
      {"FastGelu", "Identity", {0}},
      {"FusedConv", "Conv", {0, 1}},
      {"FusedGemm", "Gemm", {0, 1}},
      {"FusedMatMul", "MatMul", {0, 1}},
      {"Gelu", "Identity", {0}},
      {"GroupNorm", "Identity", {0}},
      {"MatMulIntegerToFloat", "MatMul", {0, 1}, 2},
      {"QGemm", "Gemm", {0, 3}, 8},
      {"QLinearAdd", "Add", {0, 3}},
      {"QLinearAveragePool", "AveragePool", {0}},
      {"QLinearConcat", "Concat", {2}, 1, 3},
      {"QLinearGlobalAveragePool", "GlobalAveragePool", {0}},
      {"QLinearLeakyRelu", "Identity", {0}},
      {"QLinearMul", "Mul", {0, 3}},
      {"QLinearSigmoid", "Identity", {0}},
      {"QLinearSoftmax", "Identity", {0}},
      {"QLinearWhere", "Where", {0, 1, 4}, 1},
      {"QuantizeLinear", "Identity", {0}, 2},
      {"QuickGelu", "Identity", {0}},
      {"RotaryEmbedding", "Identity", {0}},
      {"SkipLayerNormalization", "Identity", {0}},
      {"SkipSimplifiedLayerNormalization", "Identity", {0}},
  };
  static const Likeness norm{"SimplifiedLayerNormalization", "Identity", {0}, 1};
  if (op.is(norm.name)) return &norm;
  const auto found = std::ranges::find(table, op.name, &Likeness::name);
  return op.domain == "com.microsoft" && found != table.end() ? &*found : nullptr;
}

/// Whether an attribute arranges the result in a way that ONNX's operator does not.
bool departs(const Node& node, const Schema& schema) {
  const auto is_on = [&](const char* name) {
    return !schema.attribute(name) && node.integer(name, 0) != 0;
  };
  const Attribute* padding = node.attribute("auto_pad");
  return std::ranges::any_of(
             std::array{"channels_last", "transA", "transB", "transBatchA", "transBatchB"},
             is_on) ||
         node.integer("ceil_mode", 0) != 0 ||
         (padding && padding->get<std::string>() &&
          padding->get<std::string>()->starts_with("SAME"));
}

std::optional<Shape> shape_like(const Node& node, const Likeness& likeness) {
  const Schema& schema = *onnx_schema(Operator::get(likeness.like), 13);
  if (likeness.like != "Identity" && departs(node, schema)) return std::nullopt;
  std::vector<size_t> positions = likeness.inputs;
  while (likeness.stride > 0 && node.input(positions.back() + likeness.stride))
    positions.push_back(positions.back() + likeness.stride);
  std::vector<Value> operands(positions.size());
  Value result;
  Node twin{.op = schema.op, .outputs = {&result}};
  for (size_t i = 0; i < positions.size(); ++i) {
    if (!node.input(positions[i])) return std::nullopt;
    operands[i].facts = {ElementType::float32, node.inputs[positions[i]]->facts.shape};
    twin.inputs.push_back(&operands[i]);
  }
  std::ranges::copy_if(
      node.attributes, std::back_inserter(twin.attributes), [&](const Attribute& each) {
        return schema.attribute(each.name) && schema.attribute(each.name)->kind == each.kind;
      });
  std::vector<Facts> facts(1);
  try {
    if (lacks_attribute(twin, schema) || (!infer_symbolic_shapes(twin, schema, facts) &&
                                          !run_onnx_inference(twin, schema, facts).empty()))
      return std::nullopt;
  } catch (const CannotRun&) {
    return std::nullopt;
  }
  return facts[0].shape;
}

bool is_static(const std::optional<Shape>& shape) { return shape && constants_of(*shape); }

/// A record may be left over from a trace at other sizes, or from before the inputs were changed.
/// So its numbers count only if it tells them from symbols, or nothing above it can vary.
std::optional<Shape> recorded_shape(const Node& node, const Value& output) {
  std::optional<Shape> shape = declared_facts(output.recorded).shape;
  bool inputs_are_static = true;
  for (const Value* input : node.inputs) {
    if (!input) continue;
    if (contradicts(declared_facts(input->recorded), input->facts)) return std::nullopt;
    inputs_are_static &= is_static(input->facts.shape);
  }
  // Exporters write an empty shape where they know none.
  if (!shape || shape->empty()) return std::nullopt;
  const bool counts = !is_static(shape) || inputs_are_static;
  std::ranges::replace_if(
      *shape, [&](const Dim& size) { return !counts || !size.is_constant(); }, Dim::unknown());
  return shape;
}

}  // namespace

void infer_foreign(const Node& node, std::vector<Facts>& outputs) {
  if (const Likeness* likeness = likeness_of(*node.op); likeness && !outputs.empty()) {
    if (const Value* typed = node.input(likeness->typed_as)) outputs[0].type = typed->facts.type;
    outputs[0].shape = shape_like(node, *likeness);
  }
  if (node.op == Operator::get("MatMulNBits", "com.microsoft") && node.input(0) &&
      !outputs.empty() && node.integer("N", 0) > 0) {
    outputs[0] = {node.inputs[0]->facts.type, node.inputs[0]->facts.shape};
    if (outputs[0].shape && !outputs[0].shape->empty())
      outputs[0].shape->back() = node.integer("N", 0);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value* output = node.outputs[i];
    // A graph output's declaration is too often stale.
    if (output && !outputs[i].shape && output->output_count == 0 && !output->recorded.empty())
      outputs[i].shape = recorded_shape(node, *output);
  }
}

}  // namespace rewrite
