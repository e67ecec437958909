#include "src/job/precision.h"

#include <fmt/format.h>

#include <cmath>

#include "src/job/budget.h"
#include "src/job/check.h"

namespace rewrite {
namespace {

/// Past it, a result has little to do with the original.
constexpr double gross_error = 0.5;

[[noreturn]] void fail(const Task& task, const std::string& cause) {
  throw Error(Error::Kind::finding, fmt::format("error: {}: {}", task.source.name(), cause));
}

double error_of(const Task& task, Rewriting& rewriting, const Reference& reference) {
  try {
    const WithDefinitions complete(rewriting.catalog());
    return reference.error_of(rewriting.model());
  } catch (const RuntimeError& error) {
    fail(task, fmt::format("check failed: with smaller numbers the model does not run: {}",
                           error.what()));
  }
}

std::unique_ptr<Rewriting> rewritten_with(const Task& task, std::span<const NarrowingSite> sites,
                                          const std::vector<bool>& is_narrow) {
  std::set<uint32_t> spared;
  for (size_t i = 0; i < sites.size(); ++i) {
    if (!is_narrow[i]) spared.insert(sites[i].nodes.begin(), sites[i].nodes.end());
  }
  auto rewriting = std::make_unique<Rewriting>(task, task.options.max_rewrites);
  rewriting->run();
  narrow(task, *rewriting, spared);
  return rewriting;
}

}  // namespace

Summary::Narrowing reduce_precision(const Task& task, std::unique_ptr<Rewriting>& rewriting,
                                    const Reference* reference) {
  const Narrowed all = narrow(task, *rewriting, {});
  Summary::Narrowing result{std::ssize(all.sites), all.wide, {}, task.options.max_error};
  if (!reference) return result;
  double error = error_of(task, *rewriting, *reference);
  const double limit = result.budget.value_or(gross_error);
  if (result.budget && error > limit) {
    // Each trial has its own store, so that its weights leave the disk with it.
    Options quiet = task.options;
    quiet.progress = [&](std::string_view /*stage*/) {
      task.announce(fmt::format("meeting the budget: trial {}", result.trials));
    };
    const std::vector<bool> is_narrow =
        fit_budget(all.sites, limit, [&](const std::vector<bool>& marks) {
          ++result.trials;
          ModelSource source = task.source.fresh_copy();
          const Task trial{task.rules, source, quiet};
          return error_of(trial, *rewritten_with(trial, all.sites, marks), *reference);
        });
    rewriting = rewritten_with(task, all.sites, is_narrow);
    error = error_of(task, *rewriting, *reference);
    for (size_t i = 0; i < all.sites.size(); ++i) {
      if (!is_narrow[i])
        result.wide["it does the most harm"].push_back(all.sites[i].name), --result.narrowed;
    }
  }
  if (error > limit) {
    fail(task,
         result.budget
             ? fmt::format(
                   "the error is {:.3g} with every node left wide, so --max-error {} cannot be met",
                   error, limit)
             : fmt::format(
                   "check failed: with smaller numbers {}; --max-error leaves the worst nodes wide",
                   std::isinf(error) ? "an output has another shape, or is no longer finite"
                                     : fmt::format("the error is {:.3g}", error)));
  }
  result.error = error;
  return result;
}

}  // namespace rewrite
