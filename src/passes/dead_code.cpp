#include "interpreter/graph/traversal.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

class DeadNodes final : public DescribedPass {
 public:
  DeadNodes()
      : DescribedPass("remove-dead-nodes", "compute", "Removes nodes that no output depends on.") {}

  bool run(Node& node, Editor& editor) override {
    // A node with no outputs at all can only be there for an effect of its own.
    return !node.outputs.empty() && !node.is_read() && editor.replace(node, {});
  }
};

class DeadConstants final : public DescribedPass {
 public:
  DeadConstants()
      : DescribedPass("remove-dead-constants", "memory",
                      "Removes initializers and Constant nodes that nothing reads.") {}

  void start(Editor& editor) override {
    const auto sweep = [&](Graph& graph) {
      std::erase_if(graph.unread_constants, [&](const Value* value) {
        return !value->is_read() && editor.allow_dropping_constant();
      });
    };
    sweep(*editor.model().graph);
    for_each_node(*editor.model().graph, [&](const Node& node) {
      for (Graph* body : node.bodies()) sweep(*body);
    });
  }

  bool run(Node& /*node*/, Editor& /*editor*/) override { return false; }
};

}  // namespace

std::unique_ptr<Pass> make_dead_node_pass() { return std::make_unique<DeadNodes>(); }
std::unique_ptr<Pass> make_dead_constant_pass() { return std::make_unique<DeadConstants>(); }

}  // namespace rewrite
