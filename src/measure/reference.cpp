#include "src/measure/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/comparison.h"
#include "src/measure/distance.h"

namespace rewrite {
namespace {

/// So that the original sees only numbers which the new type of an input can hold.
void round_inputs(const Bridge& bridge, Feed& feed) {
  for (const Bridge::Link& link : bridge.inputs) {
    if (const auto found = feed.find(link.source); found != feed.end())
      found->second = converted(converted(found->second, link.type), found->second->type);
  }
}

/// The runtime's own rewrites round differently, whatever `--numerics` says.
constexpr double tolerance_of_optimiser = 2e-4;
/// Two roundings of a sensitive model may lie this many times as far apart as two others.
constexpr double spread_of_rounding = 10;

/// A sensitive output that moves by less than this share of its norm still agrees.
constexpr double forgivable_distance = 1e-3;

/// How they differ, in words. Where they do not, it raises `largest` to the least tolerance that
/// would do.
std::optional<std::string> difference_of(const Session::Output& expected,
                                         const Session::Output& actual, double least_tolerance,
                                         double& largest) {
  if (expected.tensors.size() != actual.tensors.size()) return "it has another number of items";
  for (size_t k = 0; k < expected.tensors.size(); ++k) {
    const Tensor& was = *expected.tensors[k];
    const Tensor& now = *actual.tensors[k];
    const double tolerance = std::max(least_tolerance, 2 * epsilon_of(was.type));
    const double typical = typical_magnitude(was);
    if (auto difference = find_difference(was, now, {tolerance, tolerance * typical}))
      return difference;
    largest = std::max(largest, largest_error(was, now, {1, typical}));
  }
  return std::nullopt;
}

double distance_between(const Session::Output& was, const Session::Output& now) {
  Distance distance;
  distance.add(was, now);
  return distance.error();
}

}  // namespace

std::vector<Sample> runnable_samples(const Runtime& runtime, const Model& model) {
  ModelRun run(runtime, model, ModelRun::Way::as_written);
  std::optional<RuntimeError> first_error;
  for (Recipe recipe : first_recipes()) {
    std::vector<Sample> samples;
    try {
      for (; samples.size() < 2; recipe.size *= 4) {
        Sample sample = make_sample(model, recipe);
        run.run(sample.feed);
        samples.push_back(std::move(sample));
      }
    } catch (const RuntimeError& error) {
      if (!first_error) first_error = error;
    }
    if (!samples.empty()) return samples;
  }
  throw RuntimeError(first_error->what(), first_error->unsupported);
}

double Reference::tolerance_for(const Model& model, bool exact) {
  double epsilon = 0;
  for_each_node(*model.graph, [&](const Node& node) {
    const bool computes = !node.op->is("Cast") && node.output(0);
    if (computes) epsilon = std::max(epsilon, epsilon_of(node.outputs[0]->facts.type));
  });
  if (epsilon > epsilon_of(ElementType::float32)) return exact ? 2 * epsilon : 20 * epsilon;
  return exact ? 1e-5 : 2e-4;
}

Reference::Reference(const Runtime& runtime, const Model& model, std::vector<Sample> given,
                     double tolerance, const Bridge* bridge)
    : runtime_(runtime), tolerance_(tolerance) {
  std::optional<ModelRun> original(std::in_place, runtime, model, ModelRun::Way::as_written);
  seeded_count_ = original->random_count();
  const auto add = [&](Sample sample) {
    if (bridge) round_inputs(*bridge, sample.feed);
    Outputs outputs = original->run(sample.feed);
    runs_.push_back({std::move(sample), std::move(outputs)});
  };
  for (Sample& sample : given) add(std::move(sample));
  if (runs_.empty()) draw_samples(model, add);

  original.emplace(runtime, model, ModelRun::Way::optimised);
  for (Run& run : runs_) {
    try {
      run.optimised = original->run(run.sample.feed);
    } catch (const RuntimeError&) {
      // No more is then asked of the result.
      run.optimised.clear();
    }
    if (bridge) cross(*bridge, run);
  }
}

void Reference::draw_samples(const Model& model, absl::FunctionRef<void(Sample)> add) {
  std::optional<RuntimeError> first_error;
  const auto attempt = [&](const Recipe& recipe) {
    try {
      Sample sample = make_sample(model, recipe);
      const auto is_same = [&](const Run& run) { return run.sample.label == sample.label; };
      if (recipe.apart != Recipe::Apart::none &&
          (!sample.is_apart || std::ranges::any_of(runs_, is_same)))
        return false;
      add(std::move(sample));
      return true;
    } catch (const RuntimeError& error) {
      if (!first_error) first_error.emplace(error);
      return false;
    }
  };
  for (const Recipe& first : first_recipes()) {
    if (!attempt(first)) continue;
    const auto vary = [&](int64_t size, int64_t step, bool tame, Recipe::Apart apart = {}) {
      attempt({size, step, tame, apart, first.with_cache});
    };
    if (first.size != 1) {
      vary(std::max(first.size + 3, 2 * first.size), first.step, first.tame);
      vary(1, 0, first.tame);
    }
    if (!first.tame) vary(first.size + 1, first.step, true);
    using enum Recipe::Apart;
    for (const auto apart : {within_an_input, between_inputs, all, first_is_one, others_are_one}) {
      if (!model.trusts_dim_names) vary(first.size, first.step, first.tame, apart);
    }
    break;
  }
  if (runs_.empty() && first_error)
    throw RuntimeError(first_error->what(), first_error->unsupported);
}

void Reference::cross(const Bridge& bridge, Run& run) {
  const auto output = [&](const std::string& name) {
    return std::ranges::find(run.outputs, name, &Session::Output::name);
  };
  Feed feed;
  for (const Bridge::Link& link : bridge.inputs) {
    const auto computed = output(link.source);
    if (run.sample.feed.contains(link.source)) feed[link.name] = run.sample.feed[link.source];
    if (computed != run.outputs.end() && computed->tensors.size() == 1)
      feed[link.name] = computed->tensors[0];
  }
  run.sample.feed = std::move(feed);
  for (Outputs* all : {&run.outputs, &run.optimised}) {
    const Outputs old = std::exchange(*all, {});
    for (size_t i = 0; i < bridge.outputs.size() && !old.empty(); ++i) {
      const Bridge::Link& link = bridge.outputs[i];
      all->push_back(
          {link.name, std::ranges::find(old, link.source, &Session::Output::name)->tensors});
    }
  }
}

std::vector<Sample> Reference::regular_samples() const {
  std::vector<Sample> samples;
  for (const Run& run : runs_) {
    if (!run.sample.is_apart) samples.push_back(run.sample);
  }
  return samples;
}

const Sample& Reference::sample(std::string_view label) const {
  return std::ranges::find(runs_, label,
                           [](const Run& run) { return std::string_view(run.sample.label); })
      ->sample;
}

void Reference::compare(const Run& run, const Outputs& actual, Verdict& verdict) const {
  for (size_t i = 0; i < run.outputs.size(); ++i) {
    const Session::Output& expected = run.outputs[i];
    verdict.difference = difference_of(expected, actual[i], tolerance_, verdict.largest_error);
    if (!verdict.difference) continue;
    verdict.output = expected.name;
    double ignored = 0;
    if (run.optimised.empty() ||
        !difference_of(expected, run.optimised[i], tolerance_ / 4, ignored))
      return;
    const Verdict::Sensitivity moves{distance_between(expected, run.optimised[i]),
                                     distance_between(expected, actual[i])};
    const bool is_same_form = std::isfinite(moves.own) == std::isfinite(moves.found);
    if (!is_same_form || moves.found > spread_of_rounding * moves.own) return;
    if (!(moves.found <= forgivable_distance) || tolerance_ < tolerance_of_optimiser) {
      verdict.sensitivity = moves;
      return;
    }
    verdict.forgiven = moves;
    difference_of(expected, actual[i], 1, verdict.largest_error);
    verdict.difference.reset();
  }
}

void Reference::compare_optimised(const Run& run, const Outputs& actual, double tolerance,
                                  Verdict& verdict) {
  for (size_t i = 0; i < run.outputs.size() && !verdict.difference; ++i) {
    double own_error = 0;
    // What the optimiser spoils in the original, it may spoil in the result.
    if (difference_of(run.outputs[i], run.optimised[i], tolerance, own_error)) continue;
    verdict.difference =
        difference_of(run.outputs[i], actual[i],
                      std::max(tolerance, spread_of_rounding * own_error), verdict.largest_error);
    if (verdict.difference) verdict.output = run.outputs[i].name;
  }
}

Reference::Verdict Reference::judge(const Model& model, bool may_refuse_apart,
                                    std::string_view name) const {
  Verdict verdict;
  for (const bool is_optimised : {false, true}) {
    ModelRun candidate(runtime_, model,
                       is_optimised ? ModelRun::Way::optimised : ModelRun::Way::as_written);
    for (const Run& run : runs_) {
      if (is_optimised && run.optimised.empty()) continue;
      const std::string where =
          run.sample.label + (is_optimised ? ", with the runtime's optimisations on" : "");
      try {
        const Outputs actual = candidate.run(run.sample.feed);
        is_optimised
            ? compare_optimised(run, actual, std::max(tolerance_, tolerance_of_optimiser), verdict)
            : compare(run, actual, verdict);
        if (!verdict.difference) continue;
        verdict.difference = fmt::format("output \"{}\" differs at {}: {}", verdict.output, where,
                                         *verdict.difference);
      } catch (const RuntimeError& error) {
        // A fused kernel may lean on equal names, as long as it refuses other sizes.
        if (run.sample.is_apart && may_refuse_apart) {
          verdict.refused = run.sample.label;
          continue;
        }
        verdict.difference = fmt::format("{} does not run at {}: {}", name, where, error.what());
      }
      verdict.sample = run.sample.label;
      verdict.needs_optimiser = is_optimised;
      return verdict;
    }
  }
  return verdict;
}

std::vector<std::string> Reference::labels() const {
  std::vector<std::string> all;
  all.reserve(runs_.size());
  for (const Run& run : runs_) all.push_back(run.sample.label);
  return all;
}

}  // namespace rewrite
