// The part of builtins.h that asks the analyses.
#include "interpreter/analysis/bounds.h"
#include "interpreter/analysis/calibration.h"
#include "interpreter/analysis/decoders.h"
#include "interpreter/analysis/einsum.h"
#include "interpreter/analysis/integers.h"
#include "interpreter/analysis/layout.h"
#include "interpreter/analysis/neighbourhood.h"
#include "interpreter/language/builtins.h"
#include "interpreter/language/evaluate.h"

namespace rewrite {
namespace analysing {
namespace {

using Data = std::span<const Datum>;

constexpr Datum::Unknown no_answer{"{} has no value here"};

bool are_tensors(Data x) {
  return std::ranges::all_of(x, [](const Datum& each) { return each.value() != nullptr; });
}

template <bool (*Holds)(const Value&)>
Datum test(Data x) {
  return are_tensors(x) ? Datum::truth(Holds(*x[0].value())) : no_answer;
}

Datum tied(Data x) {
  return are_tensors(x) ? Datum::truth(is_tied(*x[0].value(), *x[1].value())) : no_answer;
}

Datum finite_scores(Data x) {
  return are_tensors(x)
             ? Datum::truth(scores_follow_values(*x[0].value(), *x[1].value(), *x[2].value()))
             : no_answer;
}

Datum lifting(Data x, const Environment& environment) {
  if (!are_tensors(x) || !x[1].value()->producer) return no_answer;
  return Datum::truth(lifting_pays(*x[0].value(), *x[1].value()->producer, environment.opset));
}

template <auto Search>
Datum around(Data x) {
  const auto found =
      x[0].value() ? Search(*x[0].value(), x[1].integer().value_or(0)) : std::nullopt;
  if (!found) return Datum::Unknown{"{} has more than 64 values, or one that is out of reach"};
  Datum::List list;
  std::ranges::transform(*found, std::back_inserter(list), Datum::tensor);
  return list;
}

Datum lists_of(const std::vector<AxisLabels>& lists) {
  Datum::List all;
  for (const AxisLabels& each : lists) all.push_back(Datum::of(Shape(each.begin(), each.end())));
  return all;
}

std::optional<std::vector<AxisLabels>> labels_for(Data x) {
  std::vector<int64_t> ranks;
  for (const Datum& rank : x[1].elements()) ranks.push_back(rank.integer().value_or(-1));
  return einsum_labels(x[0].text(), ranks);
}

Datum labels(Data x) {
  const auto found = labels_for(x);
  return found ? lists_of(*found) : no_answer;
}

Datum product_plan(Data x) {
  const auto found = labels_for(x);
  const auto plan = found ? plan_product(*found) : std::nullopt;
  return plan ? lists_of({plan->left, plan->right, plan->result, plan->counts})
              : Datum::Unknown{"{} is no plain product of two operands"};
}

template <Question::Kind Asked>
Datum measured(Data x, const Environment& environment) {
  const Value* value = x[0].value();
  if (!value || !value->facts.shape) return no_answer;
  const int64_t rank = std::ssize(*value->facts.shape);
  const int64_t axis = x.size() > 1 ? x[1].integer().value_or(rank) : 0;
  if (x.size() > 1 && (axis < -rank || axis >= rank)) return no_answer;
  const std::vector<float>* numbers =
      environment.calibration
          ? environment.calibration->answer(*value, {Asked, axis < 0 ? axis + rank : axis})
          : nullptr;
  if (!numbers) return Datum::Unknown{"{} needs samples; see --calibrate"};
  if (std::ssize(*numbers) > max_list_length) return too_long;
  Datum::List list;
  std::ranges::transform(*numbers, std::back_inserter(list), Datum::real);
  return list;
}

using Result = Builtin::Result;
using Asked = Question::Kind;

constexpr std::array table{
    Builtin{"downstream", "tn", Result::tensors, around<downstream_of>, false, true},
    Builtin{"einsum_labels", "sl", Result::pairs, labels},
    Builtin{"einsum_product", "sl", Result::pairs, product_plan},
    Builtin{"lifting_pays", "tt", Result::boolean, nullptr, false, true, lifting},
    Builtin{"may_be_nan", "t", Result::boolean, test<may_be_nan>},
    Builtin{"extends_cache", "t", Result::boolean, test<extends_cache>},
    Builtin{"fits_int32", "t", Result::boolean, test<fits_int32>},
    Builtin{"is_tied", "tt", Result::boolean, tied, false, true},
    Builtin{"scores_follow_values", "ttt", Result::boolean, finite_scores},
    Builtin{"upstream", "tn", Result::tensors, around<upstream_of>, false, true},
    Builtin{"best_range", "t", Result::list, nullptr, false, false, measured<Asked::best_range>},
    Builtin{"seen_range", "t", Result::list, nullptr, false, false, measured<Asked::range>},
    Builtin{"seen_highs", "tn", Result::list, nullptr, false, false, measured<Asked::highest>},
    Builtin{"seen_lows", "tn", Result::list, nullptr, false, false, measured<Asked::lowest>},
    Builtin{"seen_means", "tn", Result::list, nullptr, false, false, measured<Asked::mean>},
    Builtin{"seen_squares", "tn", Result::list, nullptr, false, false,
            measured<Asked::mean_square>},
};

}  // namespace
}  // namespace analysing

std::span<const Builtin> analysing_builtins() { return analysing::table; }

}  // namespace rewrite
