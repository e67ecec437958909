#include "src/job/check.h"

#include <fmt/format.h>

#include "interpreter/facts/inference.h"
#include "src/runtime/reference.h"

namespace rewrite {
namespace {

Reference make_reference(const Task& task, const Runtime& runtime, std::vector<Sample> given) {
  Model original = runnable_original(task);
  const bool was_given = !given.empty();
  const double tolerance = task.options.tolerance.value_or(
      Reference::tolerance_for(original, task.selection.numerics() == Numerics::exact));
  try {
    return {runtime, original, std::move(given), tolerance};
  } catch (const RuntimeError& error) {
    throw Error(Error::Kind::finding,
                fmt::format("error: {}: nothing was checked, as ONNX Runtime {} cannot run the "
                            "original model{}: {}",
                            task.source.name(), runtime.version,
                            was_given ? "" : " on made-up inputs (--inputs takes real ones)",
                            error.what()));
  }
}

Reference::Verdict judge(const Reference& reference, Rewriting& rewriting) {
  const WithDefinitions complete(rewriting.catalog());
  return reference.judge(rewriting.model());
}

std::string blame(const Task& task, const Driver& driver) {
  const auto& [rule, node] = driver.last_change();
  if (!rule)
    return task.options.opset ? "no rule is at fault, but the conversion to that opset"
                              : "it fails before any rewrite";
  std::string text =
      fmt::format("the first rewrite that makes it differ is number {}: {}{}",
                  driver.change_count(), rule->id, node.empty() ? "" : " at " + node);
  if (rule->numerics == Numerics::close)
    text +=
        "\nThat rule may round differently, which quantised and audio models can magnify. "
        "--numerics exact leaves such rules out.";
  if (rule->numerics == Numerics::lossy)
    text += "\nThat rule is lossy. --tolerance says how far the outputs may move.";
  return text;
}

/// Bisects over the number of rewrites, which are the same in every run.
std::string find_culprit(const Task& task, const Reference& reference, int64_t count) {
  std::string culprit;
  for (int64_t agreeing = -1, differing = count + 1; differing - agreeing > 1;) {
    const int64_t middle = (agreeing + differing) / 2;
    task.announce(fmt::format("checking the first {} rewrites", middle));
    Rewriting partial(task, middle);
    partial.run();
    const bool differs = judge(reference, partial).difference.has_value();
    (differs ? differing : agreeing) = middle;
    if (differs) culprit = blame(task, partial.driver());
  }
  return culprit;
}

}  // namespace

Model runnable_original(const Task& task) {
  Model original = read_original(task);
  Catalog catalog(original, task.selection.declarations());
  infer_model(catalog);
  catalog.store_definitions(true);
  return original;
}

std::vector<Sample> given_samples(const Model& model, const Options& options) {
  std::vector<Sample> samples;
  if (!options.inputs.empty()) samples.push_back(read_sample(model, options.inputs));
  for (const auto& file : options.input_files) samples.push_back(read_sample(model, file));
  if (!options.input_arrays.empty()) samples.push_back(parse_sample(model, options.input_arrays));
  return samples;
}

void check_result(const Task& task, Rewriting& rewriting, std::vector<Sample> given,
                  Summary& summary) {
  task.announce("checking");
  const Reference reference = make_reference(task, rewriting.runner().runtime(), std::move(given));
  const Reference::Verdict verdict = judge(reference, rewriting);
  if (verdict.difference) {
    throw Error(
        Error::Kind::finding,
        fmt::format("error: {}: check failed: {}\n{}", task.source.name(), *verdict.difference,
                    find_culprit(task, reference, rewriting.driver().change_count())));
  }
  summary.check = {reference.labels(), reference.seeded_count(), verdict.largest_error,
                   reference.tolerance()};
  if (verdict.refused.empty()) return;
  summary.warn(
      "equal-names",
      fmt::format(
          "the original also runs where axes of one name differ ({}), and the result refuses that",
          verdict.refused));
}

}  // namespace rewrite
