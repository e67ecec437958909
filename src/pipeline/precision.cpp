#include "src/pipeline/precision.h"

#include <fmt/format.h>

#include <cmath>

#include "src/measure/budget.h"
#include "src/pipeline/check.h"

namespace rewrite {
namespace {

/// Past it, a result has little to do with the original.
constexpr double gross_error = 0.5;

[[noreturn]] void fail(const Task& task, const std::string& cause) {
  throw Error(Error::Kind::finding, fmt::format("error: {}: {}", task.source.name(), cause));
}

Reference::Loss loss_of(const Task& task, Rewriting& rewriting, const Reference& reference) {
  try {
    return reference.loss_of(rewriting.runnable());
  } catch (const RuntimeError& error) {
    fail(task, fmt::format("check failed: with smaller numbers the model does not run: {}",
                           error.what()));
  }
}

std::set<uint32_t> nodes_of(std::span<const NarrowingSite> sites,
                            const std::vector<bool>& is_narrow) {
  std::set<uint32_t> spared;
  for (size_t i = 0; i < sites.size(); ++i) {
    if (!is_narrow[i]) spared.insert(sites[i].nodes.begin(), sites[i].nodes.end());
  }
  return spared;
}

/// The nodes that must stay wide for the budget to be met.
std::set<uint32_t> spare_for_budget(const Task& task, const Rewriting& rewriting,
                                    const Reference& reference, Summary::Narrowing& result) {
  std::vector<NarrowingSite> sites;
  const auto measure = [&](const std::set<uint32_t>& spared) {
    Rewriting trial(&rewriting);
    Narrowed narrowed = narrow(task, trial, spared);
    if (sites.empty()) sites = std::move(narrowed.sites);
    return loss_of(task, trial, reference).error;
  };
  if (measure({}) <= *result.budget) return {};
  const std::vector<bool> is_narrow =
      fit_budget(sites, *result.budget, [&](const std::vector<bool>& marks) {
        task.announce(fmt::format("meeting the budget: trial {}", ++result.trials));
        return measure(nodes_of(sites, marks));
      });
  for (size_t i = 0; i < sites.size(); ++i) {
    if (!is_narrow[i]) result.wide["it does the most harm"].push_back(sites[i].name);
  }
  return nodes_of(sites, is_narrow);
}

}  // namespace

void reduce_precision(const Task& task, Rewriting& rewriting, const Reference* reference,
                      Summary& summary) {
  Summary::Narrowing& result = summary.narrowing.emplace();
  result.budget = task.options.max_error;
  Narrowed all = narrow(
      task, rewriting,
      result.budget ? spare_for_budget(task, rewriting, *reference, result) : std::set<uint32_t>());
  result.narrowed = std::ssize(all.sites);
  result.wide.merge(all.wide);
  result.trades = std::move(all.trades);
  if (result.narrowed == 0)
    summary.warn("nothing-narrowed",
                 result.wide.empty()
                     ? "no node was narrowed: the model has no float computation or large weight"
                     : "no node was narrowed, as " + result.wide.begin()->first);
  if (!reference) return;

  const Reference::Loss loss = loss_of(task, rewriting, *reference);
  if (!loss.is_measured && loss.error == 0)
    fail(task, "no error can be measured, as on these inputs no output has a finite number");
  if (result.budget && loss.error > *result.budget)
    fail(task, fmt::format("the error of output \"{}\" is {:.3g} with every node left wide, so "
                           "--max-error {} cannot be met",
                           loss.output, loss.error, *result.budget));
  if (!result.budget && loss.error > gross_error)
    fail(task,
         fmt::format("check failed: with smaller numbers output \"{}\" {}; --max-error leaves "
                     "the worst nodes wide",
                     loss.output,
                     std::isinf(loss.error) ? "has another shape, or is no longer finite"
                                            : fmt::format("has an error of {:.3g}", loss.error)));
  result.error = loss.error;
  result.worst_output = loss.output;
}

}  // namespace rewrite
