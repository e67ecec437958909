#include "src/pipeline/precision.h"

#include <fmt/format.h>

#include <cmath>

#include "src/pipeline/halving.h"
#include "src/pipeline/quantizing.h"

namespace rewrite {
namespace {

/// Past it, a result has little to do with the original.
constexpr double gross_error = 0.5;

[[noreturn]] void fail(const Task& task, const std::string& cause) {
  throw Error(Error::Kind::finding, fmt::format("error: {}: {}", task.source.name(), cause));
}

void measure_error(const Task& task, const Rewriting& rewriting, const Gauge& gauge,
                   Summary& summary) {
  task.announce("measuring the error");
  Loss loss;
  try {
    loss = gauge.yardstick()->loss_of(rewriting.runnable());
  } catch (const RuntimeError& error) {
    fail(task, fmt::format("check failed: with smaller numbers the model does not run: {}",
                           error.what()));
  }
  const bool is_asked_for = task.options.check || gauge.budget();
  if (!loss.is_measured && loss.error == 0) {
    const std::string cause = "on these inputs no output has a finite number";
    if (is_asked_for) fail(task, "no error can be measured, as " + cause);
    return summary.warn("unmeasured", "the error was not measured, as " + cause);
  }
  if (gauge.budget() && loss.error > *gauge.budget())
    fail(task, fmt::format("the error of output \"{}\" is {:.3g} with every node left wide, so a "
                           "--max-error of {} cannot be met",
                           loss.output, loss.error, *gauge.budget()));
  if (!gauge.budget() && loss.error > gross_error) {
    const std::string finding = fmt::format(
        "with smaller numbers output \"{}\" {}; with --inputs or --max-error the worst nodes stay "
        "wide",
        loss.output,
        std::isinf(loss.error) ? "has another shape, or is no longer finite"
                               : fmt::format("has an error of {:.3g}", loss.error));
    if (is_asked_for) fail(task, "check failed: " + finding);
    summary.warn("large-error", finding);
  }
  Summary::Narrowing& result = *summary.narrowing;
  result.error = loss.error;
  result.worst_output = loss.output;
  result.divergence = loss.divergence;
  result.agreement = loss.agreement;
  result.basis = gauge.basis();
}

}  // namespace

void reduce_precision(const Task& task, Rewriting& rewriting, const Gauge& gauge,
                      Summary& summary) {
  const Options& options = task.options;
  Summary::Narrowing& result = summary.narrowing.emplace();
  result.budget = gauge.budget();
  if (!options.quantize.empty()) quantize(task, rewriting, gauge, result);
  if (options.float16 || options.float16_io) convert_to_halves(task, rewriting, gauge, result);
  if (result.narrowed == 0)
    summary.warn("nothing-narrowed",
                 result.wide.empty()
                     ? "no node was narrowed: the model has no float computation or large weight"
                     : "no node was narrowed, as " + result.wide.begin()->first);
}

void report_precision(const Task& task, const Rewriting& rewriting, const Gauge& gauge,
                      Summary& summary) {
  if (gauge.yardstick()) return measure_error(task, rewriting, gauge, summary);
  if (!task.options.quantize.empty())
    summary.warn("unmeasured", "the error was not measured, as " + gauge.basis());
}

}  // namespace rewrite
