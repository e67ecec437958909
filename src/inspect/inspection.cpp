#include "src/inspect/inspection.h"

#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

constexpr size_t most_listed = 10;
constexpr int64_t smallest_duplicate = 1024;
/// Past it, weights that agree in all their sampled parts are taken to be equal.
constexpr int64_t most_compared_bytes = 256 << 20;

struct Weight {
  std::string_view name;
  const Tensor* tensor;

  int64_t bytes() const {
    return std::ssize(tensor->opaque ? tensor->source.view : tensor->data.view);
  }
};

std::vector<Weight> weights_of(const Model& model) {
  std::vector<Weight> weights;
  HashSet<const Value*> seen;
  const auto add = [&](const Value* value) {
    if (value && value->constant && seen.insert(value).second)
      weights.push_back({value->name, value->constant.get()});
  };
  const auto add_graph = [&](const Graph& graph) {
    std::ranges::for_each(graph.unread_constants, add);
    std::ranges::for_each(graph.outputs, add, &Port::value);
    for (const auto* ports : {&graph.inputs, &graph.trained}) {
      for (const Port& port : *ports) {
        if (port.fallback) weights.push_back({port.value->name, port.fallback.get()});
      }
    }
  };
  const auto add_whole = [&](const Graph& graph) {
    add_graph(graph);
    for_each_node(graph, [&](const Node& node) {
      std::ranges::for_each(node.inputs, add);
      // In a function these stay nodes.
      const Attribute* value = node.op->is("Constant") ? node.attribute("value") : nullptr;
      if (value && value->tensor() && node.output(0))
        weights.push_back({node.outputs[0]->name, value->tensor().get()});
      for (const Graph* body : node.bodies()) add_graph(*body);
    });
  };
  add_whole(*model.graph);
  for (const Function& function : model.functions) add_whole(*function.body);
  std::ranges::sort(weights, {},
                    [](const Weight& each) { return std::pair(-each.bytes(), each.name); });
  return weights;
}

std::string sample_of(const Tensor& tensor) {
  constexpr size_t parts = 8;
  constexpr size_t length = 128;
  const std::string_view bytes = tensor.data.view;
  std::string sample = facts_of(tensor).text();
  for (size_t part = 0; part < parts; ++part)
    sample += bytes.substr((bytes.size() - length) / (parts - 1) * part, length);
  tensor.data.release();
  return sample;
}

std::vector<Inspection::Duplicates> find_duplicates(std::span<const Weight> weights) {
  std::map<std::string, size_t> shapes;
  for (const Weight& weight : weights) ++shapes[facts_of(*weight.tensor).text()];
  std::vector<Inspection::Duplicates> groups;
  std::multimap<std::string, std::pair<const Tensor*, size_t>> firsts;
  int64_t compared = 0;
  for (const Weight& weight : weights) {
    if (weight.bytes() < smallest_duplicate || weight.tensor->opaque ||
        shapes[facts_of(*weight.tensor).text()] < 2)
      continue;
    const std::string sample = sample_of(*weight.tensor);
    const auto [begin, end] = firsts.equal_range(sample);
    bool is_sampled = false;
    const auto twin = std::find_if(begin, end, [&](const auto& entry) {
      is_sampled = compared + weight.bytes() > most_compared_bytes;
      return is_sampled ||
             (compared += weight.bytes(), compare(*entry.second.first, *weight.tensor) == 0);
    });
    if (twin == end) {
      firsts.emplace(sample, std::pair(weight.tensor, groups.size()));
      groups.push_back({{std::string(weight.name)}, weight.bytes()});
    } else {
      groups[twin->second.second].names.emplace_back(weight.name);
      groups[twin->second.second].is_sampled |= is_sampled;
    }
  }
  std::erase_if(groups, [](const auto& group) { return group.names.size() < 2; });
  return groups;
}

std::vector<Inspection::Tensor> described(const std::vector<Port>& ports) {
  std::vector<Inspection::Tensor> all;
  all.reserve(ports.size());
  for (const Port& port : ports)
    all.push_back(
        {std::string(port.value->name), declared_facts(port.source), 0, port.fallback != nullptr});
  return all;
}

}  // namespace

Inspection inspect(ModelSource& source, bool with_chains) {
  Model model = source.decode();
  model.trusts_dim_names = true;
  Inspection result{source.name(),
                    source.size(),
                    model.ir_version,
                    model.opsets,
                    described(model.graph->inputs),
                    described(model.graph->outputs),
                    count_operators(*model.graph)};
  result.operators.erase("Constant");
  const std::vector<Weight> weights = weights_of(model);
  for (const Weight& weight : weights) {
    result.bytes_by_type[name_of(weight.tensor->type)] += weight.bytes();
    if (result.largest_weights.size() < most_listed)
      result.largest_weights.push_back(
          {std::string(weight.name), facts_of(*weight.tensor), weight.bytes()});
  }
  result.duplicates = find_duplicates(weights);
  inline_functions(model);
  Catalog catalog(model, {});
  infer_model(catalog);
  result.multiply_adds = count_multiply_adds(model);
  if (with_chains) result.chains = commonest_chains(catalog);
  source.require_intact();
  return result;
}

}  // namespace rewrite
