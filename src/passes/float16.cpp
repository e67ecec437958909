#include "src/passes/float16.h"

#include <algorithm>
#include <cmath>

#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr ElementType half = ElementType::float16;
constexpr ElementType full = ElementType::float32;

/// Infinities stay what they are.
TensorPtr saturated(const Tensor& tensor) {
  const double largest = largest_of(half);
  std::string bytes;
  bytes.reserve(tensor.data.view.size() / 2);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const double number = tensor.real_at(i);
    append_element(bytes, half,
                   std::isfinite(number) ? std::clamp(number, -largest, largest) : number);
  }
  return make_tensor(half, tensor.dims, Bytes::own(std::move(bytes)));
}

/// Half of the lowest float16, which leaves room to add a score.
constexpr float mask_floor = -32768;

class Converter {
 public:
  Converter(Catalog& catalog, const HalfPlan& plan)
      : catalog_(catalog),
        model_(catalog.model()),
        plan_(plan),
        narrowed_(plan.narrowed.begin(), plan.narrowed.end()) {}

  HalfConversion run(bool with_interface) {
    const std::vector<Node*> nodes = all_sorted_nodes(*model_.graph);
    // What each reader needs is settled first, while every value still has its old type.
    std::vector<std::tuple<Node*, size_t, ElementType>> reads;
    std::vector<std::pair<Graph*, bool>> graphs{{model_.graph, with_interface}};
    for (Node* node : nodes) {
      const bool is_narrowed = narrowed_.contains(node);
      for (size_t i = 0; i < node->inputs.size() && !takes_any_type(*node); ++i) {
        if (node->inputs[i] && node->inputs[i]->facts.type == full)
          reads.emplace_back(node, i,
                             is_narrowed && narrows_input(*node, i, catalog_) ? half : full);
      }
      for (Graph* body : node->bodies()) graphs.emplace_back(body, is_narrowed);
      if (is_narrowed) narrow_outputs(*node);
    }
    for (const auto& [graph, is_narrowed] : graphs) {
      if (is_narrowed) narrow_inputs(*graph);
    }
    for (const auto& [node, index, type] : reads) {
      const bool is_deep = type == half && plan_.deep_masks.contains({node, index});
      Value& input = *node->inputs[index];
      Model::set_input(*node, index, as(is_deep ? floored(input) : input, type));
    }
    for (const auto& [graph, is_narrowed] : graphs) {
      for (Port& port : graph->outputs) {
        if (port.value->facts.type == full) give_type(port, *graph, is_narrowed ? half : full);
      }
    }
    number_nodes(*model_.graph);
    return {std::ssize(floored_)};
  }

 private:
  static bool takes_any_type(const Node& node) {
    const bool casts_data = node.op->is("Cast") && !node.inputs[0]->constant;
    return !node.kept && (casts_data || node.op->is("Shape") || node.op->is("Size"));
  }

  ElementType type_of(const Value& value) const { return halves_.contains(&value) ? half : full; }

  void redeclare_as(Port& port, ElementType type) {
    Facts facts = declared_facts(port.source);
    if (facts.type == ElementType::unknown || facts.type == type) return;
    facts.type = type;
    port.source = model_.retain(redeclare(port.source, facts));
  }

  void narrow_outputs(Node& node) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!narrows_output(node, i, catalog_)) continue;
      halves_.insert(node.outputs[i]);
      node.outputs[i]->recorded = {};
    }
    if (!halves_.contains(node.output(0))) return;
    const auto set = [&](Attribute attribute) {
      std::erase_if(node.attributes,
                    [&](const Attribute& each) { return each.name == attribute.name; });
      node.attributes.push_back(std::move(attribute));
    };
    if (node.op->is("Cast")) set(Attribute::of("to", static_cast<int64_t>(half)));
    if (node.op->is("ConstantOfShape")) {
      const Attribute* fill = node.attribute("value");
      set(Attribute::of(
          "value", fill ? saturated(*fill->tensor()) : tensor_of(half, {1}, std::vector{0.0})));
    }
  }

  void narrow_inputs(Graph& graph) {
    for (Port& port : graph.inputs) {
      if (port.value->facts.type != full) continue;
      halves_.insert(port.value);
      port.value->recorded = {};
      if (port.fallback) port.fallback = saturated(*port.fallback);
      redeclare_as(port, half);
    }
  }

  Node& add_cast(Value& value, ElementType type, Graph* scope) {
    Node& cast = *model_.new_node(Operator::get("Cast"), {&value}, scope);
    cast.attributes.push_back(Attribute::of("to", static_cast<int64_t>(type)));
    model_.add_output(cast, value.name);
    model_.link(cast);
    return cast;
  }

  Value& floored(Value& mask) {
    Value*& result = floored_[&mask];
    if (result) return *result;
    Value* floor = model_.new_constant(
        mask.name, tensor_of(full, {}, std::vector{static_cast<double>(mask_floor)}));
    Node& max = *model_.new_node(Operator::get("Max"), {as(mask, full), floor}, mask.scope);
    result = model_.add_output(max, mask.name);
    model_.link(max);
    return *result;
  }

  /// A weight is left to the folder, which keeps it on disk. Only a bound needs more than a Cast.
  Value* half_of_constant(Value& value) {
    const bool is_weight =
        value.constant->size() > 4096 && std::ranges::all_of(value.uses, [](const Use& use) {
          return use.node->op->is("MatMul") || use.node->op->is("Gemm") ||
                 use.node->op->is("Conv") || use.node->op->is("ConvTranspose");
        });
    if (is_weight || (value.constant->size() > 1 << 20 && fits_half(*value.constant)))
      return add_cast(value, half, model_.graph).outputs[0];
    return model_.new_constant(value.name, saturated(*value.constant));
  }

  static bool fits_half(const Tensor& tensor) {
    bool fits = true;
    for (int64_t i = 0, count = tensor.size(); i < count && fits; ++i)
      fits = std::abs(tensor.real_at(i)) <= 65504;
    tensor.data.release();
    return fits;
  }

  Value* as(Value& value, ElementType type) {
    if (type_of(value) == type) return &value;
    Value*& twin = twins_[&value];
    if (!twin)
      twin =
          value.constant ? half_of_constant(value) : add_cast(value, type, value.scope).outputs[0];
    return twin;
  }

  /// The port keeps its name, so that passes to a new value.
  void give_type(Port& port, Graph& graph, ElementType type) {
    redeclare_as(port, type);
    Value& old = *port.value;
    if (type_of(old) == type) return;
    Value*& output = ports_[&old];
    if (!output) {
      output = add_cast(old.constant ? *as(old, type) : old, type, &graph).outputs[0];
      output->generated = old.origin == Value::Origin::input;
      old.generated = !output->generated;
      old.kept = old.misdeclared = false;
    }
    --old.output_count;
    ++output->output_count;
    port.value = output;
  }

  Catalog& catalog_;
  Model& model_;
  const HalfPlan& plan_;
  HashSet<const Node*> narrowed_;
  HashMap<const Value*, Value*> floored_;
  /// They are float16 now, although their facts still say float.
  HashSet<const Value*> halves_;
  /// Each value in the other type.
  HashMap<const Value*, Value*> twins_;
  HashMap<const Value*, Value*> ports_;
};

}  // namespace

HalfConversion convert_to_float16(Catalog& catalog, const HalfPlan& plan, bool with_interface) {
  return Converter(catalog, plan).run(with_interface);
}

}  // namespace rewrite
