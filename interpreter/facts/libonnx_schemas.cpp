// The part of schema.h that reads libonnx's registry and calls its inference functions.
#include "interpreter/codec/libonnx_layout.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/schema.h"

namespace rewrite {
namespace {

constexpr size_t max_shown_bytes = 1 << 16;

/// The registry's lookups write to it, so even they need this.
std::mutex registry_mutex;

/// Made here and before any lookup, as ThreadSanitizer cannot see libonnx's own guard for it.
const auto& opset_ranges() {
  static const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  return ranges;
}

Formal mirror(const onnx::OpSchema::FormalParameter& parameter) {
  Formal formal{.name = parameter.GetName(),
                .type_variable = parameter.GetIsHomogeneous() ? parameter.GetTypeStr() : ""};
  if (parameter.GetOption() == onnx::OpSchema::Optional) formal.arity = Formal::Arity::optional;
  if (parameter.GetOption() == onnx::OpSchema::Variadic) formal.arity = Formal::Arity::variadic;
  constexpr std::string_view prefix = "tensor(";
  for (const std::string* allowed : parameter.GetTypes()) {
    const std::string_view text = *allowed;
    if (!text.starts_with(prefix)) continue;
    if (const auto type =
            element_type_named(text.substr(prefix.size(), text.size() - prefix.size() - 1)))
      formal.types.insert(*type);
  }
  return formal;
}

Schema mirror(const Operator* op, const onnx::OpSchema& native) {
  Schema schema{.op = op,
                .since = native.since_version(),
                .deprecated = native.deprecated(),
                .min_inputs = static_cast<size_t>(native.min_input()),
                .max_inputs = static_cast<size_t>(native.max_input()),
                .min_outputs = static_cast<size_t>(native.min_output()),
                .max_outputs = static_cast<size_t>(native.max_output()),
                .native = &native};
  for (const auto& parameter : native.inputs()) schema.inputs.push_back(mirror(parameter));
  for (const auto& parameter : native.outputs()) schema.outputs.push_back(mirror(parameter));
  for (const auto& [name, attribute] : native.attributes()) {
    schema.attributes.push_back(
        {name, static_cast<AttributeKind>(attribute.type), attribute.required});
    if (attribute.default_value.has_type()) {
      schema.attributes.back().fallback =
          decode_attribute(Bytes::own(attribute.default_value.SerializeAsString()));
    }
  }
  std::ranges::sort(schema.attributes, {}, &AttributeSpec::name);
  return schema;
}

/// Shows one node to an inference function. Symbolic sizes go in and come back as numbered names.
class Context final : public onnx::InferenceContext {
 public:
  explicit Context(const Node& node)
      : node_(node), inputs_(node.inputs.size()), outputs_(node.outputs.size()) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (node.inputs[i]) describe(node.inputs[i]->facts, inputs_[i]);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const Attribute* attribute = node_.attribute(name);
    if (!attribute) return nullptr;
    const auto [found, fresh] = attributes_.try_emplace(name);
    return !fresh || found->second.ParseFromString(encode_attribute(*attribute)) ? &found->second
                                                                                 : nullptr;
  }

  const onnx::TensorProto* getInputData(size_t index) const override {
    const Value* value = node_.input(index);
    if (!value || !value->constant || value->constant->data.view.size() > max_shown_bytes)
      return nullptr;
    const auto [found, fresh] = data_.try_emplace(index);
    if (!fresh) return &found->second;
    wire::Writer out;
    encode_tensor(out, *value->constant, "");
    return found->second.ParseFromString(out.flatten()) ? &found->second : nullptr;
  }

  size_t getNumInputs() const override { return inputs_.size(); }
  size_t getNumOutputs() const override { return outputs_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    return node_.input(index) ? &inputs_[index] : nullptr;
  }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  bool hasOutput(size_t index) override { return node_.output(index) != nullptr; }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override {
    return nullptr;
  }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override {
    return nullptr;
  }

  Facts result(size_t index) const {
    const onnx::TypeProto& type = outputs_[index];
    if (!type.has_tensor_type()) return decode_type(type.SerializeAsString());
    Facts facts{.type = static_cast<ElementType>(type.tensor_type().elem_type())};
    if (!type.tensor_type().has_shape()) return facts;
    Shape& shape = facts.shape.emplace();
    for (const auto& dim : type.tensor_type().shape().dim()) {
      const auto symbol = symbols_.find(dim.dim_param());
      if (dim.has_dim_value() && dim.dim_value() >= 0) {
        shape.emplace_back(dim.dim_value());
      } else {
        shape.push_back(symbol == symbols_.end() ? Dim::unknown() : symbol->second);
      }
    }
    return facts;
  }

 private:
  void describe(const Facts& facts, onnx::TypeProto& type) {
    if (facts.container && type.ParseFromString(*facts.container)) return;
    type.mutable_tensor_type()->set_elem_type(static_cast<int32_t>(facts.type));
    if (!facts.shape) return;
    onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
    for (const Dim& dim : *facts.shape) {
      if (dim.is_constant()) {
        shape.add_dim()->set_dim_value(dim.value());
        continue;
      }
      auto symbol =
          std::ranges::find_if(symbols_, [&](const auto& entry) { return entry.second == dim; });
      if (symbol == symbols_.end())
        symbol = symbols_.emplace("d" + std::to_string(symbols_.size()), dim).first;
      shape.add_dim()->set_dim_param(symbol->first);
    }
  }

  const Node& node_;
  std::vector<onnx::TypeProto> inputs_;
  std::vector<onnx::TypeProto> outputs_;
  std::map<std::string, Dim> symbols_;
  mutable std::map<std::string, onnx::AttributeProto> attributes_;
  mutable std::map<size_t, onnx::TensorProto> data_;
};

/// A body that is built for one call lists the outputs that the call lacks, and does not make them.
void fill_unmade_outputs(onnx::FunctionProto& function) {
  std::set<std::string> made;
  for (const onnx::NodeProto& node : function.node())
    made.insert(node.output().begin(), node.output().end());
  for (const std::string& output : function.output()) {
    if (made.contains(output) || function.input().empty()) continue;
    onnx::NodeProto& filler = *function.add_node();
    filler.set_op_type("Identity");
    filler.add_input(function.input(0));
    filler.add_output(output);
  }
}

}  // namespace

void load_onnx_schemas() { schema_history(Operator::get("Identity")); }

std::span<const Schema> schema_history(const Operator* op) {
  static std::map<const Operator*, std::vector<Schema>> histories;
  opset_ranges();
  const std::scoped_lock lock(registry_mutex);
  const auto [found, fresh] = histories.try_emplace(op);
  if (fresh) {
    for (const auto* native = onnx::OpSchemaRegistry::Schema(op->name, op->domain); native;
         native =
             onnx::OpSchemaRegistry::Schema(op->name, native->since_version() - 1, op->domain)) {
      found->second.push_back(mirror(op, *native));
    }
    std::ranges::reverse(found->second);
  }
  return found->second;
}

int64_t newest_opset(std::string_view domain) {
  const auto& ranges = opset_ranges();
  const auto found = ranges.find(std::string(domain));
  return found == ranges.end() ? 0 : found->second.second;
}

std::vector<const Operator*> onnx_operators() {
  static const std::vector<const Operator*> operators = [] {
    const std::scoped_lock lock(registry_mutex);
    std::vector<const Operator*> all;
    for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
      all.push_back(Operator::get(schema.Name(), schema.domain()));
    std::ranges::sort(all, {}, &Operator::full_name);
    return all;
  }();
  return operators;
}

std::string onnx_function_body(const Node& node, const Schema& schema, int64_t opset) {
  // libonnx would need the subgraphs as protobuf, and reads them unchecked.
  if (!node.bodies().empty()) return "";
  const auto& native = *static_cast<const onnx::OpSchema*>(schema.native);
  const int version = static_cast<int>(opset);
  onnx::NodeProto call;
  std::vector<onnx::TypeProto> types;
  const Context context(node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    call.add_input(node.inputs[i] ? "input" : "");
    types.push_back(node.inputs[i] ? *context.getInputType(i) : onnx::TypeProto());
  }
  for (const Value* output : node.outputs) call.add_output(output ? "output" : "");
  for (const Attribute& attribute : node.attributes) {
    if (const auto* proto = context.getAttribute(attribute.name)) *call.add_attribute() = *proto;
  }
  try {
    onnx::FunctionProto built;
    const onnx::FunctionProto* body = native.HasFunction() ? native.GetFunction(version) : nullptr;
    // Such a body is made for the types of the inputs.
    const bool has_types = std::ranges::all_of(node.inputs, [](const Value* input) {
      return !input || input->facts.container || input->facts.type != ElementType::unknown;
    });
    if (!body && has_types && native.HasContextDependentFunction() &&
        native.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), built,
                                             version)) {
      fill_unmade_outputs(built);
      body = &built;
    }
    return body ? body->SerializeAsString() : "";
  } catch (const std::exception&) {
    return "";
  }
}

std::string run_onnx_inference(const Node& node, const Schema& schema,
                               std::vector<Facts>& outputs) {
  try {
    Context context(node);
    static_cast<const onnx::OpSchema*>(schema.native)->GetTypeAndShapeInferenceFunction()(context);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = context.result(i);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace rewrite
