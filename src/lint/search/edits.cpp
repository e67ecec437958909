#include "src/lint/search/edits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;
using Role = Slot::Role;

}  // namespace

void reshape(Slot& slot, Sizes dims) {
  if (slot.role == Role::computed || dims.size() > 6) return;
  Sizes sizes = dims;
  for (int64_t& size : sizes) size = std::abs(size);
  const int64_t count = element_count(sizes).value_or(INT64_MAX);
  if (count > max_instance_elements) return;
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

void set_attribute(Instance::Step& step, Attribute attribute) {
  std::erase_if(step.attributes,
                [&](const Attribute& each) { return each.name == attribute.name; });
  step.attributes.push_back(std::move(attribute));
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
  for (Instance::Step& step : instance.steps) {
    for (Attribute& attribute : step.attributes) {
      auto* number = std::get_if<int64_t>(&attribute.payload);
      if (number && names_element_type(attribute.name) && *number == static_cast<int64_t>(from))
        *number = static_cast<int64_t>(to);
    }
  }
}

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

std::vector<Sizes> shapes_near(const Sizes& dims, size_t axis) {
  std::vector<Sizes> all;
  const auto at = [&] { return all.emplace_back(dims).begin() + static_cast<ptrdiff_t>(axis); };
  for (const int64_t size : {1, 2}) {
    const auto place = at();
    all.back().insert(place, size);
  }
  if (axis == dims.size()) return all;
  for (const int64_t size : {int64_t{1}, std::abs(dims[axis]) + 1, 2 * dims[axis],
                             -std::max<int64_t>(2, std::abs(dims[axis]))})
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

void measure(Instance& instance, size_t step, size_t input, Sizes dims) {
  const int measured = instance.add({Role::input, ElementType::float32, std::move(dims)});
  const int sizes = instance.add({Role::computed});
  instance.steps[step].inputs[input] = sizes;
  instance.steps.insert(instance.steps.begin(), {Operator::get("Shape"), {}, {measured}, {sizes}});
}

}  // namespace rewrite
