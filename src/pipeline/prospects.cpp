#include "src/pipeline/prospects.h"

#include <fmt/format.h>

namespace rewrite {
namespace {

bool waits_for(const Selection::Prospect& prospect, const Rule& rule, const Selection& selection,
               int64_t opset) {
  if (rule.message || rule.fallback || rule.stage == Stage::narrow || !selection.allows(rule))
    return false;
  const bool is_added = std::ranges::count(prospect.added, rule.target) > 0;
  if (!prospect.target.empty()) return is_added && rule.allows_opset(opset);
  return rule.allows_opset(std::max(opset, fusing_opset)) && rule.min_opset > 1 &&
         (is_added || (selection.has_target(rule.target) && opset < rule.min_opset));
}

}  // namespace

void survey_prospects(const Task& task, Catalog& catalog, Summary& summary) {
  // What is left to fuse is then made for the CPU.
  if (!task.options.quantize.empty()) return;
  const int64_t opset = catalog.opset();
  int64_t best = -1;
  // The opset comes first, and so wins a tie.
  for (const Selection::Prospect& prospect :
       task.selection.prospects(std::max(opset, fusing_opset))) {
    std::vector<const Rule*> waiting;
    for (const auto& rule : task.rules.rules) {
      if (waits_for(prospect, *rule, task.selection, opset)) waiting.push_back(rule.get());
    }
    const MatchCount count = count_matches(waiting, catalog);
    if (count.places == 0) continue;
    if (!prospect.target.empty()) summary.held_back[prospect.target] = count.places;
    if (count.saved_nodes <= std::exchange(best, std::max(best, count.saved_nodes))) continue;
    summary.hint = {prospect.flag, count.places};
  }
}

}  // namespace rewrite
