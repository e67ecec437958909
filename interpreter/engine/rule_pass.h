#pragma once

#include <vector>

#include "interpreter/engine/fallbacks.h"
#include "interpreter/engine/folder.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/engine/pass.h"

namespace rewrite {

/// Whether a rule that needs a permit may fire at a node.
using Permit = std::function<bool(const Rule&, Node&)>;

/// A rule that rewrites, as a pass.
class RulePass final : public Pass {
 public:
  /// Without `fallbacks` or `permit`, a fallback or a choice fires wherever it matches.
  RulePass(const Rule& rule, Catalog& catalog, Matcher& matcher, Folder& folder,
           Fallbacks* fallbacks = nullptr, const Permit* permit = nullptr)
      : rule_(rule),
        catalog_(catalog),
        matcher_(matcher),
        folder_(folder),
        fallbacks_(rule.fallback ? fallbacks : nullptr),
        permit_(rule.needs_permit() ? permit : nullptr) {}

  const Description& description() const override { return rule_; }
  int size() const override { return rule_.size; }
  std::vector<Signature> requirements(const Operator* op) const override;
  void forget() override { matcher_.forget(); }
  bool prefers_old_nodes() const override { return rule_.roots.size() > 1; }
  bool defers(Node& node) override;
  bool wants(Node& node) override;
  bool run(Node& node, Editor& editor) override;

  /// A replacement that contradicted what it was to replace.
  struct Dropped {
    std::string node;
    Miss miss;
  };
  /// The first of them.
  const std::optional<Dropped>& dropped() const { return dropped_; }
  /// Whether a rewrite took input axes of one name to be equal.
  bool has_relied_on_names() const { return has_relied_on_names_; }

 private:
  const Rule& whole();
  bool may_apply(Node& node);

  /// It may be an outline.
  const Rule& rule_;
  const Rule* whole_ = nullptr;
  HashMap<const Operator*, bool> admitted_;
  Catalog& catalog_;
  Matcher& matcher_;
  Folder& folder_;
  Fallbacks* fallbacks_;
  const Permit* permit_;
  std::optional<Dropped> dropped_;
  bool has_relied_on_names_ = false;
};

/// What the `warning` and `error` rules among these say of the model.
std::vector<Diagnostic> run_analyses(std::span<const Rule* const> rules, Catalog& catalog);

struct MatchCount {
  int64_t places = 0;
  /// If each place became one node.
  int64_t saved_nodes = 0;
};

/// Where these rules match at any opset, with no node in two places. Nothing is changed.
MatchCount count_matches(std::span<const Rule* const> rules, Catalog& catalog);

/// What a rule would do at one node, found without changing anything.
struct Attempt {
  bool fires = false;
  /// The nodes of the match that does.
  std::vector<Node*> nodes;
  /// Of a `warning` or `error` rule that fires.
  std::string message;
  /// Nearest first.
  std::vector<Miss> misses;
};

Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder);
/// One matcher for many nodes gathers a large group of siblings that it refuses only once.
Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder,
                     Matcher& matcher);

}  // namespace rewrite
