#include "src/lint/search/neighbours.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "interpreter/facts/operators.h"
#include "src/lint/search/edits.h"
#include "src/lint/search/values.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;
using Role = Slot::Role;

constexpr size_t longest_varied_list = 6;

/// An entry is one more or less, is 0, changes places with another or takes it in as a factor; or
/// the list is empty.
std::vector<Sizes> lists_near(const Sizes& list) {
  std::vector<Sizes> all(1);
  for (size_t k = 0; k < list.size() && k < longest_varied_list; ++k) {
    const int64_t entry = std::clamp<int64_t>(list[k], -1000, 1000);
    for (const int64_t other : {entry - 1, entry + 1, int64_t{0}})
      all.emplace_back(list)[k] = other;
    for (size_t j = 0; j < k; ++j) {
      Sizes& swapped = all.emplace_back(list);
      std::swap(swapped[j], swapped[k]);
      if (std::min(entry, list[j]) < 2 || list[j] > 1000) continue;
      for (const auto& [from, to] : {std::pair(j, k), {k, j}}) {
        Sizes& gathered = all.emplace_back(list);
        gathered[to] = entry * list[j];
        gathered[from] = 1;
      }
    }
  }
  return all;
}

class Neighbours {
 public:
  Neighbours(const Instance& centre, Numerics numerics) : centre_(centre) {
    if (numerics == Numerics::exact) numbers_.push_back(INFINITY);
    if (numerics == Numerics::close) numbers_.insert(numbers_.end(), {300, -INFINITY, -1e4});
  }

  std::vector<Instance> all(std::span<const int64_t> opsets) {
    for (const int64_t opset : opsets) next().opset = opset;
    vary_types();
    vary_sizes();
    for (size_t slot = 0; slot < centre_.slots.size(); ++slot) vary_data(slot);
    for (size_t step = 0; step < centre_.steps.size(); ++step) {
      vary_indices(step);
      vary_attributes(step);
      add_optional_input(step);
      regroup(step);
    }
    return std::move(all_);
  }

 private:
  Instance& next() { return all_.emplace_back(centre_); }

  void vary_types() {
    using enum ElementType;
    std::set<ElementType> types;
    for (const Slot& slot : centre_.slots) {
      if (slot.role != Role::computed && !holds_indices(slot)) types.insert(slot.type);
    }
    for (const ElementType from : types) {
      for (const ElementType to : {float32, float16, float64, int32, int64, int8, uint8})
        retype(next(), from, to);
    }
  }

  void vary_sizes() {
    // Vectors, which MatMul and others treat apart.
    Instance vectors = centre_;
    for (Slot& slot : vectors.slots) {
      if (!holds_indices(slot) && !slot.dims.empty()) reshape(slot, {2});
    }
    for (const Sizes& dims : {Sizes{2}, Sizes{1}, Sizes{}}) {
      Instance& each = all_.emplace_back(vectors);
      for (const Instance::Step& step : each.steps) {
        for (const int input :
             has_trait(step.op, Trait::broadcasts) ? step.inputs : std::vector<int>()) {
          if (input >= 0) reshape(each.slots[input], dims);
        }
      }
    }
    Instance symbolic = centre_;
    for (const int64_t size : sizes_used(centre_)) {
      for (const int64_t other : {0, 1}) resize(next(), size, other, true);
      if (size <= 0) continue;
      resize(next(), size, -size, false);
      resize(symbolic, size, -size, false);
      all_.push_back(symbolic);
    }
  }

  void vary_data(size_t position) {
    const Slot& slot = centre_.slots[position];
    if (slot.role == Role::computed || holds_indices(slot)) return;
    for (size_t axis = 0; axis <= slot.dims.size(); ++axis) {
      for (Sizes& dims : shapes_near(slot.dims, axis))
        reshape(next().slots[position], std::move(dims));
    }
    if (!slot.data) return;
    reshape(next().slots[position], Sizes(5, 1));
    for (const double number : numbers_) {
      if (!is_real(slot.type) && !holds(slot.type, number)) continue;
      next().slots[position].data =
          tensor_of(slot.type, slot.dims, std::vector(slot.data->size(), number));
    }
    // Filled with its one element, a number would still act like a number.
    for (const int64_t size : slot.data->size() == 1 ? sizes_used(centre_) : Sizes{}) {
      std::vector<double> ramp(std::min<int64_t>(std::abs(size), 64));
      for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = 1.0 + static_cast<double>(i);
      next().slots[position] = Instance::constant(tensor_of(slot.type, {std::ssize(ramp)}, ramp));
    }
  }

  /// Other readers of the list keep theirs.
  static void set_list(Instance& instance, size_t step, size_t input, const Sizes& list) {
    int& slot = instance.steps[step].inputs[input];
    const bool is_scalar = instance.slots[slot].dims.empty() && list.size() == 1;
    slot = instance.add(Instance::constant(
        tensor_of(ElementType::int64, is_scalar ? Sizes{} : Sizes{std::ssize(list)}, list)));
  }

  void vary_indices(size_t step) {
    const std::vector<int>& inputs = centre_.steps[step].inputs;
    const auto list_at = [&](size_t input) {
      return inputs[input] >= 0 && holds_indices(centre_.slots[inputs[input]])
                 ? centre_.slots[inputs[input]].data->integers()
                 : Sizes{};
    };
    for (size_t input = 0; input < inputs.size(); ++input) {
      const Sizes list = list_at(input);
      if (list.empty()) continue;
      for (const Sizes& near : lists_near(list)) set_list(next(), step, input, near);
      // Two bounds move together, which keeps the length of what lies between them.
      const Sizes following = input + 1 < inputs.size() ? list_at(input + 1) : Sizes{};
      if (list.size() != 1 || following.size() != 1) continue;
      for (const int64_t shift : {-1, 1}) {
        set_list(next(), step, input, {std::clamp<int64_t>(list[0], -1000, 1000) + shift});
        set_list(all_.back(), step, input + 1,
                 {std::clamp<int64_t>(following[0], -1000, 1000) + shift});
      }
    }
  }

  /// Two groups need twice the input channels, and an even number of filters.
  void regroup(size_t step) {
    const Instance::Step& old = centre_.steps[step];
    if (!has_trait(old.op, Trait::convolution) || old.inputs[0] < 0 ||
        centre_.slots[old.inputs[0]].dims.size() < 2)
      return;
    Instance& each = next();
    set_attribute(each.steps[step], Attribute::of("group", int64_t{2}));
    Sizes dims = each.slots[old.inputs[0]].dims;
    dims[1] *= old.op->is("Conv") ? 2 : 1;
    reshape(each.slots[old.inputs[0]], std::move(dims));
    for (const int input : std::span(old.inputs).subspan(1)) {
      if (!old.op->is("Conv") || input < 0 || each.slots[input].dims.empty()) continue;
      dims = each.slots[input].dims;
      dims[0] += dims[0] % 2;
      reshape(each.slots[input], std::move(dims));
    }
  }

  /// A mask or bias tends to be shaped much like the data.
  void add_optional_input(size_t step) {
    const std::vector<int>& inputs = centre_.steps[step].inputs;
    const Schema* schema = onnx_schema(centre_.steps[step].op, centre_.opset);
    const Formal* formal = schema ? schema->input(inputs.size()) : nullptr;
    if (!formal || formal->arity != Formal::Arity::optional || inputs.empty() || inputs[0] < 0)
      return;
    const Slot& data = centre_.slots[inputs[0]];
    if (data.role == Role::computed || !formal->types.contains(data.type)) return;
    std::vector<Sizes> shapes{data.dims, {}};
    for (size_t axis = 0; axis < data.dims.size(); ++axis)
      std::ranges::move(shapes_near(data.dims, axis), std::back_inserter(shapes));
    for (Sizes& dims : shapes) {
      Instance& each = next();
      each.steps[step].inputs.push_back(each.add({Role::input, data.type, std::move(dims)}));
    }
  }

  void vary_attributes(size_t step) {
    const std::vector<Attribute>& attributes = centre_.steps[step].attributes;
    for (size_t i = 0; i < attributes.size(); ++i) {
      const auto set = [&](auto payload) { next().steps[step].attributes[i].payload = payload; };
      if (const auto* list = attributes[i].get<Sizes>())
        std::ranges::for_each(lists_near(*list), set);
      if (attributes[i].get<float>() && attributes[i].name != "epsilon")
        std::ranges::for_each(std::span(numbers_).first(std::min<size_t>(numbers_.size(), 5)), set);
      if (const auto* axis = attributes[i].get<int64_t>(); axis && attributes[i].name == "axis") {
        for (int64_t other = -2; other < 4; ++other) set(other);
      }
      if (const auto* text = attributes[i].get<std::string>();
          attributes[i].name == "equation" && text)
        std::ranges::for_each(equations_near(*text), set);
    }
  }

  /// Two labels become one, or a label becomes a new one in one place.
  static std::vector<std::string> equations_near(const std::string& equation) {
    std::set<char> labels(equation.begin(), equation.end());
    std::erase_if(labels, [](unsigned char c) { return std::isalpha(c) == 0; });
    std::vector<std::string> all;
    for (auto from = labels.begin(); from != labels.end(); ++from) {
      for (auto to = labels.begin(); to != from; ++to)
        std::ranges::replace(all.emplace_back(equation), *from, *to);
    }
    for (size_t i = 0; i < equation.size(); ++i) {
      if (labels.contains(equation[i])) all.emplace_back(equation)[i] = 'Z';
    }
    return all;
  }

  const Instance& centre_;
  std::vector<float> numbers_{0, 1, -1, 0.1F};
  std::vector<Instance> all_;
};

}  // namespace

std::vector<Instance> neighbours(const Instance& instance, std::span<const int64_t> opsets,
                                 Numerics numerics) {
  return Neighbours(instance, numerics).all(opsets);
}

Instance with_equal_sizes(Instance instance, int64_t common) {
  for (const int64_t size : sizes_used(instance)) {
    if (std::abs(size) > 1) resize(instance, size, common, true);
  }
  return instance;
}

std::vector<Instance> simplifications(const Instance& instance) {
  std::vector<Instance> all;
  const auto next = [&]() -> Instance& { return all.emplace_back(instance); };
  if (instance.opset != 18) next().opset = 18;
  if (std::ranges::any_of(instance.slots,
                          [](const Slot& slot) { return !slot.data && !slot.dims.empty(); }))
    change_rank(next(), std::nullopt);
  for (const int64_t size : sizes_used(instance)) {
    if (size < 0) resize(next(), size, -size, false);
    if (size > 8) resize(next(), size, size / 2, true);
    for (int64_t smaller = 1; smaller < std::min<int64_t>(size, 3); ++smaller)
      resize(next(), size, smaller, true);
  }
  for (size_t i = 0; i < instance.slots.size(); ++i) {
    const Slot& slot = instance.slots[i];
    if (slot.rankless) next().slots[i].rankless = false;
    if (slot.role == Role::input && !slot.data && slot.type != ElementType::float32)
      retype(next(), slot.type, ElementType::float32);
    for (size_t axis = 0; axis < slot.dims.size() && !holds_indices(slot); ++axis) {
      Sizes dims = slot.dims;
      dims.erase(dims.begin() + static_cast<ptrdiff_t>(axis));
      reshape(next().slots[i], std::move(dims));
    }
  }
  for (size_t i = 0; i < instance.steps.size(); ++i) {
    for (ptrdiff_t k = 0; k < std::ssize(instance.steps[i].attributes); ++k) {
      std::vector<Attribute>& attributes = next().steps[i].attributes;
      attributes.erase(attributes.begin() + k);
    }
    const std::vector<int>& inputs = instance.steps[i].inputs;
    if (inputs.size() > 1 &&
        (inputs.back() < 0 || instance.slots[inputs.back()].role != Role::computed))
      next().steps[i].inputs.pop_back();
  }
  return all;
}

}  // namespace rewrite
