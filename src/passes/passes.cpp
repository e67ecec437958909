#include "src/passes/passes.h"

#include "src/runtime/node_runner.h"

namespace rewrite {

std::vector<std::unique_ptr<Pass>> make_passes(Folder& folder, int64_t unrolled_trips) {
  std::vector<std::unique_ptr<Pass>> passes;
  for (const auto make :
       {make_dead_node_pass, make_dead_constant_pass, make_branch_pass,
        make_duplicate_constant_pass, make_shape_pass, make_duplicate_node_pass}) {
    passes.push_back(make());
  }
  passes.push_back(make_folding_pass(folder));
  passes.push_back(make_loop_pass(unrolled_trips));
  passes.push_back(make_lowering_pass());
  passes.push_back(make_viable_branch_pass());
  return passes;
}

std::vector<Description> describe_passes() {
  Model model;
  Catalog catalog(model, {});
  TensorSource memory;
  NodeRunner runner(memory);
  Folder folder(catalog, runner);
  std::vector<Description> descriptions;
  for (const auto& pass : make_passes(folder)) descriptions.push_back(pass->description());
  return descriptions;
}

}  // namespace rewrite
