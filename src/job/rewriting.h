#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "interpreter/engine/driver.h"
#include "interpreter/engine/rule_pass.h"
#include "src/job/selection.h"
#include "src/job/summary.h"
#include "src/model/load.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

/// Reads a model and does to it what the options ask for before any rule runs.
Model prepare_model(ModelSource& source, const Options& options, const RuleSet& rules,
                    Summary* summary = nullptr);

/// One model with its facts, and the selected rules and passes set up to run on it.
class Rewriting {
 public:
  Rewriting(Model model, const RuleSet& rules, const Selection& selection, const Options& options,
            TensorSource& store, std::optional<int64_t> max_rewrites);

  /// Runs to a fixed point. Throws Error if the rules never end.
  void run(bool with_targets, bool confirm = true);

  Model& model() { return model_; }
  Catalog& catalog() { return catalog_; }
  Folder& folder() { return folder_; }
  const Driver& driver() const { return driver_; }
  /// What the `warning` and `error` rules say of the model now, and the rewrites that were dropped.
  std::vector<Diagnostic> diagnostics();

 private:
  std::vector<Pass*> select(const Selection& selection, const Options& options);

  const RuleSet& rules_;
  Model model_;
  Catalog catalog_;
  NodeRunner runner_;
  Folder folder_;
  Matcher matcher_;
  std::vector<std::unique_ptr<Pass>> passes_;
  std::deque<RulePass> rule_passes_;
  std::vector<const Rule*> analyses_;
  Driver driver_;
};

}  // namespace rewrite
