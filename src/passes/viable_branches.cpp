// PyTorch writes `x.squeeze(k)` on a symbolic axis as an If whose branches differ in rank.
#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/objections.h"
#include "interpreter/facts/inference.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr size_t most_followed_values = 256;

bool contradicts_declaration(const Value& value) {
  const auto port = std::ranges::find(value.scope->outputs, &value, &Port::value);
  if (value.scope->owner || port == value.scope->outputs.end() || !value.facts.shape) return false;
  const std::optional<Shape> declared = declared_facts(port->source).shape;
  return declared && declared->size() != value.facts.shape->size();
}

/// Whether the nodes below a value could run if it had this rank.
bool can_have_rank(Value& value, size_t rank, Catalog& catalog) {
  std::vector<std::pair<Value*, Facts>> changed{{&value, value.facts}};
  value.facts.shape = Shape(rank, Dim::unknown());
  bool can = true;
  for (size_t i = 0; can && i < std::min(changed.size(), most_followed_values); ++i) {
    const Value& above = *changed[i].first;
    can = !contradicts_declaration(above);
    for (const Use& use : above.uses) {
      if (use.node->scope != value.scope || !use.node->bodies().empty() || use.node->invalid)
        continue;
      Inferred inferred = infer_node(*use.node, catalog);
      can = can && inferred.fault.empty();
      for (size_t k = 0; can && k < use.node->outputs.size(); ++k) {
        Value* below = use.node->outputs[k];
        if (!below || below->facts.shape || !inferred.outputs[k].shape) continue;
        changed.emplace_back(below, std::exchange(below->facts, std::move(inferred.outputs[k])));
      }
    }
  }
  for (auto& [each, facts] : changed) each->facts = std::move(facts);
  return can;
}

class ViableBranches final : public DescribedPass {
 public:
  ViableBranches()
      : DescribedPass("inline-only-viable-branch", "compute",
                      "Replaces an If that a target refuses with the one branch whose rank the "
                      "nodes below it and the model's outputs allow.",
                      0, "eliminate", /*fallback=*/true) {}

  std::vector<Signature> requirements(const Operator* op) const override {
    return std::vector<Signature>(op->is("If") ? 1 : 0);
  }

  bool run(Node& node, Editor& editor) override {
    if (node.invalid || node.outputs.size() != 1 || !node.output(0) ||
        node.outputs[0]->facts.shape || !find_refusal(node, editor.catalog()))
      return false;
    std::vector<Graph*> viable = node.bodies();
    std::erase_if(viable, [&](const Graph* body) {
      const std::optional<Shape> shape = body->outputs.at(0).value->facts.shape;
      return shape && !can_have_rank(*node.outputs[0], shape->size(), editor.catalog());
    });
    return viable.size() == 1 && editor.inline_body(node, *viable[0]);
  }
};

}  // namespace

std::unique_ptr<Pass> make_viable_branch_pass() { return std::make_unique<ViableBranches>(); }

}  // namespace rewrite
