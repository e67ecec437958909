#include "src/pipeline/check.h"

#include <fmt/format.h>

#include <cmath>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "src/measure/reference.h"
#include "src/passes/surgery.h"

namespace rewrite {
namespace {

void complete(Model& model, const Task& task) {
  Catalog catalog(model, task.selection.declarations());
  infer_model(catalog);
  catalog.store_definitions(true);
}

double tolerance_of(const Task& task, const Model& original) {
  return task.options.tolerance.value_or(
      Reference::tolerance_for(original, task.selection.numerics() == Numerics::exact));
}

void require_room(const Task& task, const Bridge::Link& link, const Sample& sample) {
  const auto found = sample.feed.find(link.source);
  if (found == sample.feed.end() || found->second->type == link.type) return;
  const Tensor& given = *found->second;
  const TensorPtr taken = converted(found->second, link.type);
  for (int64_t i = 0, count = given.size(); i < count; ++i) {
    const double was = given.real_at(i);
    const double now = taken->real_at(i);
    if (is_real(link.type) ? std::isfinite(was) == std::isfinite(now) : was == now) continue;
    throw Error(
        Error::Kind::finding,
        fmt::format("error: {}: check failed: array \"{}\" of {} has {}, which {} cannot hold",
                    task.source.name(), link.source, sample.label, was, name_of(link.type)));
  }
}

/// From the model as it was before its interface changed, so that the change is checked too.
/// Nothing if the given arrays are for the new interface, if what was cut off cannot run, or if
/// what it computes cannot be handed over as it is.
std::optional<Reference> reference_before_surgery(const Task& task, const Runtime& runtime,
                                                  const Model& changed) {
  std::map<std::string, std::string> old_names;
  for (const auto& [name, new_name] : task.options.rename) old_names[new_name] = name;
  Bridge bridge;
  Cut probes;
  const auto link = [&](const Port& port) -> Bridge::Link {
    const std::string name(port.value->name);
    return {old_names.contains(name) ? old_names[name] : name, name,
            declared_facts(port.source).type};
  };
  std::ranges::transform(changed.graph->inputs, std::back_inserter(bridge.inputs), link);
  std::ranges::transform(changed.graph->outputs, std::back_inserter(bridge.outputs), link);
  std::ranges::transform(bridge.outputs, std::back_inserter(probes.to), &Bridge::Link::source);
  std::ranges::copy(task.options.from, std::back_inserter(probes.to));
  Model whole = read_whole(task);
  const std::vector<Port> inputs = whole.graph->inputs;
  complete(whole, task);
  cut_model(whole, probes);
  whole.graph->inputs = inputs;
  if (std::ranges::any_of(whole.graph->outputs, [&](const Port& port) {
        const std::string name(port.value->name);
        return std::ranges::count(task.options.from, name) > 0 &&
               (port.value->facts.container || task.options.input_types.contains(name));
      }))
    return std::nullopt;
  std::vector<Sample> given;
  try {
    given = given_samples(whole, task.options);
  } catch (const InputError&) {
    return std::nullopt;
  }
  for (const Sample& sample : given) {
    if (task.narrows()) require_telling(sample);
    for (const Bridge::Link& each : bridge.inputs) require_room(task, each, sample);
  }
  try {
    return Reference(runtime, whole, std::move(given), tolerance_of(task, whole), &bridge);
  } catch (const RuntimeError&) {
    return std::nullopt;
  }
}

Reference::Verdict judge(const Reference& reference, Rewriting& rewriting) {
  return reference.judge(rewriting.runnable(), rewriting.has_relied_on_names());
}

std::string blame(const Task& task, const Driver& driver, bool needs_optimiser) {
  const auto& [rule, node] = driver.last_change();
  if (!rule)
    return task.options.opset ? "no rule is at fault, but the conversion to that opset"
                              : "it fails before any rewrite";
  std::string text =
      fmt::format("the first rewrite that makes it differ is number {}: {}{}",
                  driver.change_count(), rule->id, node.empty() ? "" : " at " + node);
  if (needs_optimiser)
    return text + fmt::format(
                      "\nIts result is right, but leads the runtime's optimiser into a fault. "
                      "--disable {} leaves it out.",
                      rule->id);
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
  // Only what comes after the last of them can then be at fault.
  std::string culprit = task.options.tune || !task.options.tuning.empty()
                            ? "one of the choices of tuning is at fault; --disable leaves one out"
                            : "no rule is at fault, but the conversion to that opset";
  for (int64_t agreeing = -1, differing = count + 1; differing - agreeing > 1;) {
    const int64_t middle = (agreeing + differing) / 2;
    task.announce(fmt::format("checking the first {} rewrites", middle));
    Rewriting partial(task, middle);
    partial.run();
    if (!task.narrows()) partial.run(Stage::narrow);
    // Until all its lowerings are made, a model has no form in an older opset.
    if (!partial.is_restricted()) partial.finish();
    const Reference::Verdict verdict = judge(reference, partial);
    (verdict.difference ? differing : agreeing) = middle;
    if (verdict.difference) culprit = blame(task, partial.driver(), verdict.needs_optimiser);
  }
  return culprit;
}

}  // namespace

Model runnable_original(const Task& task) {
  Model original = read_original(task);
  complete(original, task);
  return original;
}

Reference make_reference(const Task& task, const Runtime& runtime) {
  const Options& options = task.options;
  Model original = runnable_original(task);
  if (!Cut{options.from, options.to, options.expose}.is_empty() || !options.rename.empty() ||
      !options.input_types.empty()) {
    if (std::optional<Reference> reference = reference_before_surgery(task, runtime, original))
      return std::move(*reference);
  }
  std::vector<Sample> given = given_samples(original, options);
  if (task.narrows()) std::ranges::for_each(given, require_telling);
  const bool was_given = !given.empty();
  try {
    return {runtime, original, std::move(given), tolerance_of(task, original)};
  } catch (const RuntimeError& error) {
    throw Error(Error::Kind::finding,
                fmt::format("error: {}: nothing was checked, as ONNX Runtime {} cannot run the "
                            "original model{}: {}",
                            task.source.name(), runtime.version,
                            was_given ? "" : " on made-up inputs (--inputs takes real ones)",
                            error.what()));
  }
}

std::vector<Sample> given_samples(const Model& model, const Options& options) {
  std::vector<Sample> samples;
  if (!options.inputs.empty()) samples.push_back(read_sample(model, options.inputs));
  for (const Path& file : sample_files(options.input_files))
    samples.push_back(read_sample(model, file));
  if (!options.input_arrays.empty()) samples.push_back(parse_sample(model, options.input_arrays));
  return samples;
}

void check_result(const Task& task, Rewriting& rewriting, const Reference& reference,
                  Summary& summary) {
  task.announce("checking");
  const Reference::Verdict verdict = judge(reference, rewriting);
  if (const auto& moves = verdict.sensitivity) {
    throw Error(
        Error::Kind::finding,
        fmt::format(
            "error: {}: check failed: {}\nThis model is too sensitive to rounding for that to say "
            "that a rule is wrong. The original's own output moves by {:.2g} when the runtime's "
            "optimisations are turned on, and the rewritten model's by {:.2g}. --numerics exact "
            "leaves out the rules that round differently, and --tolerance allows more.",
            task.source.name(), *verdict.difference, moves->own, moves->found));
  }
  if (verdict.difference) {
    throw Error(
        Error::Kind::finding,
        fmt::format("error: {}: check failed: {}\n{}", task.source.name(), *verdict.difference,
                    find_culprit(task, reference, rewriting.driver().change_count())));
  }
  summary.check = {reference.labels(), reference.seeded_count(), verdict.largest_error,
                   reference.tolerance()};
  if (const auto& moves = verdict.forgiven) {
    summary.warn(
        "sensitive-model",
        fmt::format(
            "an output moves by {:.2g} of its norm, with some elements past the tolerance; "
            "the original's own moves by {:.2g} when the runtime's optimisations are turned on",
            moves->found, moves->own));
  }
  if (!verdict.refused.empty()) {
    summary.warn("equal-names", fmt::format("the original also runs where axes of one name differ "
                                            "({}), and the result refuses that",
                                            verdict.refused));
  } else if (rewriting.has_relied_on_names() && task.options.check) {
    summary.warn("equal-names", "the result refuses inputs in which axes of one name differ");
  }
}

}  // namespace rewrite
