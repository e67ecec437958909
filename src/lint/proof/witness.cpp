#include "src/lint/proof/witness.h"

#include <algorithm>

#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

class Witness {
 public:
  Witness(World& world, const Solution& solution) : world_(world), solution_(solution) {}

  std::optional<Instance> of(const Original& original) {
    Instance instance{.opset = solution_.number_of(world_.opset)};
    std::map<const Array*, int> slots{{nullptr, -1}};
    for (Array* leaf : original.leaves()) {
      const std::optional<Sizes> dims = dims_of(*leaf);
      if (!dims) return std::nullopt;
      const TensorPtr data = tensor_for(*leaf, *dims);
      const bool is_free = !leaf->is_constant && !has_numbers(*leaf);
      slots[leaf] =
          instance.add(leaf->is_constant ? Instance::constant(data)
                                         : Instance::Slot{Instance::Slot::Role::input, data->type,
                                                          *dims, is_free ? nullptr : data});
    }
    for (const Step& step : original.steps()) {
      Instance::Step& made = instance.steps.emplace_back(step.op);
      for (const Array* input : step.inputs) made.inputs.push_back(slots.at(input));
      while (!made.inputs.empty() && made.inputs.back() < 0) made.inputs.pop_back();
      for (const Array* output : step.outputs)
        made.outputs.push_back(slots[output] = instance.add({Instance::Slot::Role::computed}));
      for (const auto& [name, value] : step.attributes) {
        if (std::optional<Attribute> attribute = attribute_for(name, value))
          made.attributes.push_back(std::move(*attribute));
      }
    }
    return instance;
  }

 private:
  static ElementType type_for(TypeVariable& type) {
    for (const ElementType usual : {ElementType::float32, ElementType::int64, ElementType::int32}) {
      if (type.types().contains(usual)) return usual;
    }
    const std::vector<ElementType> plain = (type.types() & types_where(is_plain)).members();
    return plain.empty() ? ElementType::float32 : plain[0];
  }

  static bool has_numbers(const Array& array) {
    return !array.reads.empty() && !array.reads[0].second.is(Sym::Kind::code);
  }

  Expr exact(const Expr& term) const {
    return solution_.value_of(world_.path.solver.with_true_products(term));
  }
  int64_t number_of(const Expr& term) const { return exact(term).number().value_or(0); }

  std::optional<Sizes> dims_of(const Array& array) const {
    Sizes dims;
    for (const Expr& size : std::span(array.dims).last(number_of(array.rank)))
      dims.push_back(number_of(size));
    const bool is_small = element_count(dims).value_or(INT64_MAX) <= max_instance_elements;
    return is_small ? std::optional(dims) : std::nullopt;
  }

  void append(std::string& bytes, ElementType type, const Sym& element) const {
    if (element.is(Sym::Kind::real))
      return append_element(bytes, type,
                            element.literal ? *element.literal : double_of(exact(element.term)));
    uint64_t large = 0;
    const Expr value = exact(element.is(Sym::Kind::boolean) ? as_integer(element) : element.term);
    if (!value.number()) Z3(get_numeral_uint64, value.ast(), &large);
    append_element(bytes, type, value.number().value_or(static_cast<int64_t>(large)));
  }

  /// What was never read is like what was, as a guard may speak of all elements.
  TensorPtr tensor_for(Array& array, const Sizes& dims) {
    const ElementType type = type_for(*array.type);
    const int64_t count = element_count(dims).value_or(0);
    std::vector<const Sym*> known(count);
    const Sym* usual = nullptr;
    for (const auto& [index, element] : array.reads) {
      if (element.is(Sym::Kind::code) || exact(is_inside(array, index)).truth() != true) continue;
      int64_t flat = 0;
      for (size_t i = 0; i < index.size(); ++i)
        flat = flat * number_of(array.dims[i]) + number_of(index[i]);
      usual = known[flat] = &element;
    }
    std::string bytes;
    for (int64_t i = 0; i < count; ++i) {
      if (array.written) {
        append(bytes, type, array.written->elements()[i % array.written->elements().size()]);
      } else if (usual) {
        append(bytes, type, known[i] ? *known[i] : *usual);
      } else {
        append_element(bytes, type, is_real(type) ? i + 2 : 1);
      }
    }
    return make_tensor(type, dims, Bytes::own(std::move(bytes)));
  }

  std::optional<Attribute> attribute_for(const std::string& name, const Sym& value) {
    if (value.array) return Attribute::of(name, tensor_for(*value.array, {1}));
    if (value.is(Sym::Kind::type))
      return Attribute::of(name, static_cast<int64_t>(type_for(*value.type)));
    if (value.is(Sym::Kind::real))
      return Attribute::of(
          name, static_cast<float>(value.literal ? *value.literal : double_of(exact(value.term))));
    if (value.is(Sym::Kind::text)) {
      // A string that was never compared with one of the operator's own is left at its default.
      const std::string* letters = world_.letters_of(exact(value.term));
      const bool is_decided = letters && world_.path.follows(equal(value.term, exact(value.term)));
      return is_decided ? std::optional(Attribute::of(name, *letters)) : std::nullopt;
    }
    std::vector<int64_t> numbers;
    for (const Sym& item : value.elements()) numbers.push_back(number_of(as_integer(item)));
    return value.items ? Attribute::of(name, numbers) : Attribute::of(name, numbers[0]);
  }

  World& world_;
  const Solution& solution_;
};

}  // namespace

std::optional<Instance> instance_of(World& world, const Original& original,
                                    const Solution& solution) {
  return Witness(world, solution).of(original);
}

}  // namespace rewrite::proof
