#include "src/lint/search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "interpreter/codec/print.h"
#include "interpreter/engine/builder.h"
#include "interpreter/graph/traversal.h"
#include "src/lint/isolation.h"
#include "src/lint/search/coverage.h"
#include "src/lint/search/generator.h"
#include "src/lint/search/long_axes.h"
#include "src/lint/search/neighbours.h"
#include "src/lint/search/refusals.h"
#include "src/lint/search/trial.h"

namespace rewrite {
namespace {

/// Effort grows with the depth, the size of the pattern and the operators that it admits.
constexpr int64_t candidates_per_effort = 1000;
constexpr int64_t trials_per_effort = 100;
constexpr size_t operators_per_effort = 32;
constexpr int64_t max_landmarks = 32;
/// An `@op` with no more choices than this has each explored in full.
constexpr size_t few_operators = 4;
constexpr int draws_per_operator = 16;
/// Odd numbers in the inputs find faults of types and operators, which few instances differ in.
constexpr double share_of_thorough_trials = 0.2;
/// A proof over the reals leaves little to find but what those numbers show.
constexpr double share_after_a_proof = 0.8;
constexpr int seconds_per_trial = 6;
constexpr int max_shrinking_trials = 300;
constexpr size_t max_near_misses = 16;
/// The elements that the instances with a long axis may have together, at each depth.
constexpr int64_t long_elements = 2'000'000;
/// Random variations stay below this many, as larger ones only take longer.
constexpr int64_t usual_elements = 20'000;
constexpr int64_t exhaustive_trials = 6;
constexpr int64_t optimised_trials = 40;
/// The most large sizes that a `where` can ask for at once, and be met.
constexpr int large_sizes = 3;

uint64_t hash_text(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

std::string indented(std::string_view text, std::string_view indent) {
  std::string out;
  for (const auto line : std::views::split(text, '\n')) {
    if (!line.empty())
      out += fmt::format("{}{}\n", indent, std::string_view(line.begin(), line.end()));
  }
  return out;
}

FixedInputs fixed_inputs(const Instance& instance, Built& built) {
  FixedInputs fixed;
  for (const Instance::Step& step : instance.steps) {
    for (const int position : step.inputs) {
      if (position < 0 || instance.slots[position].role != Instance::Slot::Role::input) continue;
      const Instance::Slot& slot = instance.slots[position];
      const std::string name(built.value(instance, position)->name);
      if (slot.data) fixed.elements[name] = slot.data;
      fixed.shapes[name] = slot.dims;
      for (int64_t& size : fixed.shapes[name]) size = std::abs(size);
    }
  }
  return fixed;
}

/// The numbers of a rule that ordinary inputs do not reach, and activations may.
std::vector<double> bounds_of(const Rule& rule) {
  std::set<double> bounds;
  for (const Datum& literal : literals_of(rule)) {
    const double number = literal.list() ? 0 : std::abs(literal.number().value_or(0));
    if (number >= 3 && number <= 30) bounds.insert(number / 2);
  }
  return {bounds.begin(), bounds.end()};
}

/// Its operators and element types.
std::string kind_of(const Model& model) {
  std::string kind;
  for (const Node* node : model.graph->nodes) {
    kind += node->op->name;
    for (const auto* values : {&node->inputs, &node->outputs}) {
      for (const Value* value : *values) kind += value ? name_of(value->facts.type) : "";
    }
  }
  return kind;
}

class Search {
 public:
  Search(const Rule& rule, const Declarations& declarations, const LintOptions& options,
         NodeRunner& runner, absl::FunctionRef<bool()> may_run)
      : rule_(rule),
        declarations_(declarations),
        options_(options),
        runner_(runner),
        may_run_(may_run),
        random_(hash_text(rule.id) + options.seed),
        generator_(rule, declarations, runner.runtime().newest_opset(), random_) {}

  SearchResult run(const std::vector<Instance>& seeds) {
    for (const Instance& seed : seeds) consider(seed);
    const size_t from_tests = precedents_.size();
    if (!result_.counterexample && may_run_()) {
      result_.proof = prove(rule_, declarations_, runner_.runtime().newest_opset(), options_.depth,
                            [&](const Instance& proposed) { return confirm(proposed); });
    }
    // A test that a guard blocks is one step from much that the guard must also block.
    landmarks_.assign(seeds.begin(), seeds.end());
    for (const Instance& seed : seeds) consider(landmarks_.emplace_back(with_equal_sizes(seed, 2)));
    explore_landmarks();
    // What a proof leaves is rounding, old opsets and the runtime's own faults.
    const int share = !result_.proof.is_proved ? 1 : rule_.numerics == Numerics::exact ? 4 : 2;
    const int64_t effort = std::max<int64_t>(1, options_.depth * effort_for_rule() / share);
    for (const int round : {1, 2}) {
      trials_left_ = trials_per_effort * effort / 2;
      for (int64_t count = 0; count < candidates_per_effort * effort / 2 && is_open(); ++count) {
        if (may_run_()) draw_one(seeds, from_tests);
      }
      if (round == 1) try_each_operator();
      if (round == 1) try_long_axes(seeds);
      explore_landmarks();
    }
    // Last, since most faults hide where every size is 1, and nothing should be drawn from there.
    for (const Instance& seed : seeds) explore(with_equal_sizes(seed, 1));
    if (result_.tried == 0 && result_.obstacle.empty()) result_.obstacle = obstacle_;
    if (options_.coverage) result_.coverage = coverage_.text();
    return std::move(result_);
  }

 private:
  bool is_open() const { return !result_.counterexample && trials_left_ > 0; }

  /// The solver does not say which sizes the engine knows, so they are tried as symbols too.
  bool confirm(Instance proposed) {
    consider(proposed, true);
    for (Instance::Slot& slot : proposed.slots) {
      for (int64_t& size : slot.dims)
        size = slot.role == Instance::Slot::Role::input && !slot.data && size > 1 ? -size : size;
    }
    consider(proposed, true);
    return result_.counterexample.has_value();
  }

  int64_t effort_for_rule() const {
    size_t widest = 0;
    for (const auto& choices : generator_.operators() | std::views::values)
      widest = std::max(widest, choices.size());
    return std::clamp(rule_.size, 3, 20) + static_cast<int64_t>(widest / operators_per_effort);
  }

  void draw_one(const std::vector<Instance>& seeds, size_t from_tests) {
    const std::vector<Instance>& parents =
        !result_.accepted.empty() ? result_.accepted : near_misses_;
    const double draw = random_.uniform(0, 1);
    if (draw < 0.12 && !seeds.empty())
      return consider(generator_.mutate(seeds[random_.below(seeds.size())]));
    if (draw < 0.4 && !parents.empty())
      return consider(generator_.mutate(parents[random_.below(parents.size())]));
    const size_t choices = from_tests > 0 && random_.chance(0.4) ? from_tests : precedents_.size();
    const Precedent* precedent =
        draw < 0.75 && choices > 0 ? &precedents_[random_.below(choices)] : nullptr;
    if (const std::optional<Instance> instance = generator_.generate(precedent))
      consider(random_.chance(0.2) ? generator_.mutate(*instance) : *instance);
  }

  /// Tries all the neighbours of each instance that was the first with some part of the pattern.
  void explore_landmarks() {
    for (; explored_ < std::min<int64_t>(std::ssize(landmarks_), max_landmarks * options_.depth);
         ++explored_)
      explore(landmarks_[explored_]);
  }

  void explore(const Instance& centre) {
    if (result_.counterexample || !may_run_()) return;
    for (const auto& near : {neighbours(centre, generator_.opsets(), rule_.numerics),
                             generator_.with_other_attributes(centre)}) {
      for (const Instance& each : near) {
        if (!result_.counterexample && may_run_()) consider(each);
      }
    }
  }

  void try_long_axes(const std::vector<Instance>& seeds) {
    std::vector<Instance> centres(near_misses_.begin(), near_misses_.end());
    for (size_t i = 0; i < 12 && !result_.accepted.empty(); ++i)
      centres.insert(centres.begin(), result_.accepted[random_.below(result_.accepted.size())]);
    centres.insert(centres.begin(), seeds.begin(), seeds.end());
    lengthen(centres);
    for (int round = 0; round < large_sizes; ++round) lengthen(refusals_.take());
    keeps_refusals_ = false;
  }

  void lengthen(const std::vector<Instance>& centres) {
    for (const int64_t size : long_sizes_) {
      // Each instance costs something, however small it is.
      int64_t allowance = options_.depth * long_elements / std::ssize(long_sizes_);
      for (size_t i = 0; i < centres.size() && allowance > 0 && !result_.counterexample; ++i) {
        for (const Instance& each : with_long_axis(centres[i], size)) {
          if (allowance < 0 || !may_run_()) break;
          const int64_t tried = result_.tried;
          consider(each, true);
          allowance -= result_.tried > tried ? each.element_total() / 4 + 3000 : 300;
        }
      }
    }
  }

  void try_each_operator() {
    for (const auto& [slot, operators] : generator_.operators()) {
      for (const Operator* op : operators) {
        const int64_t tried = result_.tried;
        for (int i = 0; i < draws_per_operator && result_.tried < tried + 4 &&
                        !result_.counterexample && may_run_();
             ++i) {
          const Precedent* precedent =
              precedents_.empty() ? nullptr : &precedents_[random_.below(precedents_.size())];
          if (const auto instance =
                  generator_.generate(precedent, {i % 4 == 2 ? Generator::every_slot : slot, op}))
            consider(i % 2 == 0 ? *instance : with_equal_sizes(*instance, 2));
        }
      }
    }
  }

  void remember(const Instance& instance, Precedent precedent) {
    result_.accepted.push_back(instance);
    const size_t known = traits_.size();
    traits_.insert(precedent.traits.begin(), precedent.traits.end());
    for (const auto& [call, node] : precedent.calls) {
      const auto choices = generator_.operators().find(call->slot);
      if (!call->op && choices != generator_.operators().end() &&
          choices->second.size() <= few_operators)
        traits_.emplace(reinterpret_cast<uintptr_t>(call), 1 + node.op->index);
    }
    if (traits_.size() > known) landmarks_.push_back(instance);
    if (traits_.size() > known || precedents_.size() < 4 || random_.chance(0.05))
      precedents_.push_back(std::move(precedent));
  }

  std::vector<Miss> misses_of(Built& built) {
    Folder folder(built.catalog, runner_);
    return attempt_rule(rule_, *built.model.graph->nodes.back(), built.catalog, folder).misses;
  }

  void note_miss(const Instance& instance, Built& built, bool is_lengthened) {
    const bool is_wanted = keeps_refusals_ && (is_lengthened || refusals_.wants(instance));
    if (!is_wanted && !result_.accepted.empty()) return;
    const std::vector<Miss> misses = misses_of(built);
    if (misses.empty()) return;
    if (is_wanted && misses[0].stage == Miss::Stage::where)
      refusals_.add(instance, misses[0].progress);
    if (result_.accepted.empty()) climb(instance, misses[0]);
  }

  /// Until the guards accept something, the search climbs from what got furthest.
  void climb(const Instance& instance, const Miss& miss) {
    if (nearest_ && nearest_->is_nearer_than(miss)) return;
    if (!nearest_ || miss.is_nearer_than(*nearest_)) near_misses_.clear();
    nearest_ = miss;
    obstacle_ = fmt::format("no instance got past {}: {}; add a test in which the rule fires",
                            miss.span.view(), miss.reason);
    if (near_misses_.size() == max_near_misses) near_misses_.erase(near_misses_.begin());
    near_misses_.push_back(instance);
  }

  bool is_usable(const Built& built) const {
    return built.complete && !built.model.graph->nodes.empty() &&
           (built.valid || rule_.numerics == Numerics::lossy);
  }

  void note_refusals(Built& built) {
    for (const Miss& miss : misses_of(built)) coverage_.note_refusal(miss);
  }

  /// A rule with `trades` may give up empty tensors, which only some settings of a runtime refuse.
  bool is_traded(const Instance& instance) const {
    const auto is_empty = [](const auto& slot) { return std::ranges::count(slot.dims, 0) > 0; };
    return !rule_.trades.empty() && std::ranges::any_of(instance.slots, is_empty);
  }

  /// What the runtime's optimiser does depends on a node's neighbours, so guards on those count.
  bool fires_in_place(const Instance& instance) {
    Built built(instance, declarations_);
    built.model.anonymous = false;
    return apply_rule(rule_, built.catalog, runner_, 1).count > 0;
  }

  void note_outcome(const Instance& instance, const Built& before, const Outcome& outcome) {
    result_.changes_sign_of_zero |= outcome.changes_sign_of_zero;
    if (outcome.error) result_.errors.push_back(*outcome.error);
    if (outcome.is_exhaustive) {
      ++exhausted_;
      result_.exhausted_types.insert(name_of(before.model.graph->inputs[0].value->facts.type));
    }
    if (outcome.kind < Outcome::Kind::runtime_at_fault || result_.runtime_fault) return;
    if (outcome.kind == Outcome::Kind::optimiser_at_fault &&
        (is_traded(instance) || !fires_in_place(instance)))
      return;
    const std::string& version = runner_.runtime().version;
    result_.runtime_fault = {
        Severity::warning,
        "runtime-fault",
        outcome.kind == Outcome::Kind::runtime_at_fault
            ? fmt::format("rule {} holds by ONNX's definitions, but ONNX Runtime {} computes {} "
                          "otherwise, so there it changes the result",
                          rule_.id, version, outcome.reason)
            : fmt::format("rule {} holds, but with its optimisations on, ONNX Runtime {} gets the "
                          "result wrong and the original right: {}",
                          rule_.id, version, outcome.reason),
        rule_.id_span.location(),
        rule_.id,
        example_of(instance, outcome)};
  }

  std::string example_of(const Instance& instance, const Outcome& outcome) const {
    std::string detail = fmt::format(
        "  - given: |\n{}{}", indented(print_model(Built(instance, declarations_).model), "      "),
        outcome.detail);
    if (detail.ends_with('\n')) detail.pop_back();
    return detail;
  }

  void consider(const Instance& instance, bool may_be_long = false) {
    const bool is_long = instance.element_total() > usual_elements;
    if (is_long && !may_be_long) return;
    const uint64_t identity = hash_text(instance.fingerprint());
    if (result_.counterexample || !seen_.insert(identity).second) return;
    Built before(instance, declarations_);
    if (!is_usable(before)) return;
    std::optional<Precedent> precedent;
    std::optional<Coverage::Reach> reach;
    find_match(rule_, before.catalog, [&](const Match& match) {
      precedent.emplace(match, instance);
      if (options_.coverage) reach.emplace(match);
    });
    if (!precedent) {
      if (options_.coverage) note_refusals(before);
      return note_miss(instance, before, may_be_long);
    }
    const int seen = ++kinds_[kind_of(before.model)];
    // The runtime's faults depend on shapes too, which the first of a kind may not show.
    const bool is_for_optimiser = seen <= 2 || identity % 4 == 0;
    const double share = result_.proof.is_proved && rule_.numerics == Numerics::close
                             ? share_after_a_proof
                             : share_of_thorough_trials;
    const Sampling sampling{
        identity, !is_long && (seen <= 3 || random_.chance(share)),
        seen <= 2 && exhausted_ < exhaustive_trials * options_.depth, bounds_,
        !is_long && is_for_optimiser && ++optimised_ <= optimised_trials * options_.depth};
    const std::optional<Outcome> outcome = trial(instance, before, sampling);
    if (!outcome) return note_miss(instance, before, may_be_long);
    // Instances that the runtime refuses at once cost little, so they count for less.
    trials_left_ -= outcome->kind != Outcome::Kind::no_evidence || random_.chance(0.3);
    if (outcome->kind == Outcome::Kind::no_evidence && !outcome->reason.empty())
      obstacle_ = "no instance can run: " + outcome->reason;
    if (outcome->kind == Outcome::Kind::unsupported && result_.obstacle.empty())
      result_.obstacle = outcome->reason + "\n" + indented(print_model(before.model), "  ");
    if (outcome->kind == Outcome::Kind::agrees || outcome->kind == Outcome::Kind::differs)
      ++result_.tried;
    if (reach && outcome->kind == Outcome::Kind::agrees)
      coverage_.note_compared(*reach, instance.opset);
    note_outcome(instance, before, *outcome);
    if (outcome->kind == Outcome::Kind::differs) report(instance, *outcome, sampling);
    if (outcome->kind != Outcome::Kind::no_evidence && !is_long)
      remember(instance, std::move(*precedent));
  }

  /// Whether a replacement that was dropped lacks only what a later opset has.
  bool has_form_later(Instance instance) {
    for (const int64_t opset : generator_.opsets()) {
      if (opset <= instance.opset) continue;
      instance.opset = opset;
      Built later(instance, declarations_);
      if (is_usable(later) && apply_rule(rule_, later.catalog, runner_, 1).count > 0) return true;
    }
    return false;
  }

  /// Empty if the rule does not fire.
  std::optional<Outcome> trial(const Instance& instance, Built& before, Sampling sampling) {
    if (!may_run_()) return std::nullopt;
    const StepLimit limit(seconds_per_trial);
    Built after(instance, declarations_);
    const Application application = apply_rule(rule_, after.catalog, runner_, 1);
    if (application.count == 0 && !application.contradiction) return std::nullopt;
    const FixedInputs fixed = fixed_inputs(instance, before);
    // A repair has no original to compare with, and is held to giving a graph that runs.
    if (!before.valid)
      return application.count == 0 ? Outcome{}
                                    : compare_runs(after.catalog, nullptr, {Numerics::lossy}, fixed,
                                                   runner_, sampling);
    if (application.count > 0)
      return compare_runs(before.catalog, &after.catalog, Claim::of(rule_), fixed, runner_,
                          sampling);
    if (has_form_later(instance)) return std::nullopt;
    const Outcome original =
        compare_runs(before.catalog, nullptr, {Numerics::exact}, fixed, runner_, sampling);
    return original.kind == Outcome::Kind::agrees
               ? Outcome{Outcome::Kind::differs, application.contradiction.value_or("")}
               : original;
  }

  void report(Instance instance, Outcome outcome, Sampling sampling) {
    int trials = 0;
    std::unordered_set<std::string> shown{instance.fingerprint()};
    for (bool shrunk = true; std::exchange(shrunk, false);) {
      for (Instance& simpler : simplifications(instance)) {
        if (trials >= (instance.element_total() > usual_elements ? 20 : max_shrinking_trials) ||
            !shown.insert(simpler.fingerprint()).second)
          continue;
        Built before(simpler, declarations_);
        if (!is_usable(before)) continue;
        ++trials;
        std::optional<Outcome> smaller = trial(simpler, before, sampling);
        if (!smaller || smaller->kind != Outcome::Kind::differs) continue;
        instance = std::move(simpler);
        outcome = std::move(*smaller);
        shrunk = true;
        break;
      }
    }
    result_.counterexample = {
        Severity::error,
        "counterexample",
        fmt::format("found a counterexample to the {} rule {}: {}",
                    numerics_names[static_cast<size_t>(rule_.numerics)], rule_.id, outcome.reason),
        rule_.id_span.location(),
        rule_.id,
        example_of(instance, outcome)};
  }

  const Rule& rule_;
  const Declarations& declarations_;
  const LintOptions& options_;
  NodeRunner& runner_;
  absl::FunctionRef<bool()> may_run_;
  Random random_;
  Generator generator_;
  SearchResult result_;
  Coverage coverage_{rule_};
  std::vector<double> bounds_ = bounds_of(rule_);
  Sizes long_sizes_ = telling_sizes(rule_);
  Refusals refusals_;
  bool keeps_refusals_ = names_large_size(rule_);
  int64_t exhausted_ = 0;
  int64_t optimised_ = 0;
  std::unordered_set<uint64_t> seen_;
  std::vector<Instance> near_misses_;
  std::optional<Miss> nearest_;
  std::string obstacle_ =
      "no well-typed instance of its pattern could be built; a test would give the search one to "
      "start from";
  int64_t trials_left_ = 0;
  std::deque<Precedent> precedents_;
  std::set<std::pair<uintptr_t, int64_t>> traits_;
  std::deque<Instance> landmarks_;
  int64_t explored_ = 0;
  std::map<std::string, int> kinds_;
};

}  // namespace

Node* find_match(const Rule& rule, Catalog& catalog, absl::FunctionRef<void(const Match&)> look) {
  Matcher matcher(catalog);
  for (Node* node : catalog.model().graph->nodes) {
    if (node->linked && matcher.match(rule, *node, [&](const Match& match) {
          look(match);
          return true;
        }))
      return node;
  }
  return nullptr;
}

SearchResult search(const Rule& rule, const Declarations& declarations,
                    const std::vector<Instance>& seeds, const LintOptions& options,
                    NodeRunner& runner, absl::FunctionRef<bool()> may_run) {
  return Search(rule, declarations, options, runner, may_run).run(seeds);
}

}  // namespace rewrite
