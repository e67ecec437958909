#include "src/passes/passes.h"

namespace rewrite {
namespace {

class Branches final : public DescribedPass {
 public:
  Branches()
      : DescribedPass("inline-constant-if", "compute",
                      "Replaces an If whose condition is constant with the branch that it takes.") {
  }

  bool run(Node& node, Editor& editor) override {
    if (!node.op->is("If") || node.invalid || !editor.catalog().schema(node.op)) return false;
    const TensorPtr condition = known_tensor(node.inputs[0]->facts);
    if (!condition || condition->size() != 1) return false;
    const auto* branch =
        node.attribute(condition->integer_at(0) != 0 ? "then_branch" : "else_branch")
            ->get<std::vector<Graph*>>();
    return branch && editor.inline_body(node, *branch->front());
  }
};

}  // namespace

std::unique_ptr<Pass> make_branch_pass() { return std::make_unique<Branches>(); }

}  // namespace rewrite
