#pragma once

#include <vector>

#include "interpreter/engine/folder.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/engine/pass.h"

namespace rewrite {

/// A rule that rewrites, as a pass.
class RulePass final : public Pass {
 public:
  RulePass(const Rule& rule, Catalog& catalog, Matcher& matcher, Folder& folder)
      : rule_(rule), catalog_(catalog), matcher_(matcher), folder_(folder) {}

  const Description& description() const override { return rule_; }
  int size() const override { return rule_.size; }
  std::vector<Signature> requirements(const Operator* op) const override;
  bool wants(Node& node) override;
  bool run(Node& node, Editor& editor) override;

  /// A warning for the first replacement that contradicted what it was to replace.
  const std::optional<Diagnostic>& dropped() const { return dropped_; }

 private:
  const Rule& rule_;
  Catalog& catalog_;
  Matcher& matcher_;
  Folder& folder_;
  std::optional<Diagnostic> dropped_;
};

/// What the `warning` and `error` rules among these say of the model.
std::vector<Diagnostic> run_analyses(std::span<const Rule* const> rules, Catalog& catalog);

/// The text of a rule's `warning` or `error` for one match.
std::string format_message(const Match& match, int64_t opset);

/// What a rule would do at one node, found without changing anything.
struct Attempt {
  bool fires = false;
  /// Of a `warning` or `error` rule that fires.
  std::string message;
  /// Nearest first.
  std::vector<Miss> misses;
};

Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder);

}  // namespace rewrite
