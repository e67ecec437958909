#include "src/pipeline/quantizing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "interpreter/graph/traversal.h"
#include "src/measure/calibrator.h"
#include "src/pipeline/scheme_search.h"
#include "src/runtime/weight_operators.h"

namespace rewrite {
namespace {

constexpr int64_t smallest_listed_weight = 4096;

bool is_wide_weight(const Value* value) {
  return value && value->constant && is_real(value->constant->type) &&
         value->constant->size() >= smallest_listed_weight &&
         std::ranges::count_if(value->constant->dims, [](int64_t size) { return size > 1; }) > 1;
}

/// What stopped the rule that came nearest.
std::string reason_to_stay_wide(Node& node, std::span<const Rule* const> rules,
                                Rewriting& rewriting) {
  if (node.kept) return "it is kept";
  std::optional<Miss> nearest;
  for (const Rule* rule : rules) {
    if (!rule->may_start_at(node.op)) continue;
    const Attempt attempt =
        attempt_rule(rule->whole(), node, rewriting.catalog(), rewriting.folder());
    if (!attempt.misses.empty() && (!nearest || attempt.misses[0].is_nearer_than(*nearest)))
      nearest = attempt.misses[0];
  }
  if (!nearest || nearest->stage == Miss::Stage::pattern ||
      (nearest->stage == Miss::Stage::where && nearest->reason.find("op is") != std::string::npos))
    return fmt::format("no scheme is for a weight in this place of {}", node.op->full_name());
  if (nearest->stage != Miss::Stage::where) return nearest->reason;
  return fmt::format("the condition \"{}\" fails", nearest->span.in_rule().view());
}

void list_passed_over(std::span<const RuleSite> sites, std::span<const Rule* const> rules,
                      Rewriting& rewriting, Summary::Narrowing& result) {
  HashSet<const Node*> covered;
  for (const RuleSite& site : sites) {
    covered.insert(site.node);
    for (const Value* input : site.node->inputs) covered.insert(input ? input->producer : nullptr);
  }
  for (Node* node : all_sorted_nodes(*rewriting.model().graph)) {
    if (!covered.contains(node) && node->bodies().empty() &&
        (node->kept || std::ranges::any_of(node->inputs, is_wide_weight)))
      result.wide[reason_to_stay_wide(*node, rules, rewriting)].push_back(node->describe());
  }
}

}  // namespace

void quantize(const Task& task, Rewriting& rewriting, const Gauge& gauge,
              Summary::Narrowing& result) {
  task.announce("quantizing");
  std::optional<Calibrator> calibrator;
  const auto calibrate = [&] {
    if (gauge.calibration().empty()) return;
    rewriting.model().calibration =
        &calibrator.emplace(rewriting.runner().runtime(), rewriting.runnable(), gauge.calibration(),
                            [&](std::string_view status) { task.announce(status); });
  };
  calibrate();
  // The rules that lose nothing come first, and what they change is measured again.
  const int64_t changes = rewriting.driver().change_count();
  rewriting.run(Stage::narrow);
  if (rewriting.driver().change_count() > changes) calibrate();

  std::vector<const Rule*> rules;
  for (const auto& rule : task.rules.rules) {
    if (rule->stage == Stage::narrow && rule->needs_permit() && !rule->message &&
        task.selection.includes(*rule))
      rules.push_back(rule.get());
  }
  const bool searches = gauge.yardstick() && gauge.budget().has_value();
  std::optional<RoundingMemory> memory;
  if (searches) memory.emplace();
  Rewriting survey(&rewriting);
  const std::vector<RuleSite> sites = find_sites(rules, survey.catalog());
  list_passed_over(sites, rules, survey, result);
  const SchemeSearch search(task, rewriting, survey, sites, searches ? &gauge : nullptr);

  HashSet<uint32_t> done;
  rewriting.permit = search.permit();
  rewriting.run(Stage::narrow, [&](const Description& rule, const Replacement& replacement,
                                   std::span<Node* const> /*matched*/) {
    if (rule.needs_permit() && !replacement.roots.empty())
      done.insert(site_key(*replacement.roots[0]));
  });
  rewriting.permit = {};
  rewriting.model().calibration = nullptr;

  result.trials += search.trials();
  for (size_t i = 0; i < sites.size(); ++i) {
    Summary::Narrowing::Layer layer = search.layer(i);
    if (done.contains(sites[i].key())) {
      ++result.narrowed;
    } else if (layer.scheme.empty() && search.has_choice(i)) {
      result.wide["it does the most harm"].push_back(layer.node);
    } else {
      result.wide[reason_to_stay_wide(*sites[i].node, sites[i].rules, survey)].push_back(
          layer.node);
      layer.scheme.clear();
    }
    result.layers.push_back(std::move(layer));
  }
}

}  // namespace rewrite
