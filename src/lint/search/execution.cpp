#include "src/lint/search/execution.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "interpreter/codec/encode.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/facts/shapes.h"
#include "interpreter/facts/undefined.h"
#include "interpreter/graph/expansion.h"
#include "interpreter/graph/traversal.h"
#include "src/inspect/inspection.h"
#include "src/measure/feeds.h"
#include "src/passes/passes.h"
#include "src/runtime/known_faults.h"

namespace rewrite {
namespace {

constexpr int max_call_depth = 8;
constexpr int64_t max_elements = 1 << 20;
constexpr int64_t max_multiply_adds = 1 << 24;

TensorPtr with_noise(const Tensor& tensor, Random& random) {
  std::string bytes(tensor.data.view);
  const size_t width = bit_width(tensor.type) / 8;
  // A double is allowed the errors of a float, as attributes and written constants are floats.
  const int64_t unit = tensor.type == ElementType::float64 ? int64_t{1} << 29 : 1;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.real_at(i) == 0 || !(std::abs(tensor.real_at(i)) < largest_of(tensor.type)))
      continue;
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * width], width);
    bits += static_cast<uint64_t>(random.pick({-unit, unit}));
    std::memcpy(&bytes[i * width], &bits, width);
  }
  return make_tensor(tensor.type, tensor.dims, Bytes::own(std::move(bytes)));
}

/// A node with these very tensors as its inputs.
struct ConcreteNode {
  std::vector<Value> values;
  Node node;

  ConcreteNode(const Node& original, std::span<const TensorPtr> inputs)
      : values(inputs.size()),
        node{.op = original.op, .outputs = original.outputs, .attributes = original.attributes} {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) set_constant(values[i], inputs[i]);
      node.inputs.push_back(inputs[i] ? &values[i] : nullptr);
    }
  }
};

/// A convolution of small tensors can take seconds, where its kernel is long as well.
void require_little_work(Node concrete) {
  const bool attends = concrete.op->name.ends_with("Attention");
  if ((!has_trait(concrete.op, Trait::windowed) && !attends) || !concrete.output(0)) return;
  const std::optional<Shape>& shape = concrete.outputs[0]->facts.shape;
  // An output of unknown size is taken to be as large as the input.
  if (!shape || !constants_of(*shape)) concrete.outputs = {concrete.input(0)};
  if (count_multiply_adds(concrete).lower() > max_multiply_adds) throw TooLarge();
}

/// The runtime lets some shapes through that ONNX forbids, and then reads what is not there.
/// Returns whether the operator is one whose shapes this program works out itself.
bool require_valid_shapes(const Node& node, const Schema* schema) {
  if (!schema || !schema->native || node.outputs.empty()) return false;
  std::vector<Facts> outputs(node.outputs.size());
  bool is_own = false;
  try {
    is_own = find_misfit(node, *schema).empty() && infer_symbolic_shapes(node, *schema, outputs);
  } catch (const CannotRun& error) {
    throw RuntimeError(node.op->name + " cannot run: " + error.reason, false);
  }
  for (const Facts& facts : outputs) {
    const auto dims = facts.shape ? constants_of(*facts.shape) : std::nullopt;
    const bool is_sized =
        !facts.shape || (dims && element_count(*dims).value_or(INT64_MAX) <= max_elements);
    if (!is_sized && (dims || node.op->is("Range"))) throw TooLarge();
  }
  return is_own;
}

/// Where libonnx and the runtime disagree on a shape, the node is outside what ONNX defines.
bool contradicts_inference(const Node& node, std::span<const TensorPtr> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] && contradicts(node.outputs[i]->facts, facts_of(*results[i]))) return true;
  }
  return false;
}

/// Between two Casts nothing is computed, so what is lost there is meant to be.
bool only_rounds(const Value& value) {
  const auto is_cast = [](const Node* node) { return node && node->op->is("Cast"); };
  return is_cast(value.producer) && !value.uses.empty() &&
         std::ranges::all_of(value.uses, is_cast, &Use::node);
}

bool has_infinity(const TensorPtr& tensor) {
  if (!tensor || !is_real(tensor->type) || is_finite(*tensor)) return false;
  for (int64_t i = 0, count = tensor->size(); i < count; ++i) {
    if (std::isinf(tensor->real_at(i))) return true;
  }
  return false;
}

/// The runtime sums some integers as doubles, which round and saturate where integers wrap.
bool is_past_exact_integers(const TensorPtr& tensor) {
  if (!tensor || !is_integer(tensor->type) || bit_width(tensor->type) < 32) return false;
  const double limit = std::min(0x1p53, largest_of(tensor->type));
  for (int64_t i = 0, count = tensor->size(); i < count; ++i) {
    if (std::abs(tensor->real_at(i)) >= limit) return true;
  }
  return false;
}

std::vector<TensorPtr> with_reals_as(std::vector<TensorPtr> tensors, ElementType type) {
  for (TensorPtr& tensor : tensors) {
    if (tensor && is_real(tensor->type)) tensor = converted(tensor, type);
  }
  return tensors;
}

}  // namespace

Execution::Execution(Catalog& catalog, const Feed& feed, NodeRunner& runner, Random* noise, Way way)
    : runner_(runner), noise_(noise), way_(way) {
  const Graph& graph = *catalog.model().graph;
  const std::vector<Node*> nodes = sorted_nodes(graph);
  if (std::ranges::any_of(nodes, [](const Node* node) {
        return !node->bodies().empty() || (node->output(0) && node->outputs[0]->facts.container);
      })) {
    // No node can be checked here, and empty tensors are where the runtime is lax.
    undefined =
        std::ranges::any_of(feed, [](const auto& entry) { return entry.second->size() == 0; });
    catalog.store_definitions(true);
    TensorSource memory;
    for (const auto& output :
         runner.session_for(encode_model(catalog.model()).flatten()).run(feed, memory)) {
      outputs.insert(outputs.end(), output.tensors.begin(), output.tensors.end());
    }
    return;
  }
  for (const Port& port : graph.inputs) store(*port.value, feed.at(std::string(port.value->name)));
  for (const Node* node : nodes) run_node(*node, catalog, 0);
  for (const Port& port : graph.outputs) outputs.push_back(tensor_of(port.value));
}

TensorPtr Execution::tensor_of(const Value* value) const {
  if (!value || value->constant) return value ? value->constant : nullptr;
  const auto found = tensors_.find(value);
  if (found == tensors_.end()) throw RuntimeError("a value is never computed", true);
  return found->second;
}

void Execution::store(const Value& value, TensorPtr tensor) {
  if (!tensor) return;
  if (tensor->size() > max_elements) throw TooLarge();

  tensors_[&value] = noise_ && is_real(tensor->type) && !only_rounds(value)
                         ? with_noise(*tensor, *noise_)
                         : std::move(tensor);
}

std::vector<TensorPtr> Execution::run_in_double(const Node& node, int64_t opset,
                                                std::vector<TensorPtr> inputs) {
  std::vector<TensorPtr> results;
  try {
    results = runner_.run(node, opset, with_reals_as(inputs, ElementType::float64));
  } catch (const RuntimeError&) {
    imprecise = imprecise || is_imprecise(node, inputs);
    results = runner_.run(node, opset, with_reals_as(std::move(inputs), ElementType::float32));
  }
  return with_reals_as(std::move(results), ElementType::float64);
}

std::vector<TensorPtr> Execution::run_kernel(const Node& node, Catalog& catalog, int64_t opset,
                                             bool is_described) {
  std::vector<TensorPtr> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(tensor_of(input));
  if (!node.bodies().empty()) throw RuntimeError("a definition has a subgraph", true);
  const ConcreteNode concrete(node, inputs);
  require_little_work(concrete.node);
  if (way_ == Way::in_double) return run_in_double(node, opset, std::move(inputs));
  const bool is_foreign =
      !require_valid_shapes(concrete.node, catalog.schema(node.op)) && !is_described;
  if (would_trap(node, inputs)) {
    const bool divides = node.op->is("Div") || node.op->is("Mod");
    throw RuntimeError(
        divides ? "an integer is divided by zero" : "the runtime cannot take an empty tensor here",
        !divides);
  }
  imprecise =
      imprecise || is_imprecise(node, inputs) || gets_wrong(runner_.runtime(), node, opset, inputs);
  if (meets_fault(runner_.runtime(), node, opset, inputs)) faulty = node.op->name;
  undefined = undefined || is_undefined(node, inputs) || has_trait(node.op, Trait::random);
  std::vector<TensorPtr> results = runner_.run(node, opset, inputs);
  undefined =
      undefined || (is_foreign && way_ == Way::plain && contradicts_inference(node, results)) ||
      (has_trait(node.op, Trait::sums) && std::ranges::any_of(results, is_past_exact_integers));
  overflowed = overflowed || (std::ranges::any_of(results, has_infinity) &&
                              std::ranges::none_of(inputs, has_infinity));
  return results;
}

void Execution::run_node(const Node& node, Catalog& catalog, int depth) {
  const int64_t opset = std::max<int64_t>(1, catalog.opset(node.op->domain));
  std::vector<TensorPtr> results;
  const Function* function = catalog.function(node);
  const std::optional<Function> body = way_ == Way::by_bodies && !function && depth < max_call_depth
                                           ? onnx_definition(node, catalog)
                                           : std::nullopt;
  if (body) function = &*body, expanded.insert(node.op->name);
  // A definition that only describes a kernel is no witness for it.
  const bool is_described = function && function->describes_kernel;
  if (function && (!is_described || way_ == Way::in_double || runner_.lacks_kernel(node, opset))) {
    if (depth > max_call_depth) throw RuntimeError("definitions are nested too deep", true);
    const Patch patch = catalog.expand(node, *function);
    for (const Node* inner : patch.nodes) run_node(*inner, catalog.inside(*function), depth + 1);
    for (const Value* result : patch.results) results.push_back(tensor_of(result));
  } else if (node.op->is("If") && !node.invalid) {
    const bool holds = tensor_of(node.inputs[0])->integer_at(0) != 0;
    const Graph& branch =
        *node.attribute(holds ? "then_branch" : "else_branch")->get<std::vector<Graph*>>()->at(0);
    for (const Node* inner : sorted_nodes(branch)) run_node(*inner, catalog, depth);
    for (const Port& port : branch.outputs) results.push_back(tensor_of(port.value));
  } else {
    results = run_kernel(node, catalog, opset, is_described);
  }
  for (size_t i = 0; i < node.outputs.size() && i < results.size(); ++i) {
    if (node.outputs[i]) store(*node.outputs[i], results[i]);
  }
}

}  // namespace rewrite
