#include "src/lint/proof/prover.h"

#include <fmt/format.h>

#include "interpreter/graph/error.h"
#include "src/lint/proof/replacement.h"
#include "src/lint/proof/witness.h"

namespace rewrite {
namespace proof {
namespace {

constexpr int64_t oldest_opset = 13;
constexpr int64_t usual_opset = 18;
/// In Z3's units, of which a second holds a few million.
constexpr int64_t effort_of_an_attempt = 66'000'000;
constexpr double trial_share = 0.02;
constexpr int64_t hunts_in_an_attempt = 14;
/// Once the proof is lost, the other cases are searched only for a graph that shows it.
constexpr int most_lost_cases = 8;
constexpr int most_undecided_cases = 2;

struct Approach {
  Arithmetic arithmetic;
  bool is_lenient;
};

/// What came of one way of reading a rule.
struct Outcome {
  /// Empty after a proof.
  std::string obstacle;
  int64_t cases = 0;
  bool is_refuted = false;
  bool is_spent = false;
  /// These are those of `World`, over all cases.
  bool has_skipped = false;
  bool has_hidden_arithmetic = false;
  bool has_bounded_types = false;
  bool has_trusted_names = false;

  /// Whether an attempt that computes with the elements could get further.
  bool wants_numbers() const { return has_skipped || has_hidden_arithmetic; }
};

/// Follows a rule through all its cases.
class Attempt : public Outcome {
 public:
  Attempt(const Rule& rule, const Declarations& declarations, int64_t opset, Approach approach,
          int64_t effort, absl::FunctionRef<bool(const Instance&)> refutes)
      : rule_(rule),
        declarations_(declarations),
        opset_(opset),
        approach_(approach),
        path_(effort),
        refutes_(refutes) {
    try {
      do {
        // Cases grow harder toward the end, so an attempt that is behind will never get there.
        const double spent =
            1 - static_cast<double>(path_.solver.effort_left()) / static_cast<double>(effort);
        if (spent > trial_share && spent > path_.progress()) throw OutOfEffort{};
        follow_case();
      } while (is_open() && path_.advance());
    } catch (const OutOfEffort&) {
      is_spent = true;
      lose("it has more cases than the solver's effort covers");
      hunt(effort / hunts_in_an_attempt);
    }
    if (cases == 0) lose(fmt::format("nothing within the bound of {} satisfies its guards", bound));
  }

 private:
  bool is_open() const {
    const bool has_successor = approach_.arithmetic == Arithmetic::opaque && wants_numbers();
    return !is_refuted && undecided_ < most_undecided_cases &&
           lost_ < (has_successor ? 1 : most_lost_cases);
  }

  void lose(const std::string& reason) {
    if (lost_++ == 0) obstacle = reason;
  }

  /// A fault may lie in a case that was never reached.
  void hunt(int64_t effort) try {
    path_.solver.allow(effort);
    for (lost_ = 1; is_open(); follow_case()) path_.wander();
  } catch (const OutOfEffort&) {
    return;
  }

  void follow_case() {
    World world(path_, approach_.arithmetic);
    world.is_lenient = approach_.is_lenient;
    world.opset = path_.fresh_integer();
    path_.assume(within(world.opset, std::max(oldest_opset, rule_.min_opset), opset_ + 1));
    path_.wishes.push_back(world.opset >= std::min(usual_opset, opset_) &&
                           world.opset <= std::max(usual_opset + 2, rule_.min_opset));
    Semantics semantics(world, declarations_, opset_);
    Bindings bindings(world, rule_);
    std::optional<Original> original;
    std::string skipped;
    try {
      original.emplace(world, rule_, semantics, bindings);
      skipped = bindings.assume_guards();
      if (!is_possible()) return;
      if (const auto& lack = original->lack()) throw Unsupported(*lack);
      compare(world, build_results(world, rule_, semantics, bindings));
    } catch (const DeadEnd&) {
      return;
    } catch (const Unsupported& error) {
      ++undecided_;
      lose(error.reason);
    } catch (const Failure& failure) {
      const auto instance =
          failure.solution ? instance_of(world, original.value(), *failure.solution) : std::nullopt;
      is_refuted = instance && refutes_(*instance);
      undecided_ += failure.solution ? 0 : 1;
      lose(!failure.solution ? "the solver cannot decide whether " + failure.what
           : skipped.empty()
               ? "it does not follow that " + failure.what
               : fmt::format(
                     "a guard cannot be used, as {}, and without it it does not follow that {}",
                     skipped, failure.what));
    }
    has_skipped |= world.has_skipped;
    has_hidden_arithmetic |= world.has_hidden_arithmetic;
    has_bounded_types |= world.has_bounded_types;
    has_trusted_names |= world.has_trusted_names;
  }

  /// Only of facts that contradict each other does anything follow for a new unknown.
  bool is_possible() { return !path_.follows(equal(path_.fresh_integer(), 0)); }

  void compare(World& world, const std::vector<std::pair<Array*, Array*>>& results) {
    for (const auto& [old, made] : results) {
      if (!world.are_equal(*old->type, *made->type))
        path_.prove(false, "the result has the same type");
      path_.prove(have_one_shape(*old, *made), "the result has the same shape");
    }
    // Each result is a case of its own, as the other may be empty.
    const auto& [old, made] = results[path_.fork(results.size())];
    ++cases;
    if (old == made) return;
    const Index index = index_into(world, old->dims);
    path_.assume(is_inside(*old, index));
    if (!is_possible()) return;
    const Sym before = closed(world, element_at(world, *old, index));
    path_.prove(refines(world, before, element_at(world, *made, index)),
                "the result has the same elements");
  }

  const Rule& rule_;
  const Declarations& declarations_;
  int64_t opset_;
  Approach approach_;
  CasePath path_;
  absl::FunctionRef<bool(const Instance&)> refutes_;
  int lost_ = 0;
  int undecided_ = 0;
};

std::string account_of(const Outcome& attempt, Arithmetic arithmetic, int64_t first_opset) {
  constexpr std::array readings{"whatever the arithmetic",
                                "over the reals, with integers that wrap",
                                "in IEEE floats and integers that wrap"};
  return fmt::format("{}{}, from opset {}, for ranks and lists up to {}{}",
                     readings[static_cast<size_t>(arithmetic)],
                     attempt.has_bounded_types ? ", for numbers and bool" : "", first_opset, bound,
                     attempt.has_trusted_names ? ", where axes of one name are equal" : "");
}

}  // namespace
}  // namespace proof

Proof prove(const Rule& rule, const Declarations& declarations, int64_t newest_opset, int depth,
            absl::FunctionRef<bool(const Instance&)> refutes) try {
  using namespace proof;
  if (rule.numerics == Numerics::lossy || !rule.assumes.empty())
    return {false, rule.assumes.empty() ? "it is lossy" : "it rests on an assumption"};
  if (rule.siblings) return {false, "it is a rule for siblings"};
  if (rule.max_opset < oldest_opset) return {false, "it runs only before opset 13"};
  const Context context;
  const Arithmetic own = rule.numerics == Numerics::exact ? Arithmetic::ieee : Arithmetic::real;
  std::string obstacle;
  for (const Approach approach : {Approach{Arithmetic::opaque, true}, {own, true}, {own, false}}) {
    const Attempt attempt(rule, declarations, std::min(newest_opset, rule.max_opset), approach,
                          depth * effort_of_an_attempt, refutes);
    if (attempt.obstacle.empty())
      return {true,
              account_of(attempt, approach.arithmetic, std::max(oldest_opset, rule.min_opset))};
    obstacle = attempt.is_refuted ? "it has a counterexample" : attempt.obstacle;
    const bool may_go_on = approach.arithmetic == Arithmetic::opaque
                               ? attempt.wants_numbers()
                               : attempt.has_skipped && !attempt.is_spent;
    if (attempt.is_refuted || !may_go_on) break;
  }
  return {false, obstacle};
} catch (const InputError& error) {
  return {false, error.what()};
}

}  // namespace rewrite
