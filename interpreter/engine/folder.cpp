#include "interpreter/engine/folder.h"

#include <algorithm>
#include <cmath>

#include "interpreter/analysis/calibration.h"
#include "interpreter/codec/tensor_codec.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operators.h"
#include "interpreter/facts/undefined.h"

namespace rewrite {
namespace {

/// Above this, a result is computed only if it takes about as long as reading its inputs.
constexpr int64_t max_multiplications = int64_t{1} << 36;

std::optional<std::vector<int64_t>> static_dims(const Facts& facts) {
  return facts.shape ? constants_of(*facts.shape) : std::nullopt;
}

/// Of each distinct input once.
int64_t input_bytes(const Node& node) {
  std::vector<const Value*> inputs(node.inputs.begin(), node.inputs.end());
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  int64_t total = 0;
  for (const Value* input : inputs) {
    if (input) total += std::ssize(input->constant->data.view);
  }
  return total;
}

bool is_too_slow(const Node& node, int64_t result_bytes) {
  if (!has_trait(node.op, Trait::sums) || has_trait(node.op, Trait::reduction)) return false;
  const std::vector<int64_t> dims =
      node.inputs[0] ? node.inputs[0]->constant->dims : std::vector<int64_t>();
  // Of other sums it is a guess.
  const double terms = node.op->is("MatMul") && !dims.empty()
                           ? static_cast<double>(dims.back())
                           : std::sqrt(static_cast<double>(input_bytes(node)) / 4);
  return terms * static_cast<double>(result_bytes) / 4 > max_multiplications;
}

/// A weight that is stored in 8 bits stays so. The runtime widens it when it loads the model.
bool widens_codes(const Node& node, std::span<const Facts> outputs) {
  constexpr int64_t fewest_codes = 1024;
  const Tensor* codes = node.op->is("Cast") ? node.inputs[0]->constant.get() : nullptr;
  return codes && codes->type == ElementType::int8 && codes->size() >= fewest_codes &&
         is_real(outputs[0].type);
}

/// Runtimes compute a chain of float16 nodes in float, where this would have stayed finite.
bool overflows_half(const Node& node, const Tensor& result) {
  return result.type == ElementType::float16 && !is_finite(result) && has_finite_inputs(node);
}

}  // namespace

std::optional<int64_t> Folder::output_bytes(const Node& node, std::span<const Facts> outputs) {
  int64_t total = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.outputs[i]) continue;
    const auto dims = static_dims(outputs[i]);
    int64_t count = dims ? element_count(*dims).value_or(-1) : -1;
    if (!dims && has_trait(node.op, Trait::selects)) {
      const Tensor& input = *node.inputs[0]->constant;
      count = input.size() * std::max<int64_t>(1, std::ssize(input.dims));
    }
    if (count < 0 || bit_width(outputs[i].type) < 8 ||
        byte_count(outputs[i].type, count) > max_tensor_bytes)
      return std::nullopt;
    total += byte_count(outputs[i].type, count);
  }
  return total;
}

Folder::Folder(Catalog& catalog, Evaluator& evaluator, int64_t limit)
    : catalog_(catalog), evaluator_(evaluator), limit_(std::min(limit, max_tensor_bytes)) {}

bool Folder::can_fold(const Node& node, std::span<const Facts> outputs) const {
  const auto is_data = [](const Value* input) {
    return !input || (input->constant && !input->constant->opaque);
  };
  if (node.inputs.empty() || !std::ranges::all_of(node.inputs, is_data) || !catalog_.is_pure(node))
    return false;
  if (widens_codes(node, outputs)) return false;
  const std::optional<int64_t> bytes = output_bytes(node, outputs);
  return bytes && *bytes <= std::max(limit_, input_bytes(node)) && !is_too_slow(node, *bytes);
}

std::optional<std::vector<TensorPtr>> Folder::compute(const Node& node,
                                                      std::span<const Facts> outputs) {
  if (TensorPtr known = outputs.size() == 1 ? known_tensor(outputs[0]) : nullptr)
    return std::vector{known};
  if (const auto dims = static_dims(outputs[0]);
      dims && has_trait(node.op, Trait::reshapes) &&
      element_count(*dims) == node.inputs[0]->constant->size()) {
    return std::vector{make_tensor(outputs[0].type, *dims, node.inputs[0]->constant->data)};
  }
  std::vector<TensorPtr> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(input ? input->constant : nullptr);
  std::vector<TensorPtr> empties;
  for (const Facts& output : outputs) {
    if (const auto dims = static_dims(output); dims && element_count(*dims) == 0)
      empties.push_back(make_tensor(output.type, *dims, Bytes::own("")));
  }
  if (empties.size() == outputs.size()) return empties;
  const auto is_empty = [](const TensorPtr& input) { return input && input->size() == 0; };
  if (std::ranges::any_of(inputs, is_empty) && !has_trait(node.op, Trait::takes_empty))
    return std::nullopt;
  if (is_undefined(node, inputs) || is_imprecise(node, inputs)) return std::nullopt;
  return evaluator_.evaluate(node, catalog_.model().opset(node.op->domain), inputs);
}

std::optional<std::vector<TensorPtr>> Folder::fold(const Node& node,
                                                   std::span<const Facts> outputs) {
  auto results = compute(node, outputs);
  if (!results) return std::nullopt;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorPtr& result = (*results)[i];
    if (!result) continue;
    // Where the runtime and ONNX disagree on a shape, neither is baked in.
    if (contradicts(outputs[i], facts_of(*result))) return std::nullopt;
    if (overflows_half(node, *result)) return std::nullopt;
  }
  return results;
}

std::optional<std::vector<TensorPtr>> Folder::fold_weights(const Node& node) {
  if (node.op->name == "Products") {
    Calibration* calibration = catalog_.model().calibration;
    const std::vector<float>* products =
        calibration && node.input(0) && node.attribute("axis")
            ? calibration->answer(*node.inputs[0],
                                  {Question::Kind::products, node.integer("axis", 0)})
            : nullptr;
    if (!products) return std::nullopt;
    const auto side = std::llround(std::sqrt(products->size()));
    const std::string bytes(reinterpret_cast<const char*>(products->data()),
                            products->size() * sizeof(float));
    return std::vector{make_tensor(ElementType::float32, {side, side}, Bytes::own(bytes))};
  }
  std::vector<TensorPtr> inputs;
  for (const Value* input : node.inputs) {
    if (input && !input->constant) return std::nullopt;
    inputs.push_back(input ? input->constant : nullptr);
  }
  return evaluator_.evaluate(node, 1, inputs);
}

bool has_finite_inputs(const Node& node) {
  return std::ranges::all_of(
      node.inputs, [](const Value* input) { return !input || is_finite(*input->constant); });
}

std::vector<Facts> output_facts(const Node& node) {
  std::vector<Facts> facts;
  facts.reserve(node.outputs.size());
  for (const Value* output : node.outputs) facts.push_back(output ? output->facts : Facts{});
  return facts;
}

TensorPtr known_tensor(const Facts& facts) {
  const auto numbers = facts.contents ? constants_of(*facts.contents) : std::nullopt;
  const auto dims = numbers ? static_dims(facts) : std::nullopt;
  return numbers && dims ? tensor_of(facts.type, *dims, *numbers) : nullptr;
}

}  // namespace rewrite
