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
std::unique_ptr<Pass> make_shape_pass();
std::unique_ptr<Pass> make_folding_pass(Folder& folder);

/// All of them, in the order in which they look at a node.
std::vector<std::unique_ptr<Pass>> make_passes(Folder& folder);
std::vector<Description> describe_passes();

/// A pass that holds its own description.
class DescribedPass : public Pass {
 public:
  DescribedPass(std::string id, std::string goal, std::string doc, int64_t priority = at_once)
      : description_{.id = std::move(id),
                     .doc = std::move(doc),
                     .kind = "eliminate",
                     .optimizes = {std::move(goal)},
                     .priority = priority} {}
  const Description& description() const final { return description_; }

 private:
  Description description_;
};

}  // namespace rewrite
