#include "src/pipeline/other_runtimes.h"

#include <fmt/format.h>

#include "src/measure/distance.h"
#include "src/measure/npz.h"
#include "src/measure/other_runtime.h"

namespace rewrite {
namespace {

/// Another runtime has other kernels for everything, so it gets this many times the tolerance.
constexpr double foreign_slack = 5;

/// Some runtimes add or drop axes of size 1, and narrow their integers.
double error_between(const TensorPtr& expected, const TensorPtr& actual) {
  const auto squeezed = [](std::vector<int64_t> dims) { return std::erase(dims, 1), dims; };
  if (squeezed(expected->dims) != squeezed(actual->dims)) return INFINITY;
  Distance distance;
  distance.add(*expected, *make_tensor(expected->type, expected->dims,
                                       converted(actual, expected->type)->data));
  return distance.error();
}

/// Returns what became of it, in words.
std::string check_in(const std::string& name, const Task& task, Rewriting& rewriting,
                     const Sample& sample, double tolerance) {
  const auto fail = [&](const std::string& cause) {
    throw Error(Error::Kind::finding, fmt::format("error: {}: check failed in {} at {}: {}",
                                                  task.source.name(), name, sample.label, cause));
  };
  const Model model = rewriting.runnable();
  const Feed feed = feed_for(model, sample.feed);
  ModelRun here(rewriting.runner().runtime(), model, ModelRun::Way::as_written);
  const Outputs expected = here.run(feed);
  if (!std::ranges::all_of(feed, [](const auto& entry) { return fits_npy(*entry.second); }) ||
      !std::ranges::all_of(model.graph->outputs,
                           [](const Port& port) { return is_plain(port.value->facts.type); }))
    return fmt::format("It was not run in {}, as only tensors of numbers can be handed over.",
                       name);
  const ForeignRun run = run_elsewhere(name, rewriting.model(), feed, !task.options.no_definitions);
  if (run.outcome == ForeignRun::Outcome::not_installed)
    return fmt::format("It was not run in {}, whose Python package is not installed.", name);
  if (run.outcome == ForeignRun::Outcome::refused) fail("the result does not run: " + run.words);
  if (here.random_count() > 0)
    return fmt::format("It runs in {} {} too, which draws other random numbers.", name, run.words);
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double error = error_between(expected[i].tensors.at(0), run.outputs[i]);
    if (!(error <= tolerance))
      fail(fmt::format("output \"{}\" has an error of {:.3g}", expected[i].name, error));
    largest = std::max(largest, error);
  }
  return fmt::format("It runs in {} {} too, with an error of {:.2g}.", name, run.words, largest);
}

}  // namespace

void check_in_other_runtimes(const Task& task, Rewriting& rewriting, const Reference& reference,
                             Summary& summary) {
  double tolerance = foreign_slack * std::max(reference.tolerance(), 2e-4);
  // One number that rounds the other way moves a narrow model as far as narrowing did.
  if (summary.narrowing)
    tolerance = std::max(2e-2, 2 * summary.narrowing->error.value_or(0) + tolerance);
  for (const Target* target : task.selection.targets()) {
    if (target->runtime.empty()) continue;
    task.announce("checking in " + target->runtime);
    summary.other_checks.push_back(
        check_in(target->runtime, task, rewriting, reference.regular_samples().at(0), tolerance));
  }
}

}  // namespace rewrite
