#include "src/lint/search/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "interpreter/codec/print.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/driver.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/comparison.h"
#include "src/measure/feeds.h"
#include "src/measure/model_run.h"

namespace rewrite {
namespace {

constexpr int noisy_runs = 24;
/// Far out, a result counts as wrong only past this share of its size.
constexpr double gross = 0.02;

/// Whether all its elements are one constant, whatever their number.
bool is_fill(const Node& node) {
  return node.op->is("ConstantOfShape") || (node.op->is("Expand") && node.inputs[0]->constant);
}

Outcome no_result_defined() {
  return {Outcome::Kind::no_evidence, "ONNX defines no result for these inputs"};
}

bool is_elementwise(const Graph& graph) {
  return std::ranges::all_of(sorted_nodes(graph), [](const Node* node) {
    const auto is_number = [](const Value* input) {
      return !input || !input->constant || input->constant->size() == 1;
    };
    return (has_trait(node->op, Trait::broadcasts | Trait::elementwise) ||
            node->op->is("Identity")) &&
           std::ranges::all_of(node->inputs, is_number);
  });
}

/// Whether a constant that is no mask lies past the ends of the range that `close` covers.
bool has_far_constant(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      const Tensor* tensor =
          input && input->constant && is_real(input->facts.type) ? input->constant.get() : nullptr;
      for (int64_t i = 0; tensor && i < tensor->size(); ++i) {
        const double number = tensor->real_at(i);
        found |= !(std::abs(number) <= close_range(tensor->type)) &&
                 (!(number < 0) || !can_be_mask(*input));
      }
    }
  });
  return found;
}

double relative_error(const Tensor& was, const Tensor& now) {
  double change = 0;
  double whole = 0;
  for (int64_t i = 0; was.is_readable() && i < was.size(); ++i) {
    if (!std::isfinite(was.real_at(i))) continue;
    change +=
        std::isfinite(now.real_at(i)) ? std::pow(was.real_at(i) - now.real_at(i), 2) : INFINITY;
    whole += std::pow(was.real_at(i), 2);
  }
  return change == 0 ? 0 : std::sqrt(change / whole);
}

bool exceeds(Tolerance allowed, const Tensor& was, const Tensor& now) {
  for (int64_t i = 0; i < was.size(); ++i) {
    if (std::abs(was.real_at(i) - now.real_at(i)) >
        allowed.absolute + allowed.relative * std::abs(was.real_at(i)))
      return true;
  }
  return false;
}

struct Character {
  /// The operators that round, other than by adding.
  std::multiset<const Operator*> rounding;
  bool sums = false;
  bool approximates = false;
  /// The most by which attributes magnify the error of an approximated function, as Elu's does.
  double gain = 1;
  /// The symbolic sizes of the inputs.
  std::set<std::string> symbols;
  /// No sum has more terms.
  int64_t largest_input = 0;

  explicit Character(Catalog& catalog) {
    add(*catalog.model().graph, catalog, 0);
    for (const Port& port : catalog.model().graph->inputs) {
      for (const Dim& dim : port.value->facts.shape.value_or(Shape{})) {
        if (!dim.is_constant()) symbols.insert(dim.text());
      }
      largest_input =
          std::max(largest_input, product(port.value->facts.shape.value_or(Shape{})).lower());
    }
  }

  void add(const Graph& graph, Catalog& catalog, int depth) {
    std::set<const Node*> foldable;
    for_each_node(graph, [&](const Node& node) {
      if (const Function* function = catalog.function(node); function && depth < 4)
        add(*function->body, catalog, depth + 1);
      sums |= has_trait(node.op, Trait::sums);
      if (has_trait(node.op, Trait::approximates) || !catalog.schema(node.op)) {
        approximates = true;
        double factor = 1;
        for (const Attribute& attribute : node.attributes) {
          if (const auto* number = attribute.get<float>(); number && std::isfinite(*number))
            factor *= std::max(1.0F, std::abs(*number));
        }
        gain = std::max(gain, factor);
      }
      // A replacement folds these, so they would be missed there.
      if (std::ranges::all_of(node.inputs,
                              [&](const Value* input) {
                                return !input || input->constant ||
                                       foldable.contains(input->producer);
                              }) ||
          is_fill(node)) {
        foldable.insert(&node);
      } else if (has_trait(node.op, Trait::approximates) || node.op->is("Mul") ||
                 node.op->is("Div")) {
        rounding.insert(node.op);
      }
    });
  }
};

class Comparison {
 public:
  Comparison(Catalog& before, Catalog* after, const Claim& claim, NodeRunner& runner, uint64_t seed)
      : before_(before),
        after_(after),
        numerics_(claim.numerics),
        allowed_(claim.tolerance),
        runner_(runner),
        random_(seed),
        character_(before) {
    // ONNX leaves the order of a sum and the last digit of a function open, so the same
    // computation in another layout may round otherwise.
    const bool same_rounding = after && Character(*after).rounding == character_.rounding;
    is_out_of_range_ = numerics_ == Numerics::close && has_far_constant(*before.model().graph);
    forgives_rounding_ = numerics_ != Numerics::exact ||
                         (same_rounding && (character_.sums || character_.approximates));
  }

  Outcome run(const FixedInputs& fixed, Sampling sampling) {
    Outcome best;
    std::optional<Outcome> runtime_fault;
    const auto plan = plan_samples(sampling.thorough);
    for (size_t i = 0; i < plan.size(); ++i) {
      const auto& [kind, shrunk] = plan[i];
      Outcome outcome = sample(
          kind, [&] { return draw_feed(*before_.model().graph, kind, shrunk, fixed, random_); });
      // The rule may be wrong as well, on other inputs.
      if (outcome.kind == Outcome::Kind::runtime_at_fault) {
        runtime_fault = std::move(outcome);
        continue;
      }
      if (outcome.kind >= Outcome::Kind::unsupported ||
          (outcome.kind == Outcome::Kind::agrees && !after_))
        return outcome;
      if (best.kind != Outcome::Kind::agrees) best = std::move(outcome);
      if (i == 2 && !ran_) break;
    }
    if (runtime_fault) return *runtime_fault;
    if (sampling.optimised && after_ && best.kind == Outcome::Kind::agrees) {
      if (std::optional<Outcome> fault = fault_of_optimiser(fixed)) return *fault;
    }
    if (sampling.exhaustive && can_be_exhausted(fixed)) {
      Outcome outcome = sample_every_value();
      if (outcome.kind >= Outcome::Kind::differs) return outcome;
      best.is_exhaustive = outcome.kind == Outcome::Kind::agrees;
    }
    for (const double bound : sampling.thorough&& approximates_a_function()
                                  ? sampling.bounds
                                  : std::span<const double>()) {
      Outcome outcome = sample(Values::large, [&] {
        return scaled_feed(draw_feed(*before_.model().graph, Values::ordinary, {}, fixed, random_),
                           bound);
      });
      if (outcome.kind >= Outcome::Kind::differs) return outcome;
    }
    best.changes_sign_of_zero = changes_sign_of_zero_;
    return best;
  }

 private:
  Outputs run_optimised(const Catalog& catalog, const Feed& feed) {
    Model whole = catalog.model().snapshot();
    Catalog(whole, catalog).store_definitions(true);
    TensorSource memory;
    return Runnable(whole)
        .open(runner_.runtime(), {.threads = 1, .optimised = true})
        .run(feed, memory);
  }

  /// How a graph's results differ with the runtime's optimisations on, in words.
  std::optional<std::string> spoilt(const Catalog& catalog, const Execution& plain,
                                    const Feed& feed) {
    try {
      auto expected = plain.outputs.begin();
      for (const Session::Output& output : run_optimised(catalog, feed)) {
        for (const TensorPtr& now : output.tensors) {
          const Tensor& was = **expected++;
          // The runtime may pick another kernel for narrow numbers, which rounds them otherwise.
          const double slack = numerics_ == Numerics::lossy ? 10 * gross : gross;
          const Tolerance tolerance{slack, slack * typical_magnitude(was) + 1e-3};
          if (auto difference = find_difference(was, *now, tolerance)) return difference;
        }
      }
      return std::nullopt;
    } catch (const RuntimeError& error) {
      return error.unsupported ? std::nullopt : std::optional<std::string>(error.what());
    }
  }

  std::optional<Outcome> fault_of_optimiser(const FixedInputs& fixed) try {
    const Feed feed = draw_feed(*before_.model().graph, Values::ordinary, {}, fixed, random_);
    const Execution expected(before_, feed, runner_);
    const Execution actual(*after_, feed, runner_);
    const auto is_finite_tensor = [](const TensorPtr& each) { return is_finite(*each); };
    if (expected.undefined || actual.imprecise ||
        !std::ranges::all_of(expected.outputs, is_finite_tensor))
      return std::nullopt;
    const std::optional<std::string> fault = spoilt(*after_, actual, feed);
    if (!fault || spoilt(before_, expected, feed)) return std::nullopt;
    return Outcome{Outcome::Kind::optimiser_at_fault, *fault, describe(feed)};
  } catch (const RuntimeError&) {
    return std::nullopt;
  }

  /// The error of a sum or a narrower type grows with its inputs, and no tolerance could cover
  /// that. A function of one input is held to it wherever activations go.
  bool approximates_a_function() const {
    const auto casts = [](const Node* node) { return has_trait(node->op, Trait::casts); };
    const Graph& graph = *before_.model().graph;
    return allowed_ && after_ && graph.inputs.size() == 1 && is_elementwise(graph) &&
           is_elementwise(*after_->model().graph) &&
           std::ranges::none_of(sorted_nodes(*after_->model().graph), casts);
  }

  std::vector<std::pair<Values, std::optional<int64_t>>> plan_samples(bool thorough) const {
    using enum Values;
    std::vector<Values> kinds{ordinary, positive};
    const auto add = [&](bool applies, std::initializer_list<Values> more) {
      if (applies) kinds.insert(kinds.end(), more);
    };
    const std::vector<Port>& inputs = before_.model().graph->inputs;
    const auto has_input = [&](auto test) {
      return std::ranges::any_of(inputs, test, &Port::value);
    };
    const bool has_reals = has_input([](const Value* input) { return is_real(input->facts.type); });
    const bool is_close = numerics_ == Numerics::close && thorough;
    add(has_input([](const Value* input) {
          return product(input->facts.shape.value_or(Shape{})).lower() > 100;
        }),
        {rising});
    add(character_.sums && character_.largest_input > 100 && numerics_ != Numerics::lossy &&
            (numerics_ == Numerics::close || !has_reals),
        {heavy});
    add(thorough, {whole});
    add(thorough && (!allowed_ || approximates_a_function()), {large});
    add(is_close || (thorough && allowed_), {small});
    add(is_close && has_reals, {huge, huge, huge, tiny, offset});
    add(is_close && has_input([](const Value* input) {
          return is_real(input->facts.type) && can_be_mask(*input);
        }),
        {masked, masked});
    add(thorough && numerics_ == Numerics::exact, {special, special, adjacent});
    add(thorough && character_.sums && !has_reals && numerics_ != Numerics::lossy, {heavy});
    add(thorough && !character_.sums && (numerics_ == Numerics::exact || (is_close && !has_reals)),
        {extreme, extreme, adjacent});
    std::vector<std::pair<Values, std::optional<int64_t>>> plan;
    plan.reserve(kinds.size() + 4);
    for (const Values kind : kinds) plan.emplace_back(kind, std::nullopt);
    if (!character_.symbols.empty())
      plan.insert(plan.end(), {{ordinary, 1}, {ordinary, 0}, {ordinary, 7}});
    if (character_.symbols.size() > 1) plan.emplace_back(ordinary, 0);
    return plan;
  }

  bool can_be_exhausted(const FixedInputs& fixed) const {
    return after_ && numerics_ != Numerics::lossy && fixed.elements.empty() &&
           is_elementwise(*before_.model().graph) && is_elementwise(*after_->model().graph) &&
           std::ranges::none_of(after_->model().graph->outputs,
                                [](const Port& port) { return port.value->constant != nullptr; });
  }

  Outcome sample_every_value() {
    const auto up_to = [&](double limit, Values kind) {
      const std::optional<Feed> all = exhaustive_feed(*before_.model().graph, limit);
      return all ? sample(kind, [&] { return *all; }) : Outcome{};
    };
    if (numerics_ == Numerics::exact) return up_to(INFINITY, Values::extreme);
    // Far out only gross errors count, so the ordinary numbers are held to more on their own.
    const Outcome near = up_to(3, Values::ordinary);
    return near.kind >= Outcome::Kind::differs
               ? near
               : up_to(close_range(ElementType::float16), Values::huge);
  }

  Outcome sample(Values kind, absl::FunctionRef<Feed()> make_feed) {
    Feed feed;
    std::optional<Execution> expected;
    try {
      feed = make_feed();
      expected.emplace(before_, feed, runner_);
    } catch (const RuntimeError& error) {
      return {Outcome::Kind::no_evidence, error.what()};
    }
    ran_ = true;
    const bool values_count = numerics_ != Numerics::lossy || allowed_;
    const bool is_far = numerics_ == Numerics::close && is_far_out(kind);
    if (values_count && (expected->undefined || (is_out_of_range_ && is_far) ||
                         (numerics_ != Numerics::exact && expected->overflowed && !is_far)))
      return no_result_defined();
    if (!after_) return {Outcome::Kind::agrees};
    try {
      return compare(*expected, feed, values_count, is_far);
    } catch (const TooLarge& error) {
      return {Outcome::Kind::no_evidence, error.what()};
    } catch (const RuntimeError& error) {
      if (expected->undefined) return {Outcome::Kind::no_evidence, error.what()};
      // Where ONNX allows an empty tensor and a kernel does not, the rule is not at fault.
      return {error.unsupported || error.refuses_empty ? Outcome::Kind::unsupported
                                                       : Outcome::Kind::differs,
              fmt::format("the replacement does not run: {}", error.what()), describe(feed)};
    }
  }

  Outcome compare(const Execution& expected, const Feed& feed, bool values_count, bool is_far) {
    const Execution actual(*after_, feed, runner_);
    if (actual.imprecise && numerics_ == Numerics::close)
      return {Outcome::Kind::no_evidence, "the runtime is imprecise here"};
    is_far |= expected.imprecise && numerics_ == Numerics::close;
    if (actual.outputs.size() != expected.outputs.size())
      return {Outcome::Kind::differs, "a sequence has another length", describe(feed)};
    Outcome outcome{Outcome::Kind::agrees};
    for (size_t i = 0; i < actual.outputs.size(); ++i) {
      const Tensor& was = *expected.outputs[i];
      const Tensor& now = *actual.outputs[i];
      std::optional<std::string> difference = find_form_difference(was, now);
      const bool has_form = !difference;
      if (has_form && numerics_ == Numerics::lossy && !expected.undefined && was.size() > 0)
        outcome.error = std::max(outcome.error.value_or(0), relative_error(was, now));
      if (has_form && values_count && (difference = find_difference(was, now, {})) &&
          forgives_rounding_)
        difference = is_far ? grossly_wrong(was, now, i, feed) : beyond_rounding(was, now, i, feed);
      changes_sign_of_zero_ |= numerics_ == Numerics::exact && !difference && !forgives_rounding_ &&
                               differ_in_sign_of_zero(was, now);
      if (!difference) continue;
      if (expected.undefined || (is_out_of_range_ && has_form && !is_finite(was)))
        return no_result_defined();
      if (!is_repeatable(expected, feed))
        return {Outcome::Kind::no_evidence, "the original gives another result on each run"};
      if (has_form && numerics_ == Numerics::close && !is_far && is_nearer_the_truth(now, i, feed))
        continue;
      outcome = {Outcome::Kind::differs, *difference,
                 fmt::format("{}  original:  {}\n  rewritten: {}", describe(feed),
                             print_tensor(was), print_tensor(now))};
      const std::string known = has_form ? std::max(expected.faulty, actual.faulty) : "";
      if (const std::string kernels = known.empty() ? kernels_at_fault(was, now, i, feed) : known;
          !kernels.empty())
        outcome.kind = Outcome::Kind::runtime_at_fault, outcome.reason = kernels;
      break;
    }
    return outcome;
  }

  /// The original's result, with next to no rounding. Null where that cannot be had.
  TensorPtr truth_of(size_t output, const Feed& feed) {
    try {
      const Execution run(before_, feed, runner_, nullptr, Execution::Way::in_double);
      return run.imprecise ? nullptr : run.outputs[output];
    } catch (const RuntimeError&) {
      return nullptr;
    }
  }

  /// The rewritten graph may be the more accurate one.
  bool is_nearer_the_truth(const Tensor& now, size_t output, const Feed& feed) {
    const TensorPtr truth = truth_of(output, feed);
    return truth && truth->dims == now.dims && is_real(now.type) &&
           !find_difference(*converted(truth, now.type), now, rounding_of(now));
  }

  /// Where the original is finite and right, the rewritten graph must be finite and near it.
  std::optional<std::string> grossly_wrong(const Tensor& was, const Tensor& now, size_t output,
                                           const Feed& feed) {
    const double typical = typical_magnitude(was);
    if (!is_real(was.type)) return beyond_rounding(was, now, output, feed);
    const double slack = bit_width(was.type) == 16 ? 4 * gross : gross;
    const auto is_off = [&](double a, double b, double share) {
      return !(std::abs(a - b) <= share * (std::abs(a) + typical) + 1e-4);
    };
    // An infinite mask may come out as the lowest number, and the other way round.
    const auto masks = [&](double number) { return number < -largest_of(was.type) / 4; };
    TensorPtr truth;
    bool is_finite_but_off = false;
    for (int64_t i = 0; i < was.size(); ++i) {
      const double a = was.real_at(i);
      const double b = now.real_at(i);
      if (!(std::abs(a) < largest_of(was.type) / 4 || (masks(a) && !masks(b))) ||
          !is_off(a, b, slack))
        continue;
      if (!truth && !(truth = truth_of(output, feed))) return std::nullopt;
      if (truth->dims != was.dims ||
          (truth->real_at(i) != a && is_off(truth->real_at(i), a, slack / 20)))
        continue;
      if (!std::isfinite(b)) return fmt::format("element {} was {:.9g} and is now {}", i, a, b);
      is_finite_but_off = true;
    }
    return is_finite_but_off ? beyond_rounding(was, now, output, feed) : std::nullopt;
  }

  /// The operators whose kernels depart from ONNX's functions, if with those the two graphs agree.
  std::string kernels_at_fault(const Tensor& was, const Tensor& now, size_t output,
                               const Feed& feed) {
    try {
      const Execution first(before_, feed, runner_, nullptr, Execution::Way::by_bodies);
      const Execution second(*after_, feed, runner_, nullptr, Execution::Way::by_bodies);
      const Tensor& opinion = *first.outputs[output];
      const Tolerance tolerance = numerics_ == Numerics::exact ? Tolerance{} : rounding_of(opinion);
      // A function may be written in a way that overflows, and is then no authority.
      if (first.overflowed || second.overflowed || (is_finite(was) && !is_finite(opinion)) ||
          find_difference(opinion, *second.outputs[output], tolerance))
        return "";
      // Nor is it where a kernel only rounds less often.
      const Tolerance far{0.01, 0.01 * typical_magnitude(opinion)};
      std::set<std::string> blamed;
      if (find_difference(opinion, was, far)) blamed = first.expanded;
      if (find_difference(opinion, now, far))
        blamed.insert(second.expanded.begin(), second.expanded.end());
      const TensorPtr truth = truth_of(output, feed);
      // A run in double that sides with the original's kernel outvotes its function.
      const bool is_outvoted = truth && is_real(was.type) && second.expanded.empty() &&
                               find_difference(*converted(truth, was.type), opinion, far) &&
                               !find_difference(*converted(truth, was.type), was, far);
      return is_outvoted ? "" : fmt::format("{}", fmt::join(blamed, " or "));
    } catch (const RuntimeError&) {
      return "";
    }
  }

  Tolerance rounding_of(const Tensor& result) const {
    const double relative = bit_width(result.type) == 16   ? 4 * epsilon_of(result.type)
                            : numerics_ == Numerics::close ? 1e-5
                                                           : 1e-6;
    // The error of a long sum grows with the root of its length.
    const double growth = character_.sums && bit_width(result.type) > 16
                              ? std::max(1.0, std::sqrt(character_.largest_input) / 8)
                              : 1;
    // The runtime's Sigmoid, Tanh and Erf are accurate relative to 1, and not to their result.
    const double floor = numerics_ == Numerics::exact   ? 5e-7
                         : bit_width(result.type) == 16 ? character_.gain * epsilon_of(result.type)
                                                        : character_.gain * 5e-7;
    return {relative,
            growth * relative * typical_magnitude(result) + (character_.approximates ? floor : 0)};
  }

  /// On some shapes that ONNX forbids, a kernel returns memory that it never wrote. That shows when
  /// malloc fills its blocks with different bytes.
  bool is_repeatable(const Execution& first, const Feed& feed) {
    return std::ranges::all_of(std::array{0x21, 0xbe}, [&](int filler) {
      mallopt(M_PERTURB, filler);
      const Execution again(before_, feed, runner_);
      mallopt(M_PERTURB, 0);
      return std::ranges::equal(
          first.outputs, again.outputs,
          [](const TensorPtr& a, const TensorPtr& b) { return !find_difference(*a, *b, {}); });
    });
  }

  /// A long sum rounds relative to its partial sums, which inputs of both signs may hide.
  double size_without_cancelling(size_t output, Feed feed) {
    for (TensorPtr& tensor : feed | std::views::values) {
      std::vector<double> sizes;
      for (int64_t i = 0; is_real(tensor->type) && i < tensor->size(); ++i)
        sizes.push_back(std::abs(tensor->real_at(i)));
      if (is_real(tensor->type)) tensor = tensor_of(tensor->type, tensor->dims, sizes);
    }
    return typical_magnitude(*Execution(before_, feed, runner_).outputs[output]);
  }

  /// How far rounding can move the original's result is measured by disturbing its last bits.
  std::optional<std::string> beyond_rounding(const Tensor& was, const Tensor& now, size_t output,
                                             const Feed& feed) {
    if (allowed_ && is_integer(was.type) && !exceeds(*allowed_, was, now)) return std::nullopt;
    Tolerance tolerance = rounding_of(was);
    if (allowed_)
      tolerance = {tolerance.relative + allowed_->relative,
                   tolerance.absolute + allowed_->absolute};
    if (!find_difference(was, now, tolerance)) return std::nullopt;
    if (character_.sums && character_.largest_input > 100 && is_real(was.type) &&
        bit_width(was.type) > 16)
      tolerance.absolute += tolerance.relative * size_without_cancelling(output, feed);
    const double floor = tolerance.absolute;
    for (int run = 0; run < noisy_runs && was.is_readable(); ++run) {
      const TensorPtr noisy = Execution(before_, feed, runner_, &random_).outputs[output];
      if (noisy->dims != was.dims) return std::nullopt;
      for (int64_t i = 0; i < was.size(); ++i) {
        const double a = was.real_at(i);
        const double b = noisy->real_at(i);
        if (a == b || (std::isnan(a) && std::isnan(b))) continue;
        if (!is_real(was.type) || !std::isfinite(a - b)) return std::nullopt;
        tolerance.absolute = std::max(tolerance.absolute, floor + 8 * std::abs(a - b));
      }
      if (!find_difference(was, now, tolerance)) break;
    }
    return find_difference(was, now, tolerance);
  }

  static std::string describe(const Feed& feed) {
    std::string text;
    for (const auto& [name, tensor] : feed)
      text += fmt::format("  input {}: {}\n", name, print_tensor(*tensor));
    return text;
  }

  Catalog& before_;
  Catalog* after_;
  Numerics numerics_;
  std::optional<Tolerance> allowed_;
  NodeRunner& runner_;
  Random random_;
  Character character_;
  bool forgives_rounding_ = false;
  bool is_out_of_range_ = false;
  bool ran_ = false;
  bool changes_sign_of_zero_ = false;
};

}  // namespace

Outcome compare_runs(Catalog& before, Catalog* after, const Claim& claim, const FixedInputs& fixed,
                     NodeRunner& runner, Sampling sampling) {
  return Comparison(before, after, claim, runner, sampling.seed).run(fixed, sampling);
}

Application apply_rule(const Rule& rule, Catalog& catalog, NodeRunner& runner, int64_t most) {
  Matcher matcher(catalog);
  Folder folder(catalog, runner);
  RulePass pass(rule, catalog, matcher, folder);
  Driver driver(catalog, {&pass}, {.max_changes = most, .patience = 100});
  driver.run();
  Application application{driver.change_count()};
  if (const auto& dropped = pass.dropped()) application.contradiction = dropped->miss.reason;
  return application;
}

}  // namespace rewrite
