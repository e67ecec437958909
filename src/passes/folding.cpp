#include <unordered_set>

#include "interpreter/facts/operators.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

/// Above every built-in rule but those that spare a call to the runtime.
constexpr int64_t folding_priority = 1000;

class Folding final : public DescribedPass {
 public:
  explicit Folding(Folder& folder)
      : DescribedPass("fold-constants", "compute",
                      "Computes nodes whose inputs are all constant, within a size budget.",
                      folding_priority),
        folder_(folder) {}

  bool wants(Node& node) override {
    return node.input(0) && node.inputs[0]->constant && !failed_.contains(&node) &&
           folder_.can_fold(node, output_facts(node));
  }

  bool run(Node& node, Editor& editor) override {
    if (!wants(node)) return false;
    // Where the size is only a bound, the result itself is weighed below.
    const int64_t bytes = Folder::output_bytes(node, output_facts(node)).value_or(0);
    if (!has_trait(node.op, Trait::selects) && !editor.has_room(node, bytes)) return false;
    const auto tensors = folder_.fold(node, output_facts(node));
    if (!tensors) {
      failed_.insert(&node);
      return false;
    }
    Patch patch;
    for (const TensorPtr& tensor : *tensors)
      patch.results.push_back(tensor ? editor.model().new_constant("folded", folder_.hold(tensor))
                                     : nullptr);
    return editor.replace(node, patch);
  }

 private:
  Folder& folder_;
  std::unordered_set<const Node*> failed_;
};

}  // namespace

std::unique_ptr<Pass> make_folding_pass(Folder& folder) {
  return std::make_unique<Folding>(folder);
}

}  // namespace rewrite
