#include "src/job/prospects.h"

#include <fmt/format.h>

namespace rewrite {
namespace {

/// The newest that a built-in fusion needs, and that the supported runtimes all run.
constexpr int64_t fusing_opset = 23;

}  // namespace

void survey_prospects(const Task& task, Catalog& catalog, Summary& summary) {
  const int64_t opset = catalog.opset();
  // The opset goes under the empty name, and so wins a tie.
  std::map<std::string, std::vector<const Rule*>> waiting;
  for (const auto& rule : task.rules.rules) {
    if (rule->message) continue;
    if (task.selection.holds_back(*rule) && rule->allows_opset(opset))
      waiting[rule->target].push_back(rule.get());
    if (task.selection.includes(*rule) && opset < rule->min_opset &&
        rule->allows_opset(fusing_opset) && !task.options.opset)
      waiting[""].push_back(rule.get());
  }
  int64_t best = -1;
  for (const auto& [target, rules] : waiting) {
    const MatchCount count = count_matches(rules, catalog);
    if (count.places == 0) continue;
    if (!target.empty()) summary.held_back[target] = count.places;
    if (count.saved_nodes <= std::exchange(best, std::max(best, count.saved_nodes))) continue;
    summary.hint = {target.empty() ? fmt::format("--opset {}", fusing_opset) : "--target " + target,
                    count.places};
  }
}

}  // namespace rewrite
