#include "src/pipeline/halving.h"

#include <fmt/format.h>

#include "interpreter/facts/inference.h"
#include "src/measure/budget.h"
#include "src/passes/float16.h"

namespace rewrite {
namespace {

constexpr int64_t worth_of_a_node = 4096;

NarrowingSite site_of(const Node* node) {
  NarrowingSite site{node->id, node->op->name, node->describe(), worth_of_a_node};
  for (const Value* input : node->inputs) {
    if (!input || !input->constant) continue;
    site.kind += input->facts.text();
    site.worth += input->constant->stored_bytes();
  }
  return site;
}

/// The marks are for the nodes of the plan, which is the same in a snapshot.
HalfConversion convert_marked(const Task& task, Rewriting& rewriting,
                              const std::vector<bool>& is_narrow) {
  HalfPlan plan = plan_float16(rewriting.catalog());
  size_t position = 0;
  std::erase_if(plan.narrowed, [&](const Node* /*node*/) { return !is_narrow[position++]; });
  const HalfConversion conversion =
      convert_to_float16(rewriting.catalog(), plan, task.options.float16_io);
  infer_model(rewriting.catalog());
  rewriting.run(Stage::narrow);
  return conversion;
}

}  // namespace

void convert_to_halves(const Task& task, Rewriting& rewriting, const Gauge& gauge,
                       Summary::Narrowing& result) {
  // A model of nothing but other domains' operators has no Cast.
  if (rewriting.catalog().model().opset() == 0) return;
  task.announce("converting to float16");
  const HalfPlan plan = plan_float16(rewriting.catalog());
  for (const auto& [node, reason] : plan.wide) result.wide[reason].push_back(node->describe());
  std::vector<NarrowingSite> sites;
  std::ranges::transform(plan.narrowed, std::back_inserter(sites), site_of);

  const auto measure = [&](const std::vector<bool>& marks) {
    task.announce(fmt::format("meeting the budget: trial {}", ++result.trials));
    Rewriting trial(&rewriting);
    convert_marked(task, trial, marks);
    const Loss loss = gauge.loss_of(trial);
    return gauge.has_real_samples() ? loss.bound : loss.error;
  };
  std::vector<bool> is_narrow(sites.size(), true);
  if (const std::optional<double> budget = gauge.budget()) {
    // What quantising has cost is there with every node wide, and must not pass for harm.
    const double spent =
        task.options.quantize.empty() ? 0 : measure(std::vector<bool>(sites.size()));
    const auto added = [&](const std::vector<bool>& marks) {
      return std::sqrt(std::max(0.0, std::pow(measure(marks), 2) - spent * spent));
    };
    const double left = std::sqrt(std::max(0.0, *budget * *budget - spent * spent));
    if (added(is_narrow) > left) is_narrow = fit_budget(sites, left, added);
  }
  for (size_t i = 0; i < sites.size(); ++i) {
    if (!is_narrow[i]) result.wide["it does the most harm"].push_back(sites[i].name);
    result.narrowed += is_narrow[i] && sites[i].kind != "Cast";
  }
  if (convert_marked(task, rewriting, is_narrow).floored_masks > 0)
    result.trades.emplace_back(
        "In float16 attention, a row that is masked throughout weighs its keys by their scores, "
        "and not equally.");
}

}  // namespace rewrite
