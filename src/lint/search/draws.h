#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "interpreter/language/rule.h"
#include "src/lint/search/instance.h"
#include "src/measure/random.h"

namespace rewrite {

/// A node that is being made up.
struct Site {
  const Schema* schema = nullptr;
  const Instance::Step* step = nullptr;
  /// The facts of the inputs that are settled.
  std::vector<std::optional<Facts>> inputs;

  const Facts* input(size_t index) const {
    return index < inputs.size() && inputs[index] ? &inputs[index].value() : nullptr;
  }
  int64_t integer(std::string_view attribute, int64_t otherwise) const;
  /// Null if the node lacks it, or has it with another type.
  template <class T>
  const T* get(std::string_view attribute) const {
    const auto found = std::ranges::find(step->attributes, attribute, &Attribute::name);
    return found == step->attributes.end() ? nullptr : found->template get<T>();
  }
};

/// The constants in a rule's patterns and guards, and the items of its lists.
std::vector<Datum> literals_of(const Rule& rule);

/// Draws attributes and operands that are likely to be valid, with a bias toward edge cases and
/// toward the numbers that a rule mentions.
class Draws {
 public:
  Draws(const Rule& rule, Random& random);

  /// Starts an instance, whose tensors then tend to have this shape and type.
  void begin(Sizes shape, ElementType type);
  Sizes any_shape();

  std::optional<Attribute> attribute(const Site& site, const AttributeSpec& spec);
  /// An input, or a constant if `constant` or if the operator needs particular numbers there.
  Instance::Slot operand(const Site& site, size_t index, TypeSet allowed, bool constant);
  TensorPtr data(ElementType type, const Sizes& dims, bool positive);

 private:
  std::optional<Datum> literal_where(bool (*fits)(const Datum&));
  int64_t axis(int64_t rank);
  Sizes axes(int64_t rank, int64_t count);
  Sizes repeat(int64_t count, std::initializer_list<int64_t> choices);
  Sizes broadcastable(const Sizes& shape);
  Sizes reshape_target(const Sizes& shape);
  Sizes partition(int64_t whole, size_t parts);
  std::string text(const Site& site, const AttributeSpec& spec);
  std::string equation(const Site& site);
  int64_t integer(const Site& site, const AttributeSpec& spec);
  Sizes integers(const Site& site, const AttributeSpec& spec);
  ElementType type_of(const Site& site, size_t index, TypeSet allowed);
  Sizes shape_of(const Site& site, size_t index);
  /// For operators whose operands must fit each other in a way of their own.
  std::optional<Instance::Slot> special_operand(const Site& site, size_t index, ElementType type);
  std::optional<Sizes> special_shape(const Site& site, size_t index);
  std::optional<Attribute> special_attribute(const Site& site, const AttributeSpec& spec);
  Instance::Slot resize_operand(const Site& site, size_t index);
  Instance::Slot quantization_parameter(const Sizes& dims, ElementType type);
  Sizes product_operand(const Site& site, size_t index);
  std::optional<Sizes> indices(const Site& site, size_t index);

  const Rule& rule_;
  Random& random_;
  std::vector<Datum> literals_;
  Sizes shape_;
  ElementType type_ = ElementType::float32;
};

}  // namespace rewrite
