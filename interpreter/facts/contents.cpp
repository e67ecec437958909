// Follows the elements of small integer tensors, which is how exported models compute shapes.
#include "interpreter/facts/contents.h"

#include <algorithm>

#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/facts/shapes.h"

namespace rewrite {
namespace {

using Contents = std::optional<std::vector<Dim>>;

Dim from_truth(std::optional<bool> truth) { return truth ? Dim(*truth) : Dim::unknown(); }
Dim negated(const Dim& truth) { return truth.is_constant() ? Dim(truth.is(0)) : Dim::unknown(); }

/// Division that rounds toward zero.
Dim quotient(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant() && !b.is(0) && !b.is(-1)) return a.value() / b.value();
  if (a.lower() >= 0 && b.lower() >= 0) return floor_quotient(a, b);
  return exact_quotient(a, b).value_or(Dim::unknown());
}

Dim modulo(const Dim& a, const Dim& b) {
  // With these signs both kinds of Mod agree.
  return a.lower() >= 0 && b.lower() > 0 ? a - floor_quotient(a, b) * b : Dim::unknown();
}

Dim choose(const Dim& condition, const Dim& yes, const Dim& no) {
  if (condition.is_constant()) return condition.is(0) ? no : yes;
  return yes == no ? yes : Dim::unknown();
}

Contents input_contents(const Node& node, size_t index) {
  const Value* value = node.input(index);
  return value && tracks_contents(value->facts.type) ? operand_values(node, index) : std::nullopt;
}

/// An input spread over `count` elements, where that needs no index arithmetic.
Contents spread(const Node& node, size_t index, size_t count) {
  Contents values = input_contents(node, index);
  if (values && values->size() == 1) values->resize(count, Dim(values->front()));
  return values && values->size() == count ? values : std::nullopt;
}

Contents elementwise(const Node& node, ElementRule rule, size_t count) {
  std::vector<std::vector<Dim>> operands(count);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Contents values = spread(node, i, count);
    if (!values) return std::nullopt;
    for (size_t k = 0; k < count; ++k) operands[k].push_back((*values)[k]);
  }
  std::vector<Dim> result(count);
  std::ranges::transform(operands, result.begin(), rule);
  return result;
}

Contents cast(const Node& node, ElementType to) {
  Contents values = input_contents(node, 0);
  if (!values || to == node.inputs[0]->facts.type) return values;
  for (Dim& value : *values) {
    if (to == ElementType::boolean) value = negated(from_truth(are_equal(value, 0)));
    // A size is taken to fit the type that the model casts it to; any other number may not.
    if (to == ElementType::int32 && value.lower() == INT64_MIN) value = Dim::unknown();
  }
  return values;
}

Contents gather(const Node& node) {
  const Contents data = input_contents(node, 0);
  const auto indices = operand_integers(node, 1);
  if (!data || !indices) return std::nullopt;
  std::vector<Dim> result;
  for (const int64_t index : *indices) result.push_back((*data)[normal_axis(index, data->size())]);
  return result;
}

Contents slice(const Node& node) {
  const Contents data = input_contents(node, 0);
  const auto starts = operand_integers(node, 1);
  const auto ends = operand_integers(node, 2);
  const auto steps = has_operand(node, 4) ? operand_integers(node, 4) : std::vector<int64_t>{1};
  if (!data || !starts || !ends || !steps || starts->size() != 1 || ends->size() != 1 ||
      steps->size() != 1)
    return std::nullopt;
  const auto [first, count] =
      slice_range(std::ssize(*data), starts->front(), ends->front(), steps->front());
  if (!first.is_constant() || !count.is_constant()) return std::nullopt;
  std::vector<Dim> result;
  result.reserve(count.value());
  for (int64_t i = 0; i < count.value(); ++i)
    result.push_back((*data)[first.value() + i * steps->front()]);
  return result;
}

Contents concat(const Node& node) {
  std::vector<Dim> result;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Contents part = input_contents(node, i);
    if (!part) return std::nullopt;
    result.insert(result.end(), part->begin(), part->end());
  }
  return result;
}

Contents filled(const Node& node, size_t count) {
  const Attribute* value = node.attribute("value");
  const TensorPtr tensor = value ? value->tensor() : nullptr;
  if (!tensor || !tensor->is_readable() || tensor->size() != 1) return std::nullopt;
  return std::vector<Dim>(count, tensor->integer_at(0));
}

Contents range(const Node& node, size_t count) {
  const Contents start = spread(node, 0, 1);
  const Contents delta = spread(node, 2, 1);
  if (!start || !delta) return std::nullopt;
  std::vector<Dim> result;
  result.reserve(count);
  for (size_t i = 0; i < count; ++i)
    result.push_back(start->front() + delta->front() * static_cast<int64_t>(i));
  return result;
}

Contents contents_by_operator(const Node& node, ElementType type, size_t count) {
  const std::string& op = node.op->name;
  const Shape* input = shape_of_input(node, 0);
  const bool on_vector = input && input->size() == 1;
  if (op == "Shape" && input) {
    const auto [first, last] = shape_window(node, input->size());
    const Elements window = Elements(*input).subspan(first, last - first);
    return std::vector(window.begin(), window.end());
  }
  if (op == "Size" && input) return std::vector{product(*input)};
  if (has_trait(node.op, Trait::reshapes) || op == "Expand") {
    return spread(node, 0, count);
  }
  if (has_trait(node.op, Trait::casts)) return cast(node, type);
  if (op == "ConstantOfShape") return filled(node, count);
  if (op == "Range") return range(node, count);
  if (op == "Gather" && on_vector) return gather(node);
  if (op == "Slice" && on_vector) return slice(node);
  if (op == "Concat" && on_vector) return concat(node);
  if (op == "ReduceProd" && count == 1) {
    const Contents factors = input_contents(node, 0);
    return factors ? Contents(std::vector{product(*factors)}) : std::nullopt;
  }
  const ElementRule rule = record_of(node.op).element;
  return rule && !node.attribute("broadcast") ? elementwise(node, rule, count) : std::nullopt;
}

}  // namespace

namespace elements {

Dim add(Elements x) { return x[0] + x[1]; }
Dim subtract(Elements x) { return x[0] - x[1]; }
Dim multiply(Elements x) { return x[0] * x[1]; }
Dim divide(Elements x) { return quotient(x[0], x[1]); }
Dim remainder(Elements x) { return modulo(x[0], x[1]); }
Dim negate(Elements x) { return 0 - x[0]; }
Dim absolute(Elements x) { return larger(x[0], 0 - x[0]); }
Dim minimum(Elements x) { return x.size() == 2 ? smaller(x[0], x[1]) : Dim::unknown(); }
Dim maximum(Elements x) { return x.size() == 2 ? larger(x[0], x[1]) : Dim::unknown(); }
Dim equal(Elements x) { return from_truth(are_equal(x[0], x[1])); }
Dim less(Elements x) { return from_truth(is_less(x[0], x[1])); }
Dim greater(Elements x) { return from_truth(is_less(x[1], x[0])); }
Dim less_or_equal(Elements x) { return negated(from_truth(is_less(x[1], x[0]))); }
Dim greater_or_equal(Elements x) { return negated(from_truth(is_less(x[0], x[1]))); }
Dim logical_not(Elements x) { return negated(x[0]); }
Dim logical_and(Elements x) { return x[1].is(0) ? x[1] : choose(x[0], x[1], 0); }
Dim logical_or(Elements x) { return x[1].is(1) ? x[1] : choose(x[0], 1, x[1]); }
Dim select(Elements x) { return choose(x[0], x[1], x[2]); }

}  // namespace elements

std::shared_ptr<const std::vector<Dim>> infer_contents(const Node& node, const Facts& output) {
  if (!tracks_contents(output.type) || !output.shape || !node.op->domain.empty()) return nullptr;
  const Dim count = product(*output.shape);
  if (!count.is_constant() || count.value() > max_tracked_elements) return nullptr;
  Contents contents = contents_by_operator(node, output.type, count.value());
  if (!contents || std::ssize(*contents) != count.value()) return nullptr;
  for (Dim& element : *contents) {
    // With large numbers, int32 arithmetic is that of a hash, and is meant to wrap.
    const bool may_wrap = element.is_constant() ? !holds(output.type, element.value())
                                                : output.type == ElementType::int32 &&
                                                      element.has_number_above(1 << 16);
    if (may_wrap) element = Dim::unknown();
  }
  if (!contents->empty() && std::ranges::all_of(*contents, &Dim::is_unknown)) return nullptr;
  return std::make_shared<const std::vector<Dim>>(std::move(*contents));
}

}  // namespace rewrite
