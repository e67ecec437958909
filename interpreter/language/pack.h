#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "interpreter/facts/catalog.h"
#include "interpreter/language/rule.h"
#include "interpreter/language/yaml.h"

namespace rewrite {

constexpr std::array<std::string_view, 4> pack_keys{"version", "define", "ops", "rules"};
constexpr std::array<std::string_view, 16> rule_keys{
    "id",    "doc",   "kind",   "optimizes", "numerics", "target",  "opset", "priority",
    "match", "types", "shared", "where",     "replace",  "warning", "error", "tests"};
constexpr std::array<std::string_view, 3> test_keys{"given", "expect", "blocked_by"};
constexpr std::array<std::string_view, 6> op_keys{"domain", "name",  "version",
                                                  "doc",    "types", "definition"};
constexpr std::array<std::string_view, 2> opset_keys{"min", "max"};

/// Loaded packs. Rules with errors are left out, and the errors are in `diagnostics`.
struct RuleSet {
  /// In the order in which they run.
  std::vector<std::unique_ptr<Rule>> rules;
  Declarations declarations;
  std::vector<Diagnostic> diagnostics;
  /// What the rules point into.
  std::vector<std::unique_ptr<YamlDocument>> documents;
};

/// `libraries` give only the operators that they declare and `packs` do not.
RuleSet load_packs(std::vector<SourceFile> packs, std::vector<SourceFile> libraries = {});

}  // namespace rewrite
