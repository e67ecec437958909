#include "interpreter/analysis/decoders.h"

#include <algorithm>

#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr int64_t compared_entries = 509;

const Graph& outermost(const Value& value) {
  const Graph* graph = value.scope;
  while (graph->parent()) graph = graph->parent();
  return *graph;
}

/// By a sample of their entries, in either orientation.
bool are_one_matrix(const Tensor& a, const Tensor& b) {
  if (a.dims.size() != 2 || b.dims.size() != 2 || !a.is_readable() || !b.is_readable() ||
      a.size() == 0)
    return false;
  const auto agree = [&](bool is_turned) {
    if (b.dims != (is_turned ? std::vector{a.dims[1], a.dims[0]} : a.dims)) return false;
    for (int64_t i = 0; i < compared_entries; ++i) {
      const int64_t row = i * 7919 % a.dims[0];
      const int64_t column = i * 104729 % a.dims[1];
      if (a.real_at(row * a.dims[1] + column) !=
          b.real_at(is_turned ? column * a.dims[0] + row : row * a.dims[1] + column))
        return false;
    }
    return true;
  };
  return agree(false) || agree(true);
}

}  // namespace

bool extends_cache(const Value& value) {
  const auto is_output = [](const Value* output) { return output && output->output_count > 0; };
  return std::ranges::any_of(outermost(value).inputs, [&](const Port& port) {
    const std::optional<Shape>& shape = port.value->facts.shape;
    return shape && shape->size() >= 4 && !shape->end()[-2].is_constant() &&
           std::ranges::any_of(port.value->uses, [&](const Use& use) {
             return (use.node->op->is("Concat") || use.node->op->name.ends_with("Attention")) &&
                    std::ranges::any_of(use.node->outputs, is_output);
           });
  });
}

bool is_tied(const Value& matrix, const Value& reader) {
  if (!matrix.constant) return false;
  // Tables are few, so they are what is searched for.
  using Tables = std::vector<const Value*>;
  const Graph& graph = outermost(reader);
  std::shared_ptr<const void>& found = graph.findings[{&compared_entries, nullptr}];
  if (!found) {
    Tables tables;
    for_each_node(graph, [&](const Node& node) {
      if (node.op->is("Gather") && node.inputs[0]->constant) tables.push_back(node.inputs[0]);
    });
    found = std::make_shared<const Tables>(std::move(tables));
  }
  const auto is_it = [&](const Value* other) {
    return other && other->constant && are_one_matrix(*matrix.constant, *other->constant);
  };
  if (std::ranges::none_of(*static_cast<const Tables*>(found.get()), is_it)) return false;
  bool is_multiplied = false;
  for_each_node(graph, [&](const Node& node) {
    const bool multiplies =
        node.op->is("MatMul") || node.op->is("Gemm") || node.op->is("Transpose");
    is_multiplied = is_multiplied || (multiplies && std::ranges::any_of(node.inputs, is_it));
  });
  return is_multiplied;
}

}  // namespace rewrite
