#include "src/pipeline/pipeline.h"

#include <algorithm>

#include "interpreter/graph/traversal.h"
#include "src/packs/pack_files.h"
#include "src/pipeline/bench.h"
#include "src/pipeline/broken_bodies.h"
#include "src/pipeline/check.h"
#include "src/pipeline/findings.h"
#include "src/pipeline/growth_limit.h"
#include "src/pipeline/other_runtimes.h"
#include "src/pipeline/precision.h"
#include "src/pipeline/prospects.h"
#include "src/pipeline/tuning.h"

namespace rewrite {
namespace {

void require_sound(const Options& options) {
  const auto require_limit = [](const std::string& flag, const auto& limit) {
    if (!(limit.value_or(0) >= 0))
      throw InputError("--" + flag + ": a limit must be a number, and cannot be negative");
  };
  require_limit("max-rewrites", options.max_rewrites);
  require_limit("max-fold-bytes", options.max_fold_bytes);
  require_limit("unroll", options.unroll);
  require_limit("bench-threads", options.bench_threads);
  require_limit("tolerance", options.tolerance);
  require_limit("max-error", options.max_error);
  require_limit("tune-time", options.tune_time);
  if (options.max_error && !options.float16 && !options.float16_io && options.quantize.empty())
    throw InputError("--max-error is a budget for --quantize or --float16");
  if (!options.calibrate.empty() && options.quantize.empty())
    throw InputError("--calibrate gives the samples for --quantize");
  if (options.tune_time && !options.tune) throw InputError("--tune-time is a limit for --tune");
  growth_limit(options, 0, false);
  if (!options.runtime.empty()) Runtime::open(options.runtime);
}

void summarise(const Task& task, Rewriting& rewriting, Summary& summary) {
  const Driver& driver = rewriting.driver();
  summary.parameters = task.rules.settings;
  summary.opset_after = rewriting.model().opset();
  summary.operators_after = count_operators(*rewriting.model().graph);
  for (OperatorCounts* counts : {&summary.operators_before, &summary.operators_after})
    counts->erase("Constant");
  summary.stopped_early = driver.change_count() == task.options.max_rewrites;
  summary.oversize = driver.oversize();
  summary.relies_on_names = rewriting.has_relied_on_names();
  for (const Tally& tally : driver.tallies()) {
    if (tally.count > 0) summary.fired.push_back({*tally.description, tally.count, tally.example});
  }
  std::ranges::sort(summary.fired, [](const auto& a, const auto& b) {
    return std::tie(b.count, a.description.id) < std::tie(a.count, b.description.id);
  });
  summary.overridable_weights = std::ranges::count_if(
      rewriting.model().graph->inputs, [](const Port& port) { return port.fallback != nullptr; });
  if (!rewriting.is_restricted()) survey_prospects(task, rewriting.catalog(), summary);
}

Summary run_task(const Task& task, absl::FunctionRef<int64_t(const Model&)> write) {
  const Options& options = task.options;
  Summary summary;
  std::optional<Tuner> tuner;
  if (options.tune || !options.tuning.empty()) tuner.emplace(task);
  task.announce("reading");
  auto rewriting = std::make_unique<Rewriting>(task, options.max_rewrites, &summary);
  std::optional<Gauge> gauge;
  if (task.narrows()) gauge.emplace(task);
  task.announce("rewriting");
  rewriting->run();
  if (task.sheltered.empty()) {
    Task careful = task;
    careful.sheltered = owners_to_shelter(task, *rewriting);
    if (!careful.sheltered.empty()) return run_task(careful, write);
  }
  if (tuner) tuner->begin(rewriting->model());
  std::optional<Reference> reference;
  const bool has_samples = task.has_inputs();
  if (options.check || has_samples || (options.max_error && options.calibrate.empty())) {
    task.announce("checking");
    reference.emplace(make_reference(task, rewriting->runner().runtime()));
  }
  if (gauge) {
    // The other rules are held to the strict tolerance first, as the narrowing would hide their
    // faults.
    if (reference) check_result(task, *rewriting, *reference, summary);
    gauge->prepare(rewriting->runner().runtime(), reference ? &*reference : nullptr);
    if (tuner) gauge->timer = tuner->scheme_timer();
    reduce_precision(task, *rewriting, *gauge, summary);
  } else if (task.selection.has_stage(Stage::narrow)) {
    rewriting->run(Stage::narrow);
  }
  const Sample* timed = reference && has_samples && options.bench_dims.empty()
                            ? &reference->sample(reference->labels()[0])
                            : nullptr;
  if (tuner)
    summary.tuning =
        tuner->make_choices(*rewriting, timed, reference && !gauge ? &*reference : nullptr);
  if (gauge) report_precision(task, *rewriting, *gauge, summary);
  require_acceptable(task, *rewriting, summary);
  rewriting->finish(&summary);
  review_result(task, *rewriting, summary);
  summarise(task, *rewriting, summary);
  if (reference && !task.narrows()) check_result(task, *rewriting, *reference, summary);
  if (reference) check_in_other_runtimes(task, *rewriting, *reference, summary);
  if (options.bench || (!options.bench_dims.empty() && !tuner))
    summary.bench = bench_result(task, *rewriting, timed);
  if (reference) rewriting->runner().runtime();
  if (const Runtime* runtime = rewriting->runner().runtime_if_used())
    summary.runtime = runtime->version;
  task.announce("writing");
  summary.bytes_after = write(rewriting->model());
  if (tuner) tuner->finish();
  if (options.exit_follows) std::ignore = rewriting.release();
  return summary;
}

}  // namespace

Summary run_pipeline(const RuleSet& rules, ModelSource& source, const Options& options,
                     absl::FunctionRef<int64_t(const Model&)> write) {
  require_sound(options);
  std::optional<RuleSet> with_settings;
  if (options.set != rules.settings) with_settings = reload_sound_packs(rules, options.set);
  try {
    Summary summary = run_task({with_settings ? *with_settings : rules, source, options}, write);
    source.require_intact();
    return summary;
  } catch (const std::runtime_error&) {
    // A file that shrank explains whatever went wrong with it.
    source.require_intact();
    throw;
  }
}

}  // namespace rewrite
