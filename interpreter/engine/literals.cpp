#include "interpreter/engine/literals.h"

#include <algorithm>
#include <cmath>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

bool is_near(double actual, double written, ElementType type) {
  // Nobody writes a double's sixteen digits.
  const double epsilon = epsilon_of(type == ElementType::float64 ? ElementType::float32 : type);
  return actual == round_to(type, written) ||
         std::abs(actual - written) < epsilon * std::abs(written);
}

bool matches_element(const Tensor& tensor, int64_t index, const Datum& written, bool approximate) {
  const double number = written.number().value_or(NAN);
  if (is_real(tensor.type))
    return approximate ? is_near(tensor.real_at(index), number, tensor.type)
                       : tensor.real_at(index) == number;
  const std::optional<int64_t> integer = written.integer();
  return tensor.real_at(index) == number && (!integer || tensor.integer_at(index) == *integer);
}

}  // namespace

bool matches_constant(const Term& literal, const Tensor& tensor) {
  const Datum::List* list = literal.literal.list();
  const int64_t count = tensor.size();
  if (!tensor.is_readable() ||
      (list ? count != std::ssize(*list) || (tensor.dims.size() != 1 && !literal.approximate)
            : count == 0))
    return false;
  bool same = true;
  for (int64_t i = 0; i < count && same; ++i)
    same = matches_element(tensor, i, list ? (*list)[i] : literal.literal, literal.approximate);
  tensor.data.release();
  return same;
}

bool acts_as_scalar(const Node& node, const Value& input) {
  const std::vector<int64_t>& dims = input.constant->dims;
  if (dims.empty()) return true;
  if (!has_trait(node.op, Trait::broadcasts)) return !shapes_result(node, input);
  // Each of its axes, counted from the back, must be one that another input has too.
  for (size_t back = 1; back <= dims.size(); ++back) {
    const int64_t size = dims[dims.size() - back];
    const bool covered = std::ranges::any_of(node.inputs, [&](const Value* other) {
      const Shape* shape =
          other && other != &input && other->facts.shape ? &*other->facts.shape : nullptr;
      return shape && shape->size() >= back &&
             (size == 1 || (*shape)[shape->size() - back].is(size));
    });
    if (!covered) return false;
  }
  return true;
}

bool matches_attribute(const Term& literal, const Datum& value) {
  if (value.is_absent() || value.is_unknown()) return false;
  return std::ranges::equal(
      value.elements(), literal.literal.elements(), [&](const Datum& actual, const Datum& written) {
        const auto* real = actual.get<double>();
        const std::optional<double> number = written.number();
        if (!real || !number) return are_equal(actual, written) == true;
        const double stored = round_to(ElementType::float32, *real);
        return literal.approximate ? is_near(stored, *number, ElementType::float32)
                                   : stored == round_to(ElementType::float32, *number);
      });
}

Datum read_attribute(const Node& node, const Schema* schema, std::string_view name) {
  if (const Attribute* attribute = node.attribute(name)) return Datum::of(*attribute);
  const AttributeSpec* spec = schema ? schema->attribute(name) : nullptr;
  if (spec && spec->fallback) return Datum::of(*spec->fallback);
  if (has_implied_default(node.op, name)) {
    const auto implied = implied_default(node, name);
    return implied ? Datum::of(Shape(implied->begin(), implied->end()))
                   : Datum::Unknown{"{} is left out, and the rank of the input is unknown"};
  }
  // An attribute that a later opset added behaved as its default before that.
  const Attribute* original = spec ? nullptr : original_default(node.op, name);
  return original ? Datum::of(*original) : Datum();
}

bool is_at_default(const Node& node, const Schema* schema, const Attribute& attribute) {
  const AttributeSpec* spec = schema ? schema->attribute(attribute.name) : nullptr;
  return (spec && spec->fallback && spec->fallback->same_value(attribute)) ||
         is_implied_default(node, attribute);
}

}  // namespace rewrite
