#pragma once

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "interpreter/engine/driver.h"
#include "interpreter/engine/rule_pass.h"
#include "src/model/load.h"
#include "src/packs/selection.h"
#include "src/passes/passes.h"
#include "src/pipeline/summary.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

/// What every step of a job works from.
struct Task {
  const RuleSet& rules;
  ModelSource& source;
  const Options& options;
  Selection selection{options, rules};
  /// See `owners_to_shelter`.
  std::set<const char*> sheltered;

  bool narrows() const {
    return !options.quantize.empty() || options.float16 || options.float16_io;
  }

  bool has_inputs() const {
    return !options.inputs.empty() || !options.input_files.empty() || !options.input_arrays.empty();
  }
  void announce(std::string_view stage) const {
    if (options.progress) options.progress(stage);
  }
};

/// The model with the interface that the options ask for, and otherwise as it came.
Model read_original(const Task& task, Summary* summary = nullptr);

/// The model with its sizes fixed and its initializers frozen, but not yet cut or renamed.
Model read_whole(const Task& task, Summary* summary = nullptr);

/// One model with its facts, and the selected rules and passes set up to run on it.
class Rewriting {
 public:
  /// Reads the model, and does to it what the options ask for before any rule runs.
  Rewriting(const Task& task, std::optional<int64_t> max_rewrites, Summary* summary = nullptr);

  /// A trial: it goes on from a snapshot of `base`, which must outlive it.
  explicit Rewriting(const Rewriting* base);

  /// A trial on a part of the model of `base`.
  Rewriting(const Rewriting* base, Model part);

  /// Where the rules that need a permit may fire. While it is empty, nowhere.
  Permit permit;

  /// Runs the stages up to `last` to a fixed point. Throws Error if the rules never end.
  void run(Stage last = Stage::fuse, ChangeWatcher watch = {});
  /// The last touches to the interface.
  void finish(Summary* summary = nullptr);
  /// Only what the passes do before any rule has its turn.
  void run_passes();

  Model& model() { return model_; }
  /// A snapshot with the definitions that the model's file may leave out.
  Model runnable() const;
  bool has_relied_on_names() const;
  /// Whether a target, or an older opset, cannot take all of ONNX.
  bool is_restricted() const;
  Catalog& catalog() { return catalog_; }
  Folder& folder() { return folder_; }
  NodeRunner& runner() { return runner_; }
  /// Once it has run.
  const Driver& driver() const { return *driver_; }

  /// What the `warning` and `error` rules say of the model now, and the rewrites that were dropped.
  std::vector<Diagnostic> diagnostics();

 private:
  void choose_passes();
  void start_driver(std::vector<Pass*> passes);
  /// Returns whether anything changed.
  bool drive(Stage last);

  const Task& task_;
  std::optional<int64_t> max_rewrites_;
  /// Of a trial, so that its weights leave the disk with it.
  TensorStore own_store_;
  Model model_;
  /// With an `--opset` below the model's: what refuses the nodes that have no form there.
  std::shared_ptr<const Target> older_opset_;
  Catalog catalog_;
  NodeRunner runner_;
  Folder folder_;
  Matcher matcher_;
  std::vector<std::unique_ptr<Pass>> passes_;
  std::deque<RulePass> rule_passes_;
  std::vector<const Rule*> analyses_;
  Fallbacks fallbacks_{catalog_, folder_,
                       [this](Node& node) { return defining_nodes(node, catalog_); }};
  bool has_run_ = false;
  ChangeWatcher watch_;
  std::unique_ptr<Driver> driver_;
};

}  // namespace rewrite
