#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/folder.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/expansion.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/opset_changes.h"
#include "src/passes/preparation.h"

// libonnx's converter loads every weight and drops functions and metadata, so it is shown only
// the nodes that change, side by side in a model of their own.
namespace rewrite {
namespace {

constexpr size_t max_shown_bytes = 1024;

/// Runs a step of converting this node, and names the node in its error.
template <class Step>
void at_node(const Node& node, const Step& step) {
  try {
    step();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", node.describe(), error.what()));
  }
}

/// Whether the two versions differ in nothing but the types that they admit.
bool means_the_same(const Node& node, const Schema& from, const Schema& to) {
  if (to.deprecated || !find_misfit(node, to).empty()) return false;
  // Cast has gained attributes only for types that it did not have before.
  if (&from == &to || (has_trait(node.op, Trait::casts) && from.since >= 6)) return true;
  return from.inputs.size() == to.inputs.size() &&
         std::ranges::equal(
             from.attributes, to.attributes, [](const AttributeSpec& a, const AttributeSpec& b) {
               return a.name == b.name && a.fallback.has_value() == b.fallback.has_value() &&
                      (!a.fallback || !b.fallback || a.fallback->same_value(*b.fallback));
             });
}

std::string side_by_side(const Model& source, const std::vector<Node*>& nodes) {
  Model model;
  model.ir_version = std::max<int64_t>(4, source.ir_version);
  model.opsets[""] = source.opset();
  const auto port = [&](Value* value, const Facts& facts) {
    return Port{value, model.retain(declaration_of(facts))};
  };
  for (const Node* original : nodes) {
    Node& node = *model.new_node(original->op, {}, model.graph);
    node.attributes = original->attributes;
    for (const Value* input : original->inputs) {
      const bool is_shown =
          input && input->constant && input->constant->data.view.size() <= max_shown_bytes;
      const std::string_view name = model.retain(fmt::format("{}_{}", node.id, node.inputs.size()));
      Value* value = input ? model.new_value(name, model.graph) : nullptr;
      if (is_shown) set_constant(*value, input->constant);
      if (input && !is_shown) model.graph->inputs.push_back(port(value, input->facts));
      node.inputs.push_back(value);
    }
    for (const Value* output : original->outputs) {
      if (output) {
        model.graph->outputs.push_back(port(model.add_output(node, "output"), output->facts));
      } else {
        node.outputs.push_back(nullptr);
      }
    }
    model.link(node);
  }
  return encode_model(model).flatten();
}

/// Copies what the converter made of one node back into the model.
class Transplant {
 public:
  Transplant(Model& model, Node& original) : model_(model), original_(original) {}

  Patch patch;

  Value* copy(const Value* value) {
    if (!value) return nullptr;
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    if (value->constant)
      return model_.new_constant(value->name.empty() ? "constant" : hint(), value->constant);
    if (!value->producer)
      return original_
          .inputs[std::stoul(std::string(value->name.substr(value->name.find('_') + 1)))];
    const Node& converted = *value->producer;
    std::vector<Value*> inputs;
    inputs.reserve(converted.inputs.size());
    for (const Value* input : converted.inputs) inputs.push_back(copy(input));
    Node& node = *model_.new_node(converted.op, std::move(inputs), original_.scope);
    node.order = original_.order;
    node.name = original_.name;
    if (converted.op == original_.op) node.source = original_.source;
    node.attributes = converted.attributes;
    for (Attribute& attribute : node.attributes) attribute.source = {};
    for (const Value* output : converted.outputs) {
      if (output) {
        copies_[output] = model_.add_output(node, hint());
      } else {
        node.outputs.push_back(nullptr);
      }
    }
    patch.nodes.push_back(&node);
    return copies_[value];
  }

 private:
  std::string_view hint() const {
    return original_.output(0) ? original_.outputs[0]->name : "converted";
  }

  Model& model_;
  Node& original_;
  std::unordered_map<const Value*, Value*> copies_;
};

Model converted_by_libonnx(const Model& model, const std::vector<Node*>& nodes, int64_t opset) {
  try {
    return decode_model(convert_model_bytes(side_by_side(model, nodes), opset));
  } catch (const InputError&) {
    // It does not say which node it refuses.
    for (Node* node : nodes)
      at_node(*node, [&] { convert_model_bytes(side_by_side(model, {node}), opset); });
    throw;
  }
}

void convert_nodes(Model& model, std::vector<Node*> nodes, Conversion conversion) {
  std::erase_if(nodes, [&](Node* node) {
    if (!is_converted_directly(*node, conversion)) return false;
    at_node(*node, [&] { splice(model, *node, convert_directly(model, *node, conversion)); });
    return true;
  });
  if (nodes.empty()) return;
  const Model converted = converted_by_libonnx(model, nodes, conversion.to);
  auto port = converted.graph->outputs.begin();
  for (Node* node : nodes) {
    Transplant transplant(model, *node);
    for (const Value* output : node->outputs)
      transplant.patch.results.push_back(output ? transplant.copy((port++)->value) : nullptr);
    for (Node* added : transplant.patch.nodes) {
      at_node(*node, [&] {
        const Schema* schema = onnx_schema(added->op, conversion.to);
        if (!schema || schema->deprecated) throw InputError("the operator is not in that opset");
        mend_converted(*added, *node, conversion);
        if (const std::string misfit = find_misfit(*added, *schema); !misfit.empty())
          throw InputError(misfit);
      });
    }
    splice(model, *node, transplant.patch);
  }
}

/// Infers the converted model again, and refuses it if a node no longer runs or a type has changed.
void require_same_facts(Model& model, const Declarations& declarations) {
  std::vector<std::tuple<Node*, bool, std::vector<Facts>>> before;
  for_each_node(*model.graph,
                [&](Node& node) { before.emplace_back(&node, node.invalid, output_facts(node)); });
  Catalog catalog(model, declarations);
  infer_model(catalog);
  for (const auto& [node, was_invalid, facts] : before) {
    if (node->invalid && !was_invalid)
      throw InputError(fmt::format("{}: {}", node->describe(), infer_node(*node, catalog).fault));
    for (size_t i = 0; i < facts.size(); ++i) {
      const Value* output = node->outputs[i];
      if (output && output->is_read() && contradicts(facts[i], output->facts)) {
        throw InputError(fmt::format("{}: its output would be {}, and not {}", node->describe(),
                                     output->facts.text(), facts[i].text()));
      }
    }
  }
}

std::vector<Node*> changing_nodes(const Graph& graph, int64_t from, int64_t to) {
  std::vector<Node*> nodes;
  for (Node* node : all_sorted_nodes(graph)) {
    if (!node->op->domain.empty() || schema_history(node->op).empty()) continue;
    const Schema* before = onnx_schema(node->op, from);
    const Schema* after = onnx_schema(node->op, to);
    if (!before || !after)
      throw InputError(fmt::format("{} is not in opset {}", node->describe(), before ? to : from));
    if (before == after && means_the_same(*node, *before, *after)) continue;
    at_node(*node, [&] { require_convertible(*node, {from, to}); });
    if (means_the_same(*node, *before, *after) && !is_converted_directly(*node, {from, to}))
      continue;
    if (node->kept || node->invalid || !node->bodies().empty()) {
      throw InputError(fmt::format("{} would have to change, and {}", node->describe(),
                                   node->kept ? "is kept" : "cannot be converted"));
    }
    nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

std::set<std::string> convert_opset(Model& model, int64_t opset, const Declarations& declarations) {
  const int64_t from = model.opset();
  if (opset < 7 || opset > newest_opset())
    throw InputError(fmt::format("the opset must be from 7 to {}", newest_opset()));
  if (from == opset) return {};
  load_onnx_schemas();
  try {
    const bool functions_carry_over =
        std::ranges::all_of(model.functions, [&](const Function& function) {
          return !function.opsets.contains("") ||
                 changing_nodes(*function.body, function.opsets.at(""), opset).empty();
        });
    // Before opset 9 a Constant node holds only reals, and a function has no initializers.
    if (!functions_carry_over || (opset < 9 && from >= 9)) inline_functions(model);
    Catalog catalog(model, declarations);
    infer_model(catalog);
    convert_nodes(model, changing_nodes(*model.graph, from, opset), {from, opset});
    for (Function& function : model.functions) {
      if (!function.opsets.contains("")) continue;
      if (!changing_nodes(*function.body, function.opsets[""], opset).empty())
        throw InputError("the function " + function.op->full_name() + " cannot be inlined");
      function.opsets[""] = opset;
    }
    model.opsets[""] = opset;
    number_nodes(*model.graph);
    require_same_facts(model, declarations);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("cannot convert from opset {} to {}: {}", from, opset, error.what()));
  }
  model.ir_version = std::max(model.ir_version, ir_version_for(opset));
  std::set<std::string> carried;
  for_each_node(*model.graph, [&](const Node& node) {
    if (node.op->domain.empty() && schema_history(node.op).empty()) carried.insert(node.op->name);
  });
  return carried;
}

}  // namespace rewrite
