#include "src/runtime/node_runner.h"

#include <algorithm>

#include "interpreter/codec/encode.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/codec/wire.h"
#include "src/model/files.h"
#include "src/runtime/known_faults.h"
#include "src/runtime/weight_operators.h"

namespace rewrite {
namespace {

constexpr size_t max_sessions = 1024;
constexpr int64_t ir_version = 10;

std::string input_name(size_t index) { return "i" + std::to_string(index); }

/// Every release that will do has this opset, so there is no need to ask.
constexpr int64_t safe_opset = 22;

/// A newer opset in which the operator did not change runs as the newest that the runtime knows.
int64_t runnable_opset(const Runtime& runtime, const Operator* op, int64_t opset) {
  const Schema* schema =
      op->domain.empty() && opset > safe_opset ? onnx_schema(op, opset) : nullptr;
  if (!schema) return opset;
  return std::max(schema->since, schema->since <= safe_opset
                                     ? safe_opset
                                     : std::min(opset, runtime.newest_opset()));
}

/// Sizes are left open so that sessions can be shared, but the runtime must know these to load.
bool needs_sizes(const Node& node, size_t index) {
  return (node.op->is("Resize") && index > 0) || node.op->name == "EmbedLayerNormalization";
}

std::string one_node_model(const Node& original, int64_t opset, std::span<const TensorPtr> inputs) {
  Model model;
  model.ir_version = ir_version;
  model.opsets[""] = safe_opset;
  model.opsets[original.op->domain] = opset;
  Node& node = *model.new_node(original.op, {}, model.graph);
  for (const Attribute& attribute : original.attributes) node.attributes.push_back(attribute);
  for (const TensorPtr& tensor : inputs) {
    Value* value = tensor
                       ? model.new_value(model.retain(input_name(node.inputs.size())), model.graph)
                       : nullptr;
    node.inputs.push_back(value);
    if (!tensor) continue;
    const Facts facts{.type = tensor->type,
                      .shape = needs_sizes(original, node.inputs.size() - 1)
                                   ? facts_of(*tensor).shape
                                   : Shape(tensor->dims.size(), Dim::unknown())};
    model.graph->inputs.push_back({value, model.retain(declaration_of(facts))});
  }
  for (const Value* output : original.outputs) {
    if (output) {
      model.graph->outputs.push_back({model.add_output(node, "o")});
    } else {
      node.outputs.push_back(nullptr);
    }
  }
  node.order = 1;
  model.link(node);
  return encode_model(model).flatten();
}

/// What tells one node's session from another's. It is far cheaper to make than the model.
std::string session_key(const Node& node, int64_t opset, std::span<const TensorPtr> inputs) {
  wire::Writer key;
  const auto add = [&](auto number) { key.integer(1, static_cast<int64_t>(number)); };
  add(node.op->index);
  add(opset);
  add(inputs.size());
  for (const TensorPtr& input : inputs) {
    add(input ? input->type : ElementType::unknown);
    add(input ? input->dims.size() : 0);
    if (input && needs_sizes(node, &input - inputs.data())) std::ranges::for_each(input->dims, add);
  }
  add(node.outputs.size());
  for (const Value* output : node.outputs) add(output != nullptr);
  for (const Attribute& attribute : node.attributes) key.bytes(2, encode_attribute(attribute));
  return key.flatten();
}

}  // namespace

Session& NodeRunner::session_for(const std::string& model) {
  return cached("model " + model, [&] { return model; });
}

Session& NodeRunner::session_for(const Node& node, int64_t opset,
                                 std::span<const TensorPtr> inputs) {
  return cached(session_key(node, opset, inputs), [&] {
    return one_node_model(node, runnable_opset(runtime(), node.op, opset), inputs);
  });
}

Session& NodeRunner::cached(const std::string& key, absl::FunctionRef<std::string()> make_model) {
  auto found = sessions_.find(key);
  if (found == sessions_.end()) {
    if (sessions_.size() >= max_sessions) sessions_.clear();
    try {
      found = sessions_.emplace(key, Session::from_bytes(runtime(), make_model())).first;
    } catch (const RuntimeError& error) {
      found = sessions_.emplace(key, error).first;
    }
  }
  if (const auto* error = std::get_if<RuntimeError>(&found->second))
    throw RuntimeError(error->what(), error->unsupported);
  return std::get<Session>(found->second);
}

std::vector<TensorPtr> NodeRunner::run(const Node& node, int64_t opset,
                                       std::span<const TensorPtr> inputs) {
  Feed feed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && inputs[i]->type == ElementType::string)
      throw RuntimeError("strings are not evaluated", true);
    if (inputs[i]) feed[input_name(i)] = inputs[i];
  }
  TensorSource memory;
  std::vector<Session::Output> outputs;
  try {
    outputs = session_for(node, opset, inputs).run(feed, memory);
  } catch (RuntimeError& error) {
    // The runtime's own operators have no specification that allows an empty input.
    error.refuses_empty |=
        !node.op->domain.empty() &&
        std::ranges::any_of(feed, [](const auto& entry) { return entry.second->size() == 0; });
    throw;
  }
  std::vector<TensorPtr> results;
  auto next = outputs.begin();
  for (const Value* output : node.outputs) {
    if (output && (output->facts.container || next->tensors.size() != 1))
      throw RuntimeError("a result is no tensor", true);
    results.push_back(output ? (next++)->tensors[0] : nullptr);
  }
  return results;
}

TensorPtr NodeRunner::hold(TensorPtr result) {
  return is_mapped(result->data)
             ? result
             : make_tensor(result->type, result->dims, store_.hold(result->data));
}

bool NodeRunner::lacks_kernel(const Node& node, int64_t opset) {
  std::vector<TensorPtr> inputs;
  for (const Value* input : node.inputs) {
    if (input && (!input->facts.shape || input->facts.type == ElementType::unknown)) return false;
    inputs.push_back(
        input ? make_tensor(input->facts.type, std::vector<int64_t>(input->facts.shape->size()), {})
              : nullptr);
  }
  try {
    if (node.bodies().empty()) session_for(node, opset, inputs);
    return false;
  } catch (const RuntimeError& error) {
    return error.unsupported;
  }
}

std::optional<std::vector<TensorPtr>> NodeRunner::evaluate(const Node& node, int64_t opset,
                                                           std::span<const TensorPtr> inputs) {
  if (node.op->domain == weights_domain) return compute_weights(node, inputs);
  if (gets_wrong(runtime(), node, opset, inputs)) return std::nullopt;
  try {
    return run(node, opset, inputs);
  } catch (const RuntimeError&) {
    return std::nullopt;
  }
}

}  // namespace rewrite
