#include "interpreter/graph/expansion.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

class Expander {
 public:
  Expander(Model& model, const Node& call, const Function& function)
      : model_(model), call_(call), function_(function) {}

  Patch expand() {
    const Graph& body = *function_.body;
    for (size_t i = 0; i < body.inputs.size(); ++i) copies_[body.inputs[i].value] = call_.input(i);
    if (body.owner) keep_captures(body);
    Patch patch{.nodes = copy_nodes(body, call_.scope)};
    for (const Port& port : body.outputs) patch.results.push_back(copy_of(port.value));
    return patch;
  }

 private:
  /// What a graph reads from outside stands for itself.
  void keep_captures(const Graph& graph) {
    for_each_node(graph, [&](const Node& node) {
      for (Value* value : node.inputs) {
        if (value && (value->constant ? &graph == function_.body : !graph.encloses(value->scope)))
          copies_[value] = value;
      }
    });
  }

  Value* copy_of(const Value* value) {
    if (!value) return nullptr;
    const auto [found, fresh] = copies_.try_emplace(value);
    if (fresh && value->constant) found->second = model_.new_constant(value->name, value->constant);
    return found->second;
  }

  std::vector<Node*> copy_nodes(const Graph& graph, Graph* scope) {
    std::vector<Node*> nodes;
    for (const Node* original : sorted_nodes(graph)) {
      Node* node = model_.new_node(original->op, {}, scope);
      node->name = original->name;
      node->source = original->source;
      node->order = call_.order;
      for (const Value* input : original->inputs) node->inputs.push_back(copy_of(input));
      for (const Attribute& attribute : original->attributes) copy_attribute(attribute, *node);
      for (const Value* output : original->outputs) {
        if (output) {
          copies_[output] = model_.add_output(*node, output->name);
        } else {
          node->outputs.push_back(nullptr);
        }
      }
      if (TensorPtr tensor = constant_of(*node)) {
        set_constant(*node->outputs[0], std::move(tensor));
      } else {
        nodes.push_back(node);
      }
    }
    return nodes;
  }

  const Attribute* given(std::string_view name) const {
    if (const Attribute* found = call_.attribute(name)) return found;
    const auto fallback = std::ranges::find(function_.attribute_defaults, name, &Attribute::name);
    return fallback == function_.attribute_defaults.end() ? nullptr : &*fallback;
  }

  void copy_attribute(const Attribute& attribute, Node& node) {
    // A graph that the caller gave cannot refer to the attributes of this call.
    const auto* reference = in_given_graph_ ? nullptr : attribute.get<Attribute::Reference>();
    const Attribute* actual = reference ? given(reference->name) : &attribute;
    if (!actual) return;
    Attribute copy = *actual;
    copy.name = attribute.name;
    if (auto* graphs = std::get_if<std::vector<Graph*>>(&copy.payload)) {
      for (Graph*& graph : *graphs) graph = copy_graph(*graph, node, reference != nullptr);
    }
    node.attributes.push_back(std::move(copy));
  }

  Graph* copy_graph(const Graph& original, Node& owner, bool from_caller) {
    if (from_caller) keep_captures(original);
    Graph* graph = model_.new_graph();
    *graph = {.owner = &owner,
              .inputs = original.inputs,
              .outputs = original.outputs,
              .sparse_initializers = original.sparse_initializers,
              .source = original.source};
    for (auto* ports : {&graph->inputs, &graph->sparse_initializers}) {
      for (Port& port : *ports) {
        Value* value = model_.new_value(port.value->name, graph);
        value->origin = port.value->origin;
        copies_[port.value] = value;
        port.value = value;
      }
    }
    const bool was_in_given_graph = std::exchange(in_given_graph_, in_given_graph_ || from_caller);
    for (Node* node : copy_nodes(original, graph)) model_.link(*node);
    in_given_graph_ = was_in_given_graph;
    for (Port& port : graph->outputs) {
      port.value = copy_of(port.value);
      // One graph may be copied twice, and a constant can be the output of only one.
      if (port.value->constant)
        port.value = model_.new_constant(port.value->name, port.value->constant);
      port.value->scope = graph;
      ++port.value->output_count;
    }
    return graph;
  }

  Model& model_;
  const Node& call_;
  const Function& function_;
  std::unordered_map<const Value*, Value*> copies_;
  bool in_given_graph_ = false;
};

}  // namespace

Patch expand_call(Model& model, const Node& call, const Function& function) {
  return Expander(model, call, function).expand();
}

Patch expand_body(Model& model, const Node& owner, Graph& body, std::vector<Value*> inputs) {
  return expand_call(model,
                     {.inputs = std::move(inputs), .scope = owner.scope, .order = owner.order},
                     {.body = &body});
}

void splice(Model& model, Node& node, const Patch& patch) {
  model.unlink(node);
  for (Node* added : patch.nodes) model.link(*added);
  for (size_t i = 0; i < node.outputs.size() && i < patch.results.size(); ++i) {
    Value* output = node.outputs[i];
    Value* result = patch.results[i];
    if (!output || !result) continue;
    if (result->generated && result->producer &&
        std::ranges::count(patch.nodes, result->producer) > 0 &&
        std::ranges::count(patch.results, result) == 1) {
      std::ranges::replace(result->producer->outputs, result, output);
      output->producer = result->producer;
      Model::move_uses(*result, *output);
    } else {
      Node* copy = model.new_node(Operator::get("Identity"), {result}, node.scope);
      copy->order = node.order;
      copy->outputs = {output};
      output->producer = copy;
      model.link(*copy);
    }
  }
}

bool fits_constant_node(ElementType type, int64_t opset) {
  return opset >= 9 || (opset > 0 && is_real(type));
}

TensorPtr constant_of(const Node& node) {
  if (!node.op->is("Constant") || node.attributes.size() != 1 || node.outputs.size() != 1 ||
      !node.outputs[0]) {
    return nullptr;
  }
  const Attribute& attribute = node.attributes[0];
  if (!attribute.name.starts_with("value")) return nullptr;
  if (const auto* number = attribute.get<int64_t>())
    return tensor_of(ElementType::int64, {}, std::vector{*number});
  if (const auto* number = attribute.get<float>())
    return tensor_of(ElementType::float32, {}, std::vector<double>{*number});
  if (const auto* numbers = attribute.get<std::vector<int64_t>>()) {
    return tensor_of(ElementType::int64, {std::ssize(*numbers)}, *numbers);
  }
  if (const auto* numbers = attribute.get<std::vector<float>>()) {
    return tensor_of(ElementType::float32, {std::ssize(*numbers)},
                     std::vector<double>(numbers->begin(), numbers->end()));
  }
  return attribute.tensor();
}

}  // namespace rewrite
