#pragma once

#include <absl/functional/function_ref.h>

#include <set>
#include <string>
#include <vector>

#include "interpreter/engine/match.h"
#include "interpreter/language/pack.h"
#include "src/lint/lint.h"
#include "src/lint/proof/prover.h"
#include "src/lint/search/instance.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

struct SearchResult {
  /// Instances at which the rule fired and both graphs were compared.
  int64_t tried = 0;
  /// Some of the instances at which it fired.
  std::vector<Instance> accepted;
  std::optional<Diagnostic> counterexample;
  std::optional<Diagnostic> runtime_fault;
  /// The solver's word, which counts only if `tried` shows that the rule can fire.
  Proof proof{false, "the solver crashed"};
  bool changes_sign_of_zero = false;
  /// The types of which every value was tried, in some instance.
  std::set<std::string> exhausted_types;
  /// Of a lossy rule, one for each instance.
  std::vector<double> errors;
  std::string coverage;
  /// Why nothing was tried, or why the replacement could not always be run.
  std::string obstacle;
};

/// Looks for a graph that the rule rewrites wrongly, first with the solver, and then starting from
/// its pattern and from `seeds`. `may_run` is asked before each instance is executed.
SearchResult search(const Rule& rule, const Declarations& declarations,
                    const std::vector<Instance>& seeds, const LintOptions& options,
                    NodeRunner& runner, absl::FunctionRef<bool()> may_run);

/// The node at which a rule's pattern and guards first match, or null.
Node* find_match(
    const Rule& rule, Catalog& catalog,
    absl::FunctionRef<void(const Match&)> look = [](const Match& /*match*/) {});

}  // namespace rewrite
