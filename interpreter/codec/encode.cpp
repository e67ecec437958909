#include "interpreter/codec/encode.h"

#include <algorithm>

#include "interpreter/codec/fields.h"
#include "interpreter/codec/layout.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/expansion.h"

namespace rewrite {
namespace {

/// Whether the model's own note of a value's type can be kept. Where nothing was inferred, as
/// after a custom operator, runtimes depend on it.
bool record_holds(const Value& value) {
  const Facts recorded = declared_facts(value.recorded);
  const Facts& known = value.facts;
  if (known.type != ElementType::unknown && known.type != recorded.type) return false;
  if (!recorded.shape || !known.shape) return true;
  return std::ranges::equal(*recorded.shape, *known.shape, [](const Dim& noted, const Dim& proved) {
    return !noted.is_constant() || noted == proved;
  });
}

class Encoder {
 public:
  Encoder(wire::Writer& out, const Model* model, const Layout* layout, const TensorPlacer& place)
      : out_(out), model_(model), layout_(layout), place_(place) {}

  void graph(const Graph& graph) {
    namespace f = fields::graph;
    const Layout::Part& part = layout_->part(graph);
    for (const Value* value : part.constants) {
      if (needs_node(*value, graph)) out_.message(f::node, [&] { constant_node(*value); });
    }
    for (const Node* each : part.nodes) out_.message(f::node, [&] { node(*each); });
    const std::string_view name = wire::find_bytes(graph.source, f::name);
    out_.bytes(f::name, name.empty() ? "graph" : name);
    for (const auto* ports : {&graph.inputs, &graph.trained}) {
      for (const Port& port : *ports) {
        if (port.fallback) initializer(*port.value, *port.fallback);
      }
    }
    for (const Value* value : part.constants) {
      if (!needs_node(*value, graph)) initializer(*value, *value->constant);
    }
    out_.copy(graph.source, {}, f::doc_string, f::doc_string);
    for (const Port& port : graph.inputs) declaration(f::input, *port.value, port.source);
    for (const Value* value : part.constants) {
      if (model_->ir_version < 4 && !needs_node(*value, graph))
        declaration(f::input, *value, declaration_of(value->facts));
    }
    for (const Port& port : graph.outputs) declaration(f::output, *port.value, port.source);
    // Before IR version 4 the constants have just been declared, as inputs.
    if (model_->ir_version >= 4) value_infos(part.constants);
    for (const Node* each : part.nodes) value_infos(each->outputs);
    for (const Port& port : graph.sparse_initializers)
      out_.bytes(f::sparse_initializer, port.source);
    out_.copy(graph.source, {f::sparse_initializer}, f::quantization_annotation);
  }

  void function(const Function& function) {
    namespace f = fields::function;
    out_.bytes(f::name, function.op->name);
    for (const Port& port : function.body->inputs) out_.bytes(f::input, layout_->name(port.value));
    for (const Port& port : function.body->outputs)
      out_.bytes(f::output, layout_->name(port.value));
    out_.copy(function.source, {}, f::attribute, f::attribute);
    for (const Value* value : layout_->part(*function.body).constants)
      out_.message(f::node, [&] { constant_node(*value); });
    for (const Node* each : layout_->part(*function.body).nodes)
      out_.message(f::node, [&] { node(*each); });
    out_.copy(function.source, {}, f::node + 1, f::opset_import - 1);
    opsets(f::opset_import, function.opsets);
    out_.bytes(f::domain, function.op->domain);
    out_.copy(function.source, {}, f::attribute_proto);
  }

  void opsets(uint32_t number, const Opsets& opsets) {
    for (const auto& entry : opsets) {
      out_.message(number, [&] {
        out_.bytes(fields::opset::domain, entry.first);
        out_.integer(fields::opset::version, entry.second);
      });
    }
  }

  void attribute(const Attribute& attribute) {
    namespace f = fields::attribute;
    out_.bytes(f::name, attribute.name);
    if (const auto* number = attribute.get<float>()) out_.real(f::f, *number);
    if (const auto* number = attribute.get<int64_t>()) out_.integer(f::i, *number);
    if (const auto* text = attribute.get<std::string>()) out_.bytes(f::s, *text);
    each<float>(attribute, [&](float number) { out_.real(f::floats, number); });
    each<int64_t>(attribute, [&](int64_t number) { out_.integer(f::ints, number); });
    each<std::string>(attribute, [&](const std::string& text) { out_.bytes(f::strings, text); });
    each<TensorPtr>(attribute, [&](const TensorPtr& tensor) {
      out_.message(attribute.kind == AttributeKind::tensor ? f::t : f::tensors, [&] {
        encode_tensor(out_, *tensor, wire::find_bytes(tensor->source.view, fields::tensor::name),
                      place_);
      });
    });
    each<Graph*>(attribute, [&](const Graph* body) {
      out_.message(attribute.kind == AttributeKind::graph ? f::g : f::graphs,
                   [&] { graph(*body); });
    });
    out_.copy(attribute.source, {}, f::graphs + 1, f::type - 1);
    if (attribute.kind != AttributeKind::unknown)
      out_.integer(f::type, static_cast<int32_t>(attribute.kind));
    if (const auto* reference = attribute.get<Attribute::Reference>())
      out_.bytes(f::ref_attr_name, reference->name);
    out_.copy(attribute.source, {}, f::ref_attr_name + 1);
  }

 private:
  template <class Element, class Write>
  static void each(const Attribute& attribute, const Write& write) {
    if (const auto* list = attribute.get<std::vector<Element>>())
      std::ranges::for_each(*list, write);
  }

  /// Whether a constant is written as a Constant node and not as an initializer.
  bool needs_node(const Value& value, const Graph& home) const {
    const bool was_initializer = value.origin == Value::Origin::initializer;
    if (value.output_count > 0 && (home.owner || !was_initializer)) {
      return home.owner || fits_constant_node(value.facts.type, model_->opset());
    }
    return model_->ir_version < 4 && !was_initializer &&
           fits_constant_node(value.facts.type, model_->opset());
  }

  void constant_node(const Value& value) {
    out_.bytes(fields::node::output, layout_->name(&value));
    out_.bytes(fields::node::op_type, "Constant");
    out_.message(fields::node::attribute,
                 [&] { attribute(Attribute::of("value", value.constant)); });
  }

  void initializer(const Value& value, const Tensor& tensor) {
    out_.message(fields::graph::initializer,
                 [&] { encode_tensor(out_, tensor, layout_->name(&value), place_); });
  }

  void declaration(uint32_t number, const Value& value, std::string_view source) {
    out_.message(number, [&] {
      out_.bytes(fields::value_info::name, layout_->name(&value));
      out_.copy(source, {fields::value_info::name});
    });
  }

  void value_infos(const std::vector<Value*>& values) {
    for (const Value* value : values) {
      if (value && value->output_count == 0 && !value->recorded.empty() && record_holds(*value))
        declaration(fields::graph::value_info, *value, value->recorded);
    }
  }

  void node(const Node& node) {
    namespace f = fields::node;
    for (const Value* input : node.inputs) out_.bytes(f::input, layout_->name(input));
    for (const Value* output : node.outputs) out_.bytes(f::output, layout_->name(output));
    if (!node.name.empty()) out_.bytes(f::name, layout_->name(node));
    out_.bytes(f::op_type, node.op->name);
    for (const Attribute& each : node.attributes)
      out_.message(f::attribute, [&] { attribute(each); });
    if (!node.op->domain.empty()) out_.bytes(f::domain, node.op->domain);
    out_.copy(node.source, {f::domain}, f::doc_string);
    out_.copy(node.heritage, {f::domain, f::overload}, f::doc_string, f::metadata_props);
  }

  wire::Writer& out_;
  const Model* model_;
  const Layout* layout_;
  const TensorPlacer& place_;
};

}  // namespace

wire::Writer encode_model(const Model& model, const EncodeOptions& options) {
  namespace f = fields::model;
  wire::Writer out;
  out.integer(f::ir_version, model.ir_version);
  out.copy(model.source, {}, f::ir_version + 1, f::graph - 1);
  const Layout layout(model, *model.graph);
  Encoder encoder(out, &model, &layout, options.place);
  out.message(f::graph, [&] { encoder.graph(*model.graph); });
  encoder.opsets(f::opset_import, model.opsets);
  out.copy(model.source, {}, f::opset_import + 1, f::functions - 1);
  for (const Function& function : model.functions) {
    if (function.from_pack && !options.pack_functions) continue;
    const Layout body(model, *function.body);
    out.message(f::functions,
                [&] { Encoder(out, &model, &body, options.place).function(function); });
  }
  out.copy(model.source, {}, f::functions + 1);
  return out;
}

std::string encode_attribute(const Attribute& attribute) {
  wire::Writer out;
  Encoder(out, nullptr, nullptr, {}).attribute(attribute);
  return out.flatten();
}

}  // namespace rewrite
