#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "interpreter/language/pack.h"
#include "src/report/diagnostics.h"

namespace rewrite {

struct LintOptions {
  /// Warnings count as errors.
  bool strict = false;
  /// No search for counterexamples.
  bool tests_only = false;
  /// Multiplies the effort of the search for counterexamples.
  int depth = 1;
  uint64_t seed = 0;
  /// Globs of rule ids; empty for all.
  std::vector<std::string> only;
  /// As for `Runtime::open`.
  std::filesystem::path runtime;
};

/// Static checks, inline tests and the search for counterexamples. It forks, so no other thread
/// may be running.
LintReport lint(const RuleSet& rules, const LintOptions& options);

}  // namespace rewrite
