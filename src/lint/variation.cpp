// The part of generator.h that changes an instance.
#include <algorithm>
#include <cmath>
#include <set>

#include "interpreter/facts/operators.h"
#include "interpreter/language/datum.h"
#include "src/lint/generator.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;
using Role = Slot::Role;

constexpr int64_t max_elements = 4096;

/// Gives a slot another shape. A constant repeats its elements to fill it.
void reshape(Slot& slot, Sizes dims) {
  if (slot.role == Role::computed || dims.size() > 6) return;
  Sizes sizes = dims;
  for (int64_t& size : sizes) size = std::abs(size);
  const int64_t count = element_count(sizes).value_or(max_elements + 1);
  if (count > max_elements) return;
  if (slot.data) {
    const auto wanted = static_cast<size_t>(byte_count(slot.type, count));
    std::string bytes(slot.data->data.view.empty() ? std::string(wanted, '\0')
                                                   : slot.data->data.view);
    while (bytes.size() < wanted) bytes += bytes;
    bytes.resize(wanted);
    slot.data = make_tensor(slot.type, sizes, Bytes::own(std::move(bytes)));
  }
  slot.dims = slot.data ? std::move(sizes) : std::move(dims);
}

bool holds_indices(const Slot& slot) {
  return slot.data && slot.type == ElementType::int64 && slot.dims.size() <= 1;
}

/// Replaces one size with another wherever it appears, so that the tensors still fit together.
void resize(Instance& instance, int64_t from, int64_t to, bool in_constants) {
  for (Slot& slot : instance.slots) {
    if (holds_indices(slot)) {
      Sizes numbers = slot.data->integers();
      if (in_constants && to >= 0) std::ranges::replace(numbers, from, to);
      slot.data = tensor_of(slot.type, slot.dims, numbers);
      continue;
    }
    Sizes dims = slot.dims;
    std::ranges::replace(dims, from, to);
    reshape(slot, std::move(dims));
  }
}

void retype(Instance& instance, ElementType from, ElementType to) {
  const bool all_data = std::ranges::all_of(instance.steps, [](const Instance::Step& step) {
    return has_trait(step.op, Trait::broadcasts);
  });
  for (Slot& slot : instance.slots) {
    if (slot.type != from || (holds_indices(slot) && !all_data)) continue;
    slot.type = to;
    if (!slot.data) continue;
    std::vector<double> numbers(slot.data->size());
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      const double number = slot.data->real_at(i);
      numbers[i] = is_real(to) || holds(to, std::trunc(number)) ? number : 1;
    }
    slot.data = tensor_of(to, slot.dims, numbers);
  }
}

/// Adds an axis in front of every input, or takes the first away.
void change_rank(Instance& instance, std::optional<int64_t> added) {
  for (Slot& slot : instance.slots) {
    if (slot.role != Role::input || slot.data || (!added && slot.dims.empty())) continue;
    Sizes dims(slot.dims.begin() + (added ? 0 : 1), slot.dims.end());
    if (added) dims.insert(dims.begin(), *added);
    reshape(slot, std::move(dims));
  }
}

std::vector<int64_t> sizes_used(const Instance& instance) {
  std::set<int64_t> sizes;
  for (const Slot& slot : instance.slots) {
    if (!holds_indices(slot)) sizes.insert(slot.dims.begin(), slot.dims.end());
  }
  return {sizes.begin(), sizes.end()};
}

/// The shapes that differ from one at this axis: it is added, dropped, resized, moved or merged.
std::vector<Sizes> shapes_near(const Sizes& dims, size_t axis) {
  std::vector<Sizes> all;
  const auto at = [&] { return all.emplace_back(dims).begin() + static_cast<ptrdiff_t>(axis); };
  for (const int64_t size : {1, 2}) {
    const auto place = at();
    all.back().insert(place, size);
  }
  if (axis == dims.size()) return all;
  for (const int64_t size :
       {int64_t{1}, 2 * dims[axis], -std::max<int64_t>(2, std::abs(dims[axis]))})
    *at() = size;
  const auto dropped = at();
  all.back().erase(dropped);
  if (axis + 1 == dims.size()) return all;
  const auto moved = at();
  std::iter_swap(moved, moved + 1);
  const auto merged = at();
  merged[1] *= merged[0];
  all.back().erase(merged);
  return all;
}

void nudge(Sizes& numbers, Random& random) {
  if (numbers.empty()) return;
  const auto at = numbers.begin() + static_cast<ptrdiff_t>(random.below(numbers.size()));
  const int64_t kind = random.between(0, 5);
  if (kind <= 1 && std::abs(*at / 2) < 1000)
    *at += random.pick<int64_t>({-1, 1, -1, 1, -2, 2, -3, -4});
  if (kind == 2) *at = random.pick<int64_t>({0, -1, 1, 2});
  if (kind == 3) std::swap(*at, numbers[random.below(numbers.size())]);
  if (kind == 4) numbers.insert(at, random.pick<int64_t>({0, 1, -1, -2}));
  if (kind == 5) numbers.erase(at);
}

}  // namespace

void Generator::vary_slot(Instance& instance) {
  Slot& slot = instance.slots[random_.below(instance.slots.size())];
  if (slot.role == Role::computed) {
    slot.exposed |= random_.chance(0.2);
  } else if (slot.data && random_.chance(0.1)) {
    slot.role = slot.role == Role::input ? Role::constant : Role::input;
  } else if (holds_indices(slot)) {
    Sizes numbers = slot.data->integers();
    nudge(numbers, random_);
    slot.dims = numbers.size() == 1 && slot.dims.empty() != random_.chance(0.1)
                    ? Sizes{}
                    : Sizes{std::ssize(numbers)};
    slot.data = tensor_of(slot.type, slot.dims, numbers);
  } else if (random_.chance(slot.data ? 0.5 : 0.1) &&
             std::ranges::all_of(slot.dims, [](int64_t size) { return size >= 0; })) {
    // What was positive may have to be, as a variance does.
    bool positive = slot.data != nullptr && slot.data->size() > 1;
    for (int64_t i = 0; positive && i < slot.data->size(); ++i)
      positive = slot.data->real_at(i) > 0;
    slot = Instance::constant(draws_.data(slot.type, slot.dims, positive));
  } else if (random_.chance(0.05)) {
    slot.rankless = !slot.data;
  } else {
    Sizes dims = slot.dims;
    const std::vector<int64_t> used = sizes_used(instance);
    const int64_t size = used.empty() || random_.chance(0.5)
                             ? random_.pick<int64_t>({1, 1, 1, 2, 3, 0, -2, -5})
                             : random_.pick(used);
    const int64_t kind = dims.empty() ? 0 : random_.between(0, 5);
    if (kind == 0) dims.insert(dims.begin() + random_.between(0, std::ssize(dims)), size);
    if (kind == 1) dims.erase(dims.begin() + static_cast<ptrdiff_t>(random_.below(dims.size())));
    if (kind == 2) random_.shuffle(dims);
    if (kind > 2) dims[random_.below(dims.size())] = size;
    reshape(slot, std::move(dims));
  }
}

void Generator::redraw(Instance& instance) {
  Built built(instance, declarations_, false);
  Instance::Step& step = instance.steps[random_.below(instance.steps.size())];
  Site site{built.catalog.schema(step.op), &step};
  if (!built.complete || !site.schema) return;
  for (const int slot : step.inputs)
    site.inputs.push_back(slot < 0 ? std::nullopt
                                   : std::optional(built.value(instance, slot)->facts));
  const Facts first = site.input(0) ? *site.input(0) : Facts{};
  draws_.begin(usual_sizes(first), is_plain(first.type) ? first.type : ElementType::float32);
  const size_t input_count =
      std::min(step.inputs.size() + 1, std::max(site.schema->max_inputs, step.inputs.size()));
  if (!site.schema->attributes.empty() && (input_count < 2 || random_.chance(0.6))) {
    const AttributeSpec& spec =
        site.schema->attributes[random_.below(site.schema->attributes.size())];
    std::erase_if(step.attributes,
                  [&](const Attribute& attribute) { return attribute.name == spec.name; });
    if (auto attribute = draws_.attribute(site, spec); attribute && random_.chance(0.85))
      step.attributes.push_back(std::move(*attribute));
  } else if (input_count > 0) {
    const size_t index = random_.below(input_count);
    step.inputs.resize(std::max(step.inputs.size(), index + 1), -1);
    site.inputs.resize(step.inputs.size());
    site.inputs[index].reset();
    const Role role =
        step.inputs[index] < 0 ? Role::constant : instance.slots[step.inputs[index]].role;
    if (role == Role::computed) return;
    Slot slot = draws_.operand(site, index, TypeSet::all(), role == Role::constant);
    if (is_plain(slot.type))
      step.inputs[index] = random_.chance(0.1) ? -1 : instance.add(std::move(slot));
  }
}

Instance Generator::mutate(Instance instance) {
  if (instance.steps.empty() || instance.slots.empty()) return instance;
  for (auto edits = random_.pick<int64_t>({1, 1, 1, 2, 2, 3}); edits > 0; --edits) {
    const std::vector<int64_t> used = sizes_used(instance);
    const int64_t size = used.empty() ? 1 : random_.pick(used);
    const int64_t kind = random_.between(0, 19);
    if (kind < 7) redraw(instance);
    if (kind >= 7 && kind < 12) vary_slot(instance);
    if (kind == 12 || kind == 13)
      resize(instance, size,
             random_.chance(0.4) && !used.empty() ? random_.pick(used) : random_.between(0, 4),
             random_.chance(0.7));
    if (kind == 14) resize(instance, size, size == 0 ? -2 : -size, false);
    if (kind == 15)
      change_rank(instance,
                  random_.chance(0.5) ? std::optional(random_.between(1, 3)) : std::nullopt);
    if (kind == 16) instance.opset = random_.pick(opsets_);
    if (const ElementType type = instance.slots[random_.below(instance.slots.size())].type;
        kind == 17 && is_plain(type))
      retype(instance, type, draw_element_type(random_));
    Instance::Step& step = instance.steps[random_.below(instance.steps.size())];
    if (kind == 18 && !step.attributes.empty()) {
      if (auto* list =
              std::get_if<Sizes>(&step.attributes[random_.below(step.attributes.size())].payload))
        nudge(*list, random_);
    }
    if (kind != 19 || operators_.empty()) continue;
    const std::vector<const Operator*>& choices =
        std::next(operators_.begin(), static_cast<ptrdiff_t>(random_.below(operators_.size())))
            ->second;
    if (std::ranges::count(choices, step.op) == 0) continue;
    const auto [from, to] = std::pair(step.op, random_.pick(choices));
    for (Instance::Step& each : instance.steps) each.op = each.op == from ? to : each.op;
  }
  return instance;
}

std::vector<Instance> Generator::neighbours(const Instance& seed) const {
  std::vector<Instance> all;
  const auto next = [&]() -> Instance& { return all.emplace_back(seed); };
  for (const int64_t opset : opsets_) next().opset = opset;
  std::set<ElementType> types;
  for (size_t i = 0; i < seed.slots.size(); ++i) {
    const Slot& slot = seed.slots[i];
    if (slot.role == Role::computed || holds_indices(slot)) continue;
    types.insert(slot.type);
    for (size_t axis = 0; axis <= slot.dims.size(); ++axis) {
      for (Sizes& dims : shapes_near(slot.dims, axis)) reshape(next().slots[i], std::move(dims));
    }
    if (slot.data) reshape(next().slots[i], Sizes(5, 1));
  }
  using enum ElementType;
  for (const ElementType from : types) {
    for (const ElementType to : {float32, float16, float64, int32, int64, uint8})
      retype(next(), from, to);
  }
  for (size_t i = 0; i < seed.steps.size(); ++i) {
    // Entries of a target change places, which keeps its element count.
    for (const int input : seed.steps[i].inputs) {
      const Sizes numbers = input >= 0 && holds_indices(seed.slots[input])
                                ? seed.slots[input].data->integers()
                                : Sizes{};
      for (size_t k = 1; k < numbers.size() && k < 6; ++k) {
        for (size_t j = 0; j < k; ++j) {
          Sizes swapped = numbers;
          std::swap(swapped[j], swapped[k]);
          next().slots[input] =
              Instance::constant(tensor_of(int64, seed.slots[input].dims, swapped));
        }
      }
    }
    // An @op that no guard narrows is most likely wrong for one that is not elementwise.
    if (std::ranges::none_of(operators_,
                             [](const auto& entry) { return entry.second.size() > 100; }))
      continue;
    for (const char* name : {"Softmax", "Hardmax", "Flatten", "MatMul", "Gemm", "ReduceMax",
                             "ArgMax", "Trilu", "PRelu", "Transpose"}) {
      Instance::Step& step = next().steps[i];
      step.op = Operator::get(name);
      step.attributes.clear();
    }
  }
  return all;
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
