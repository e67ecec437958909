#pragma once

#include <span>
#include <string>
#include <vector>

#include "interpreter/language/source.h"

namespace rewrite {

/// What `rewrite lint` found out about one rule.
struct RuleVerdict {
  std::string id;
  /// "passed", "failed", "unverified", or "reports" for a rule that rewrites nothing.
  std::string status;
  int64_t tests = 0;
  /// Those that the guards accepted and that were executed.
  int64_t instances = 0;
  /// The measured error of a lossy rule, or the types of which every value was tried; or empty.
  std::string remark;
  bool is_proved = false;
  /// What the proof covers, or why there is none.
  std::string proof;
};

struct LintReport {
  std::vector<Diagnostic> diagnostics;
  std::vector<RuleVerdict> rules;

  int64_t count(Severity severity) const;
};

std::string lint_summary(const LintReport& report, bool colour);
std::string lint_json(const LintReport& report);
/// SARIF 2.1.0.
std::string lint_sarif(const LintReport& report, std::string_view version);
/// Workflow commands that GitHub Actions shows as annotations.
std::string lint_annotations(const LintReport& report);

}  // namespace rewrite
