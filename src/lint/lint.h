#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "interpreter/language/pack.h"
#include "src/report/diagnostics.h"

namespace rewrite {

struct LintOptions {
  /// Warnings count as errors.
  bool strict = false;
  /// A note for each rule says what the search has reached.
  bool coverage = false;
  /// A rule that rewrites and is not proved is an error.
  bool require_proof = false;
  /// No proofs, and no search for counterexamples.
  bool tests_only = false;
  /// Multiplies the effort of the search for counterexamples.
  int depth = 1;
  uint64_t seed = 0;
  /// Globs of rule ids; empty for all.
  std::vector<std::string> only;
  /// As for `Runtime::open`.
  std::filesystem::path runtime;
  /// Hears how many rules are done, and of how many.
  std::function<void(size_t, size_t)> progress;
};

/// Static checks, inline tests and the search for counterexamples. It forks, so no other thread
/// may be running.
LintReport lint(const RuleSet& rules, const LintOptions& options);

}  // namespace rewrite
