#pragma once

#include <memory>
#include <vector>

#include "interpreter/engine/folder.h"
#include "interpreter/engine/pass.h"

// The rewrites that no pattern can say.
namespace rewrite {

std::unique_ptr<Pass> make_dead_node_pass();
std::unique_ptr<Pass> make_dead_constant_pass();
std::unique_ptr<Pass> make_duplicate_constant_pass();
std::unique_ptr<Pass> make_duplicate_node_pass();
std::unique_ptr<Pass> make_branch_pass();
std::unique_ptr<Pass> make_viable_branch_pass();
/// Up to `most_trips` it unrolls a Loop even if that leaves more nodes.
std::unique_ptr<Pass> make_loop_pass(int64_t most_trips);
std::unique_ptr<Pass> make_shape_pass();
std::unique_ptr<Pass> make_folding_pass(Folder& folder);

/// The last of the fallbacks.
std::unique_ptr<Pass> make_lowering_pass();
/// The nodes that it would put in the place of a node, with their facts and not linked.
std::optional<std::vector<Node*>> defining_nodes(Node& node, Catalog& catalog);

/// The function by which ONNX defines this node, if it does.
std::optional<Function> onnx_definition(const Node& node, Catalog& catalog);

/// All of them, in the order in which they look at a node.
std::vector<std::unique_ptr<Pass>> make_passes(Folder& folder, int64_t unrolled_trips = 0);
std::vector<Description> describe_passes();

/// A pass that holds its own description.
class DescribedPass : public Pass {
 public:
  DescribedPass(std::string id, std::string goal, std::string doc, int64_t priority = at_once,
                std::string kind = "eliminate", bool fallback = false)
      : description_{.id = std::move(id),
                     .doc = std::move(doc),
                     .kind = std::move(kind),
                     .optimizes = {std::move(goal)},
                     .priority = priority,
                     .stage = fallback ? Stage::lower : Stage::simplify,
                     .fallback = fallback} {}
  const Description& description() const final { return description_; }

 private:
  Description description_;
};

}  // namespace rewrite
