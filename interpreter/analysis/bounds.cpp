#include "interpreter/analysis/bounds.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {
namespace {

constexpr int deepest_search = 24;
constexpr size_t most_searched_values = 256;
/// No row is so long that a normalised element passes this.
constexpr double normalised_bound = 1e4;
/// What is taken for an input, where inputs are taken to be ordinary.
constexpr double ordinary_bound = 1e2;
/// Two of these, and a sum over a head, stay within float.
constexpr double largest_factor = 1e16;
constexpr double unbounded = INFINITY;

const Node* made_by(const Value* value, std::string_view op) {
  return value && value->producer && value->producer->op->is(op) ? value->producer : nullptr;
}

/// The least element of a constant, or 0 for any other value.
double least_of(const Value* value) {
  if (!value || !value->constant || !value->constant->is_readable()) return 0;
  double least = unbounded;
  for (int64_t i = 0; i < value->constant->size(); ++i)
    least = std::min(least, value->constant->real_at(i));
  return least;
}

const Value* without_casts(const Value* value) {
  for (int i = 0; i < deepest_search && made_by(value, "Cast"); ++i)
    value = value->producer->input(0);
  return value;
}

/// Whether it is the root of the mean square of x, with a positive term.
bool is_spread_of(const Value* root, const Value* x) {
  const Node* sqrt = made_by(root, "Sqrt");
  const Node* sum = sqrt ? made_by(sqrt->input(0), "Add") : nullptr;
  const Node* mean =
      sum && least_of(sum->input(1)) > 0 ? made_by(sum->input(0), "ReduceMean") : nullptr;
  const Node* square =
      mean && mean->integer("keepdims", 1) != 0 ? mean->inputs[0]->producer : nullptr;
  if (!square || without_casts(square->input(0)) != without_casts(x)) return false;
  return square->op->is("Pow") ? least_of(square->input(1)) == 2
                               : square->op->is("Mul") && square->inputs[0] == square->inputs[1];
}

bool normalises(const Node& node) {
  if (node.op->is("LayerNormalization") || node.op->is("RMSNormalization")) {
    const Attribute* epsilon = node.attribute("epsilon");
    return !epsilon || (epsilon->get<float>() && *epsilon->get<float>() > 0);
  }
  if (node.op->is("Div")) return is_spread_of(node.input(1), node.input(0));
  return node.op->is("Mul") && std::ranges::any_of(std::array{0, 1}, [&](int side) {
           const Node* inverse = node.inputs[side]->producer;
           return inverse &&
                  (inverse->op->is("Reciprocal") ||
                   (inverse->op->is("Div") && least_of(inverse->input(0)) == 1)) &&
                  is_spread_of(inverse->inputs.back(), node.inputs[1 - side]);
         });
}

class BoundSearch {
 public:
  /// `otherwise` is the bound of what the search does not see through.
  explicit BoundSearch(double otherwise) : otherwise_(otherwise) {}

  double of(const Value* value, int depth = 0) {
    if (!value) return 0;
    if (const auto known = bounds_.find(value); known != bounds_.end()) return known->second;
    const bool is_out_of_reach = depth > deepest_search || bounds_.size() > most_searched_values;
    double bound = otherwise_;
    if (value->constant && value->constant->is_readable()) {
      bound = magnitude_of(*value->constant);
    } else if (!is_real(value->facts.type) && is_plain(value->facts.type)) {
      bound = std::min(otherwise_, largest_of(value->facts.type));
    } else if (value->producer && !value->producer->invalid && !is_out_of_reach &&
               (value == value->producer->output(0) || value->producer->op->is("Split"))) {
      bound = of_result(*value->producer, depth + 1);
    }
    if (std::isinf(otherwise_) && bound > largest_of(value->facts.type)) bound = unbounded;
    return bounds_[value] = std::isnan(bound) ? unbounded : bound;
  }

  /// The nodes whose results are bounded only if their inputs are finite.
  HashSet<const Node*> norms;

 private:
  double of_result(const Node& node, int depth) {
    const auto input = [&](size_t index) { return of(node.input(index), depth); };
    const std::string_view op = node.op->domain.empty() ? node.op->name : std::string_view();
    if (normalises(node)) {
      // One that follows a projection, as of the heads, adds no way to fail.
      const Node* before = node.inputs[0]->producer;
      const bool follows = before && has_trait(before->op, Trait::reshapes | Trait::moves);
      if (!follows || input(0) > largest_factor) norms.insert(&node);
      const double unit = std::min(otherwise_, normalised_bound);
      return op == "Mul" || op == "Div" ? unit : unit * input(1) + input(2);
    }
    if (op == "Mul") return input(0) * input(1);
    if (op == "Div") return input(0) / floor_of(node.inputs[1], depth);
    if (op == "Reciprocal") return 1 / floor_of(node.inputs[0], depth);
    if (op == "Pow" && least_of(node.input(1)) < 0)
      return std::pow(floor_of(node.inputs[0], depth), least_of(node.inputs[1]));
    if (op == "Add" || op == "Sub") return input(0) + input(1);
    if (op == "Sin" || op == "Cos" || op == "Tanh") return std::isfinite(input(0)) ? 1 : unbounded;
    if (op == "RotaryEmbedding") return input(0) * (input(1) + input(2));
    if ((op == "MatMul" || op == "Gemm") && std::isinf(otherwise_)) {
      const std::optional<Shape>& shape = node.inputs[0]->facts.shape;
      if (!shape || shape->empty() || !shape->back().is_constant() ||
          node.integer("transA", 0) != 0 || !has_unit_factors(node))
        return unbounded;
      return input(0) * input(1) * static_cast<double>(shape->back().value()) + input(2);
    }
    if (op != "Neg" && !has_trait(node.op, Trait::reshapes | Trait::moves | Trait::casts))
      return otherwise_;
    double largest = 0;
    for (size_t i = 0; i < (op == "Concat" ? node.inputs.size() : 1); ++i)
      largest = std::max(largest, input(i));
    return largest;
  }

  static bool has_unit_factors(const Node& node) {
    return std::ranges::all_of(node.attributes, [](const Attribute& each) {
      return !each.get<float>() || std::abs(*each.get<float>()) <= 1;
    });
  }

  /// A positive number that a divisor does not go below, or 0. Where inputs are ordinary, a floor
  /// under a sum is taken at its word, and as 1.
  double floor_of(const Value* divisor, int depth) const {
    const Node* node = divisor->producer;
    if (divisor->constant && divisor->constant->is_readable() && divisor->constant->size() == 1)
      return std::abs(divisor->constant->real_at(0));
    if (!node || std::isinf(otherwise_) || depth > deepest_search)
      return std::max(0.0, least_of(divisor));
    if (node->op->is("Sqrt") || node->op->is("Pow") ||
        has_trait(node->op, Trait::casts | Trait::reshapes) || node->op->is("Expand"))
      return floor_of(node->inputs[0], depth + 1);
    const bool lifts = node->op->is("Add") || node->op->is("Max") || node->op->is("Clip");
    return lifts && (least_of(node->input(0)) > 0 || least_of(node->input(1)) > 0) ? 1 : 0;
  }

  double otherwise_;
  HashMap<const Value*, double> bounds_;
};

}  // namespace

double magnitude_of(const Tensor& tensor) {
  double largest = 0;
  if (tensor.type == ElementType::float32) {
    // Without their signs, floats are in the order of their bits, with NaN last.
    uint32_t bits = 0;
    const char* bytes = tensor.data.view.data();
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      uint32_t each = 0;
      std::memcpy(&each, bytes + i * sizeof each, sizeof each);
      bits = std::max(bits, each & 0x7fffffff);
    }
    largest = std::bit_cast<float>(bits);
  } else {
    for (int64_t i = 0, count = tensor.size(); i < count && !std::isnan(largest); ++i) {
      const double size = std::abs(tensor.real_at(i));
      if (!(size <= largest)) largest = size;
    }
  }
  tensor.data.release();
  return largest;
}

bool scores_follow_values(const Value& q, const Value& k, const Value& v) {
  BoundSearch scores(unbounded);
  if (!(scores.of(&q) * scores.of(&k) < largest_factor * largest_factor)) return false;
  // Only where v comes from is wanted, which needs no look at its weights.
  HashSet<const Node*> sources;
  std::vector<const Value*> open{&v};
  for (size_t i = 0; i < open.size() && i < most_searched_values; ++i) {
    const Node* node = open[i] ? open[i]->producer : nullptr;
    if (node && sources.insert(node).second && !normalises(*node) && is_real(open[i]->facts.type))
      open.insert(open.end(), node->inputs.begin(), node->inputs.end());
  }
  return std::ranges::all_of(scores.norms,
                             [&](const Node* norm) { return sources.contains(norm); });
}

bool may_be_nan(const Value& value) {
  return !(BoundSearch(ordinary_bound).of(&value) < largest_factor);
}

}  // namespace rewrite
