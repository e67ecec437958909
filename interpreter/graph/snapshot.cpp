// The part of model.h that copies a model.
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/model.h"

namespace rewrite {

Model Model::snapshot() const {
  Model copy;
  copy.graphs_ = graphs_;
  copy.nodes_ = nodes_;
  copy.values_ = values_;
  copy.linked_count_ = linked_count_;
  copy.graph = graph;
  copy.ir_version = ir_version;
  copy.opsets = opsets;
  copy.functions = functions;
  copy.source = source;
  copy.trusts_dim_names = trusts_dim_names;
  copy.targets = targets;
  copy.calibration = calibration;

  HashMap<const Graph*, Graph*> twins;
  for (size_t i = 0; i < graphs_.size(); ++i) twins[&graphs_[i]] = &copy.graphs_[i];
  const auto move_graph = [&](Graph*& each) { each = twins[each]; };
  const auto move = [&](auto*& each) { each = each ? &copy.twin_of(*each) : nullptr; };

  move_graph(copy.graph);
  for (Function& function : copy.functions) move_graph(function.body);
  for (Graph& each : copy.graphs_) {
    move(each.owner);
    for (auto* ports : {&each.inputs, &each.outputs, &each.sparse_initializers, &each.trained}) {
      for (Port& port : *ports) move(port.value);
    }
    std::ranges::for_each(each.nodes, move);
    std::ranges::for_each(each.constant_nodes, move);
    std::ranges::for_each(each.unread_constants, move);
    each.findings.clear();
  }
  for (Node& node : copy.nodes_) {
    move_graph(node.scope);
    std::ranges::for_each(node.inputs, move);
    std::ranges::for_each(node.outputs, move);
    for (Attribute& attribute : node.attributes) {
      if (auto* bodies = std::get_if<std::vector<Graph*>>(&attribute.payload))
        std::ranges::for_each(*bodies, move_graph);
    }
  }
  for (Value& value : copy.values_) {
    move_graph(value.scope);
    move(value.producer);
    for (Use& use : value.uses) move(use.node);
    value.reader_index = nullptr;
  }
  return copy;
}

}  // namespace rewrite
