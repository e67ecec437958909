#pragma once

#include <array>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "interpreter/facts/catalog.h"
#include "interpreter/language/rule.h"
#include "interpreter/language/yaml.h"

namespace rewrite {

constexpr auto pack_keys =
    std::to_array<std::string_view>({"version", "defaults", "import", "include", "parameters",
                                     "define", "patterns", "targets", "ops", "rules"});
constexpr auto rule_keys = std::to_array<std::string_view>(
    {"id",        "doc",    "assumes", "trades",  "kind",     "optimizes", "numerics",
     "tolerance", "target", "stage",   "opset",   "priority", "once",      "fallback",
     "choice",    "cost",   "match",   "roots",   "siblings", "types",     "shapes",
     "shared",    "where",  "when",    "replace", "warning",  "error",     "tests"});
constexpr auto default_keys =
    std::to_array<std::string_view>({"kind", "optimizes", "numerics", "target", "stage", "opset",
                                     "priority", "fallback", "choice"});
constexpr std::array<std::string_view, 4> test_keys{"given", "set", "expect", "blocked_by"};
constexpr std::array<std::string_view, 9> op_keys{
    "domain", "name", "version", "doc", "types", "optional", "stored", "target", "definition"};
constexpr std::array<std::string_view, 2> opset_keys{"min", "max"};
constexpr std::array<std::string_view, 2> tolerance_keys{"absolute", "relative"};
constexpr std::array<std::string_view, 3> sibling_keys{"common", "where", "order"};
constexpr auto target_keys = std::to_array<std::string_view>(
    {"doc", "device", "runtime", "least_opset", "budget", "allowance", "includes", "when", "lacks",
     "has", "refuses", "avoids"});
constexpr auto form_keys =
    std::to_array<std::string_view>({"match", "types", "shapes", "where", "opset", "why"});

using Document = std::shared_ptr<const YamlDocument>;

/// Packs as they were read, from which rules can be loaded with any settings.
struct PackSources {
  std::vector<Document> packs;
  /// They give only the operators and targets that they declare and `packs` do not.
  std::vector<Document> libraries;
  /// What each item of an `import` names.
  std::map<const YamlNode*, Document> imports;
  /// Of the files that could not be read.
  std::vector<Diagnostic> diagnostics;
  /// Whether the rules of prebuilt packs may be left as outlines; see `Rule::whole`.
  bool may_outline = false;
};

/// The items of a pack's `import`. Throws PackError.
std::vector<const YamlNode*> imports_of(const YamlDocument& pack);

/// Loaded packs. Rules with errors are left out, and the errors are in `diagnostics`.
struct RuleSet {
  /// In the order in which they run.
  std::vector<std::unique_ptr<Rule>> rules;
  Declarations declarations;
  std::map<std::string, Target> targets;
  std::vector<Diagnostic> diagnostics;
  Settings settings;

  // What the rules point into.
  std::shared_ptr<const PackSources> sources;
  std::vector<std::unique_ptr<Definitions>> definitions;
};

/// Those that hold where the rule runs.
Declarations declarations_for(const Rule& rule, const RuleSet& rules);

/// Throws InputError for a setting that fits no parameter.
RuleSet load_packs(std::shared_ptr<const PackSources> sources, const Settings& settings = {});
/// Of packs that import nothing.
RuleSet load_packs(std::vector<SourceFile> packs);

}  // namespace rewrite
