#include "interpreter/codec/decode.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/fields.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/expansion.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

/// The names that one graph defines, and the reads in it that still wait for a definition.
struct Scope {
  struct Waiting {
    Node* node;
    size_t index;
    std::string_view name;
  };

  Graph* graph;
  Scope* outer;
  int depth = outer ? outer->depth + 1 : 0;
  HashMap<std::string_view, Value*> values;
  std::vector<Waiting> waiting;
  std::vector<std::string_view> device_configurations;

  Value* local(std::string_view name) const {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : found->second;
  }
  Value* visible(std::string_view name) const {
    Value* value = local(name);
    return value || !outer ? value : outer->visible(name);
  }
};

template <class Element>
std::vector<Element>& list_in(Attribute& attribute) {
  if (!attribute.get<std::vector<Element>>()) attribute.payload = std::vector<Element>{};
  return std::get<std::vector<Element>>(attribute.payload);
}

/// Brings kind and payload into line: old files leave out the first, and empty lists the second.
void settle_kind(Attribute& attribute, AttributeKind implied) {
  using enum AttributeKind;
  if (attribute.kind == unknown) attribute.kind = implied;
  if (attribute.get<Attribute::Reference>() || attribute.kind == implied) return;
  if (implied != unknown)
    throw InputError(fmt::format("attribute \"{}\" holds a value of another type than it declares",
                                 attribute.name));
  if (attribute.kind == integer) attribute.payload = int64_t{0};
  if (attribute.kind == real) attribute.payload = 0.0F;
  if (attribute.kind == string) attribute.payload = std::string();
  if (attribute.kind == integers) list_in<int64_t>(attribute);
  if (attribute.kind == reals) list_in<float>(attribute);
  if (attribute.kind == strings) list_in<std::string>(attribute);
}

void read_opset(std::string_view message, Opsets& opsets) {
  int64_t& version =
      opsets[std::string(canonical_domain(wire::find_bytes(message, fields::opset::domain)))];
  for (wire::Reader field(message); field.next();) {
    if (field.number == fields::opset::version) version = field.integer();
  }
}

class Decoder {
 public:
  Decoder(Model& model, const Bytes& bytes, TensorSource& source)
      : model_(model), bytes_(bytes), source_(source) {
    model.retain(bytes);
  }

  void read_model() {
    namespace f = fields::model;
    model_.source = bytes_.view;
    std::string_view graph;
    for (wire::Reader field(bytes_.view); field.next();) {
      switch (field.number) {
        case f::ir_version: model_.ir_version = field.integer(); break;
        case f::opset_import: read_opset(field.bytes(), model_.opsets); break;
        case f::training_info: frozen_ = true; break;
        case f::functions: model_.functions.push_back(read_function(field.bytes())); break;
        case f::graph:
          if (graph.data()) throw InputError("it holds two graphs, as if two files were joined");
          graph = field.bytes();
          break;
        default: break;
      }
    }
    if (!graph.data() || model_.ir_version <= 0)
      throw InputError("not an ONNX model: it has no graph or no IR version");
    if (model_.opsets.empty() && model_.ir_version >= 3)
      throw InputError("it imports no opset; the file may be truncated");
    read_graph(graph, *model_.graph, nullptr);
    number_nodes(*model_.graph);
  }

  Function read_function(std::string_view message) {
    namespace f = fields::function;
    Function function{.op = Operator::get(wire::find_bytes(message, f::name),
                                          wire::find_bytes(message, f::domain)),
                      .overload = wire::find_bytes(message, f::overload),
                      .body = model_.new_graph(),
                      .source = message};
    Scope scope{function.body, nullptr};
    in_function_ = true;
    for (wire::Reader field(message); field.next();) {
      if (field.number == f::input) add_input(field.bytes(), {}, scope);
      if (field.number == f::attribute) function.attribute_names.push_back(field.bytes());
      if (field.number == f::opset_import) read_opset(field.bytes(), function.opsets);
      if (field.number == f::attribute_proto)
        function.attribute_defaults.push_back(read_attribute(field.bytes(), nullptr, nullptr));
    }
    for (wire::Reader field(message); field.next();) {
      if (field.number == f::node) read_node(field.bytes(), scope);
    }
    resolve_waiting(scope);
    for (wire::Reader field(message); field.next();) {
      if (field.number == f::output) add_output(field.bytes(), {}, scope);
    }
    in_function_ = false;
    number_nodes(*function.body);
    return function;
  }

  Attribute read_attribute(std::string_view message, Node* owner, Scope* scope) {
    namespace f = fields::attribute;
    using enum AttributeKind;
    Attribute attribute{.source = message};
    AttributeKind implied = unknown;
    const auto holds = [&](AttributeKind kind) -> Attribute& {
      implied = kind;
      return attribute;
    };
    for (wire::Reader field(message); field.next();) {
      switch (field.number) {
        case f::name: attribute.name = field.bytes(); break;
        case f::type: attribute.kind = static_cast<AttributeKind>(field.integer()); break;
        case f::f: holds(real).payload = field.real(); break;
        case f::i: holds(integer).payload = field.integer(); break;
        case f::s: holds(string).payload = std::string(field.bytes()); break;
        case f::t: holds(tensor).payload = std::vector{read_tensor(field.bytes())}; break;
        case f::floats: field.append_to(list_in<float>(holds(reals))); break;
        case f::ints: field.append_to(list_in<int64_t>(holds(integers))); break;
        case f::strings: list_in<std::string>(holds(strings)).emplace_back(field.bytes()); break;
        case f::tensors:
          list_in<TensorPtr>(holds(tensors)).push_back(read_tensor(field.bytes()));
          break;
        case f::sparse_tensor:
        case f::sparse_tensors: require_inline(field.bytes()); break;
        case f::ref_attr_name:
          if (!field.bytes().empty()) attribute.payload = Attribute::Reference{field.bytes()};
          break;
        case f::g:
        case f::graphs: {
          Graph* body = model_.new_graph();
          body->owner = owner;
          read_graph(field.bytes(), *body, scope);
          list_in<Graph*>(holds(field.number == f::g ? graph : graphs)).push_back(body);
          break;
        }
        default: break;
      }
    }
    settle_kind(attribute, implied);
    return attribute;
  }

 private:
  TensorPtr read_tensor(std::string_view message) {
    TensorPtr tensor = decode_tensor({message, bytes_.owner}, source_);
    tensor->source.release();
    return tensor;
  }

  /// Sparse tensors pass through as bytes, so a reference to a file would be left dangling.
  static void require_inline(std::string_view sparse) {
    for (const uint32_t part : {fields::sparse_tensor::values, fields::sparse_tensor::indices}) {
      if (wire::find_bytes(wire::find_bytes(sparse, part), fields::tensor::external_data).data()) {
        throw InputError("a sparse tensor has external data, which is not supported");
      }
    }
  }

  Value* define(std::string_view name, Scope& scope) {
    Value*& value = scope.values[name];
    if (value) throw InputError(fmt::format("the value \"{}\" is defined twice", name));
    value = model_.new_value(name, scope.graph);
    value->kept = frozen_;
    return value;
  }

  /// Refuses a damaged declaration while its place is known.
  std::string_view read_declaration(std::string_view declaration) {
    std::optional<std::string> opened = with_negative_sizes_open(declaration);
    return opened ? model_.retain(std::move(*opened)) : declaration;
  }

  void add_input(std::string_view name, std::string_view declaration, Scope& scope) {
    Value* value = define(name, scope);
    value->origin = Value::Origin::input;
    scope.graph->inputs.push_back({value, read_declaration(declaration)});
  }

  void add_output(std::string_view name, std::string_view declaration, Scope& scope) {
    Value* value = scope.local(name);
    if (!value) {
      Value* outer = scope.visible(name);
      if (!outer) throw InputError(fmt::format("nothing defines the output \"{}\"", name));
      Node* copy = model_.new_node(Operator::get("Identity"), {outer}, scope.graph);
      value = model_.add_output(*copy, name);
      model_.link(*copy);
    }
    ++value->output_count;
    declaration = read_declaration(declaration);
    if (value->recorded.empty()) value->recorded = declaration;
    scope.graph->outputs.push_back({value, declaration});
  }

  void add_initializer(std::string_view message, Scope& scope,
                       HashMap<const Value*, size_t>& ports) {
    const std::string_view name = wire::find_bytes(message, fields::tensor::name);
    TensorPtr tensor = read_tensor(message);
    Value* value = scope.local(name);
    const auto port = ports.find(value);
    if (port == ports.end()) {
      value = define(name, scope);
    } else {
      scope.graph->inputs[port->second].fallback = tensor;
      // Before IR version 4 every initializer had to be listed as an input.
      if (model_.ir_version >= 4 || scope.outer || frozen_) return;
    }
    value->origin = Value::Origin::initializer;
    if (frozen_) {
      value->origin = Value::Origin::input;
      scope.graph->trained.push_back({value, {}, tensor});
      return;
    }
    set_constant(*value, std::move(tensor));
    scope.graph->unread_constants.push_back(value);
  }

  void add_sparse_initializer(std::string_view message, Scope& scope) {
    require_inline(message);
    const std::string_view name = wire::find_bytes(
        wire::find_bytes(message, fields::sparse_tensor::values), fields::tensor::name);
    Value* value = scope.local(name);
    if (!value) {
      value = define(name, scope);
      value->origin = Value::Origin::sparse_initializer;
    }
    value->kept = true;
    scope.graph->sparse_initializers.push_back({value, message});
  }

  static void keep_value(std::string_view name, const Scope& scope) {
    if (Value* value = scope.visible(name)) {
      value->kept = true;
      if (value->producer) value->producer->kept = true;
    }
  }

  /// Annotations name tensors, which must then stay.
  static void keep_annotated(std::string_view annotation, const Scope& scope) {
    for (wire::Reader field(annotation); field.next();) {
      if (field.number == fields::annotation::tensor_name) keep_value(field.bytes(), scope);
      if (field.number == fields::annotation::parameters)
        keep_value(wire::find_bytes(field.bytes(), fields::entry::value), scope);
    }
  }

  /// So do the specifications of how a node's tensors are spread over devices.
  static void keep_sharded(std::string_view configuration, const Scope& scope) {
    for (wire::Reader field(configuration); field.next();) {
      if (field.number == fields::device_configuration::sharding_spec)
        keep_value(wire::find_bytes(field.bytes(), fields::sharding_spec::tensor_name), scope);
    }
  }

  const Operator* operator_named(std::string_view name, std::string_view domain) {
    const Operator*& op = operators_[{name, domain}];
    if (!op) op = Operator::get(name, domain);
    return op;
  }

  void read_node(std::string_view message, Scope& scope) {
    namespace f = fields::node;
    Node& node = *model_.new_node(nullptr, {}, scope.graph);
    node.source = message;
    node.kept = frozen_;
    std::string_view op_type;
    std::string_view domain;
    const size_t first_output = output_names_.size();
    for (wire::Reader field(message); field.next();) {
      switch (field.number) {
        case f::name: node.name = field.bytes(); break;
        case f::op_type: op_type = field.bytes(); break;
        case f::domain: domain = field.bytes(); break;
        case f::output: output_names_.push_back(field.bytes()); break;
        case f::attribute:
          node.attributes.push_back(read_attribute(field.bytes(), &node, &scope));
          break;
        case f::device_configurations:
          node.kept = true;
          scope.device_configurations.push_back(field.bytes());
          break;
        case f::input: {
          const std::string_view name = field.bytes();
          node.inputs.push_back(name.empty() ? nullptr : scope.visible(name));
          if (!name.empty() && !node.inputs.back())
            scope.waiting.push_back({&node, node.inputs.size() - 1, name});
          break;
        }
        default: break;
      }
    }
    node.op = operator_named(op_type, domain);
    for (const std::string_view name : std::span(output_names_).subspan(first_output)) {
      node.outputs.push_back(name.empty() ? nullptr : define(name, scope));
      if (name.empty()) continue;
      node.outputs.back()->producer = &node;
      node.outputs.back()->position = static_cast<uint32_t>(node.outputs.size() - 1);
    }
    output_names_.resize(first_output);
    if (op_type.empty())
      throw InputError(fmt::format("the node{} has no operator", node.describe()));
    if (TensorPtr tensor = in_function_ || node.kept ? nullptr : constant_of(node)) {
      set_constant(*node.outputs[0], std::move(tensor));
      scope.graph->unread_constants.push_back(node.outputs[0]);
      scope.graph->constant_nodes.push_back(&node);
    } else {
      model_.link(node);
    }
  }

  static void resolve_waiting(Scope& scope) {
    for (const Scope::Waiting& read : scope.waiting) {
      if (Value* value = scope.local(read.name)) {
        Model::set_input(*read.node, read.index, value);
      } else if (scope.outer) {
        scope.outer->waiting.push_back(read);
      } else {
        throw InputError(fmt::format("{} reads \"{}\", which nothing defines",
                                     read.node->describe(), read.name));
      }
    }
  }

  void read_graph(std::string_view message, Graph& graph, Scope* outer) {
    namespace f = fields::graph;
    Scope scope{&graph, outer};
    if (scope.depth > max_graph_nesting || ++open_graphs_ > max_graph_nesting + 1) {
      throw InputError(
          fmt::format("subgraphs are nested deeper than the limit of {}", max_graph_nesting));
    }
    graph.source = message;
    std::array<std::vector<std::string_view>, f::sparse_initializer + 1> parts;
    for (wire::Reader field(message); field.next();) {
      if (field.number < parts.size() && field.encoding == wire::Encoding::delimited)
        parts[field.number].push_back(field.payload);
      Bytes{field.whole, bytes_.owner}.release();
    }
    const auto name_in = [](std::string_view info) {
      return wire::find_bytes(info, fields::value_info::name);
    };
    scope.values.reserve(parts[f::node].size() + parts[f::initializer].size() +
                         parts[f::input].size());
    HashMap<const Value*, size_t> ports;
    for (const std::string_view input : parts[f::input]) {
      add_input(name_in(input), input, scope);
      ports[graph.inputs.back().value] = graph.inputs.size() - 1;
    }
    for (const std::string_view tensor : parts[f::initializer])
      add_initializer(tensor, scope, ports);
    for (const std::string_view tensor : parts[f::sparse_initializer])
      add_sparse_initializer(tensor, scope);
    for (const std::string_view node : parts[f::node]) read_node(node, scope);
    resolve_waiting(scope);
    for (const std::string_view info : parts[f::value_info]) {
      const std::string_view declaration = read_declaration(info);
      if (Value* value = scope.local(name_in(info))) value->recorded = declaration;
    }
    for (const std::string_view output : parts[f::output])
      add_output(name_in(output), output, scope);
    for (const std::string_view annotation : parts[f::quantization_annotation])
      keep_annotated(annotation, scope);
    for (const std::string_view configuration : scope.device_configurations)
      keep_sharded(configuration, scope);
    std::erase_if(graph.inputs, [](const Port& port) {
      if (port.value->constant) port.value->recorded = port.source;
      return port.value->constant != nullptr;
    });
    std::erase_if(graph.unread_constants,
                  [](const Value* value) { return value->is_read() && !value->kept; });
    --open_graphs_;
  }

  Model& model_;
  Bytes bytes_;
  TensorSource& source_;
  HashMap<std::pair<std::string_view, std::string_view>, const Operator*> operators_;
  std::vector<std::string_view> output_names_;
  int open_graphs_ = 0;
  bool in_function_ = false;
  /// A training graph may read any value and change any initializer, so all of them stay.
  bool frozen_ = false;
};

}  // namespace

Model decode_model(const Bytes& bytes, TensorSource& source) {
  Model model;
  try {
    Decoder(model, bytes, source).read_model();
  } catch (const wire::Malformed& error) {
    throw InputError(fmt::format("truncated, damaged or not an ONNX model: at byte {}, {}",
                                 error.position - bytes.view.data(), error.what()));
  }
  return model;
}

Model decode_model(std::string bytes) {
  TensorSource nothing;
  return decode_model(Bytes::own(std::move(bytes)), nothing);
}

Function decode_function(Model& model, const Bytes& bytes) {
  TensorSource nothing;
  return Decoder(model, bytes, nothing).read_function(bytes.view);
}

Attribute decode_attribute(const Bytes& bytes) {
  Model scratch;
  TensorSource nothing;
  Attribute attribute =
      Decoder(scratch, bytes, nothing).read_attribute(bytes.view, nullptr, nullptr);
  attribute.source = {};
  return attribute;
}

}  // namespace rewrite
