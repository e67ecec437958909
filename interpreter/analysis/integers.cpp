#include "interpreter/analysis/integers.h"

#include <algorithm>
#include <cmath>

#include "interpreter/analysis/bounds.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {
namespace {

constexpr int deepest_integer_search = 32;
/// What is taken for a size or a position. It leaves room for sums of some of them.
constexpr double largest_size = 1 << 26;

class IntegerSearch {
 public:
  /// The largest absolute value.
  double of(const Value* value, int depth = 0) {
    if (!value) return 0;
    if (const auto known = bounds_.find(value); known != bounds_.end()) return known->second;
    double bound = is_real(value->facts.type) ? INFINITY : largest_of(value->facts.type);
    if (value->constant && value->constant->is_readable()) {
      bound = magnitude_of(*value->constant);
    } else if (is_made_of_sizes(value->facts)) {
      bound = largest_size;
    } else if (value->producer && !value->producer->invalid && depth < deepest_integer_search) {
      bound = std::min(bound, of_result(*value->producer, *value, depth + 1));
    }
    return bounds_[value] = bound;
  }

 private:
  static bool is_made_of_sizes(const Facts& facts) {
    return facts.contents && std::ranges::all_of(*facts.contents, [](const Dim& each) {
             return !each.is_unknown() && each.lower() > -largest_size &&
                    !each.has_number_above(static_cast<int64_t>(largest_size));
           });
  }

  double of_result(const Node& node, const Value& output, int depth) {
    const auto input = [&](size_t index) { return of(node.input(index), depth); };
    const std::string_view op = node.op->domain.empty() ? node.op->name : std::string_view();
    if (op == "Shape" || op == "Size" || op == "ArgMax" || op == "ArgMin" || op == "NonZero" ||
        ((op == "TopK" || op == "MaxPool") && &output != node.output(0)))
      return largest_size;
    if (op == "Add" || op == "Sub") return input(0) + input(1);
    if (op == "Mul") return input(0) * input(1);
    if (op == "Mod") return input(1);
    if (op == "Where") return std::max(input(1), input(2));
    if (op == "Range") return std::max(input(0), input(1));
    if (op == "Clip" && node.input(1) && node.input(2)) return std::max(input(1), input(2));
    if (op == "CumSum" || op == "ReduceSum") return input(0) * largest_size;
    if (op == "ConstantOfShape") {
      const Attribute* fill = node.attribute("value");
      return fill && fill->tensor() ? magnitude_of(*fill->tensor()) : 0;
    }
    if (op == "Concat" || op == "Min" || op == "Max") {
      double largest = 0;
      for (size_t i = 0; i < node.inputs.size(); ++i) largest = std::max(largest, input(i));
      return largest;
    }
    const bool keeps = has_trait(node.op, Trait::reshapes | Trait::moves | Trait::casts) ||
                       op == "Div" || op == "Neg" || op == "Abs" || op == "ReduceMax" ||
                       op == "ReduceMin" || op == "GatherElements" || op == "GatherND";
    return keeps ? input(0) : INFINITY;
  }

  HashMap<const Value*, double> bounds_;
};

}  // namespace

bool fits_int32(const Value& value) {
  return is_integer(value.facts.type) && IntegerSearch().of(&value) <= INT32_MAX;
}

}  // namespace rewrite
