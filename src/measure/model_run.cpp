#include "src/measure/model_run.h"

#include <algorithm>
#include <functional>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/feeds.h"

namespace rewrite {

ModelRun::ModelRun(const Runtime& runtime, const Model& model, Way way)
    : runtime_(runtime), model_(model.snapshot()), way_(way) {
  std::vector<Node*> nodes = all_sorted_nodes(*model_.graph);
  for (const Function& function : model_.functions)
    std::ranges::copy(all_sorted_nodes(*function.body), std::back_inserter(nodes));
  for (Node* node : nodes) {
    if (is_random(*node, model_.opset())) seed(*node);
    // The runtime merges Casts even with its optimisations off.
    if (way != Way::optimised && node->op->is("Cast") && node->input(0) &&
        node->inputs[0]->producer && node->inputs[0]->producer->op->is("Cast")) {
      Node& spacer = new_spacer(*node->inputs[0], *node);
      model_.link(spacer);
      Model::set_input(*node, 0, spacer.outputs[0]);
    }
  }
  for (const Node* node : way == Way::rounded ? nodes : std::vector<Node*>()) {
    for (Value* output : node->outputs) {
      if (!output || output->facts.type != ElementType::float16 || output->facts.container)
        continue;
      // The CPU provider computes in float from one node to the next, and past a lone Identity too.
      for (int i = 0; i < 2 && !output->uses.empty(); ++i) {
        Node& spacer = new_spacer(*output, *node);
        Model::move_uses(*output, *spacer.outputs[0]);
        model_.link(spacer);
      }
    }
  }
  runnable_.emplace(model_);
}

Outputs ModelRun::run(const Feed& feed) {
  // A random operator's draws depend on the runs before, so each run then starts afresh.
  if (!session_ || random_count_ > 0)
    session_ = runnable_->open(runtime_, {.threads = 0, .optimised = way_ == Way::optimised});
  if (random_count_ == 0) runnable_.reset();
  TensorSource memory;
  return session_->run(feed_for(model_, feed), memory);
}

void ModelRun::seed(Node& node) {
  const bool is_dropout = node.op->is("Dropout");
  ++random_count_;
  if (node.attribute("seed") || (is_dropout && model_.opset() < 12)) return;
  // Its bytes in the file tell it from the others, and stay with it through every rewrite.
  const auto seed = static_cast<int64_t>(std::hash<std::string_view>{}(node.source) % 1'000'003);
  node.attributes.push_back(is_dropout ? Attribute::of("seed", seed)
                                       : Attribute::of("seed", static_cast<float>(seed)));
}

/// An Identity of the value, which is not linked yet.
Node& ModelRun::new_spacer(Value& value, const Node& beside) {
  Node& spacer = *model_.new_node(Operator::get("Identity"), {&value}, beside.scope);
  spacer.order = beside.order;
  model_.add_output(spacer, "spacer");
  return spacer;
}

}  // namespace rewrite
