#include "src/lint/search/long_axes.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "interpreter/facts/operators.h"
#include "src/lint/search/draws.h"
#include "src/lint/search/edits.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;

constexpr int64_t longest_axis = max_instance_elements / 4;
constexpr size_t most_numbers = 8;
/// Sizes up to this are reached by drawing.
constexpr int64_t drawn_size = 16;

/// 0 if no axis can be that long.
int64_t as_size(const Datum& literal) {
  const int64_t number =
      literal.get<Dim>() ? std::abs(std::max(literal.integer().value_or(0), -INT64_MAX)) : 0;
  return number < longest_axis ? number : 0;
}

/// The last whole number up to which a type holds them all; 0 if no axis gets that far.
int64_t limit_of(ElementType type) {
  if (type == ElementType::float16) return 2048;
  if (type == ElementType::bfloat16) return 256;
  return is_integer(type) && bit_width(type) <= 16
             ? int64_t{1} << (bit_width(type) - is_signed(type))
             : 0;
}

/// Whether its replacement has a sum of its own, which a long axis may take out of range.
bool sums_narrow_type(const Rule& rule) {
  std::set<const Operator*> sums;
  for_each_term(rule.replace, [&](const Term& term) {
    if (term.op && has_trait(term.op, Trait::sums)) sums.insert(term.op);
  });
  for_each_term(rule.match, [&](const Term& term) { sums.erase(term.op); });
  return !sums.empty();
}

/// So that the rest of a tensor leaves room for the long axis.
Instance with_short_axes(Instance instance, int64_t spared) {
  for (const int64_t size : sizes_used(instance)) {
    if (size != spared && std::abs(size) > 2) resize(instance, size, spared == 2 ? 1 : 2, true);
  }
  return instance;
}

/// A bound that lay beyond the long axis comes to lie just inside it.
void add_with_near_bounds(std::vector<Instance>& all, Instance instance, int64_t size) {
  bool has_moved = false;
  for (Slot& slot : instance.slots) {
    if (!slot.data || !is_integer(slot.data->type) || !holds_indices(slot)) continue;
    Sizes bounds = slot.data->integers();
    for (int64_t& bound : bounds) bound = std::clamp(bound, 1 - size, size - 1);
    has_moved |= bounds != slot.data->integers();
    slot.data = tensor_of(slot.data->type, slot.data->dims, bounds);
  }
  if (has_moved) all.push_back(std::move(instance));
}

void add_with_far_indices(std::vector<Instance>& all, const Instance& instance, int64_t size) {
  all.push_back(instance);
  add_with_near_bounds(all, instance, size);
  for (const Instance::Step& step : instance.steps) {
    const bool picks = step.op->name.starts_with("Gather") || step.op->name.starts_with("Scatter");
    const int position = picks && step.inputs.size() > 1 ? step.inputs[1] : -1;
    if (position < 0 || instance.slots[position].role == Slot::Role::computed) continue;
    Slot& indices = all.emplace_back(instance).slots[position];
    for (int64_t& each : indices.dims) each = std::abs(each);
    indices.data = tensor_of(indices.type, indices.dims,
                             Sizes(element_count(indices.dims).value_or(0), size - 1));
  }
}

/// Where a size is on more than two axes, it may be by chance: only some of them must be equal.
void add_with_two_axes(std::vector<Instance>& all, const Instance& instance, int64_t size) {
  if (instance.steps.size() > 2) return;
  std::map<int64_t, std::vector<std::pair<size_t, size_t>>> places;
  for (size_t position = 0; position < instance.slots.size(); ++position) {
    const Slot& slot = instance.slots[position];
    for (size_t axis = 0; axis < slot.dims.size() && !holds_indices(slot); ++axis)
      places[std::abs(slot.dims[axis])].emplace_back(position, axis);
  }
  for (const auto& equal : places | std::views::values) {
    for (size_t i = 0; i < equal.size() && equal.size() > 2; ++i) {
      for (size_t k = i + 1; k < equal.size(); ++k) {
        if (equal[i].first == equal[k].first) continue;
        Instance& each = all.emplace_back(instance);
        for (const auto& [position, axis] : {equal[i], equal[k]}) {
          Sizes dims = each.slots[position].dims;
          dims[axis] = size;
          reshape(each.slots[position], std::move(dims));
        }
      }
    }
  }
}

bool is_range_limit(const Instance& instance, size_t position) {
  return instance.slots[position].role != Slot::Role::computed &&
         std::ranges::any_of(instance.steps, [&](const Instance::Step& step) {
           return step.op->is("Range") && step.inputs.size() > 1 &&
                  std::cmp_equal(step.inputs[1], position);
         });
}

}  // namespace

bool names_large_size(const Rule& rule) {
  return std::ranges::any_of(literals_of(rule),
                             [](const Datum& literal) { return as_size(literal) > drawn_size; });
}

Sizes telling_sizes(const Rule& rule) {
  std::set<int64_t> numbers;
  std::set<int64_t> sizes;
  for (const Datum& literal : literals_of(rule)) {
    if (as_size(literal) > 1 && numbers.size() < most_numbers) numbers.insert(as_size(literal));
    const int64_t limit = literal.get<ElementType>() ? limit_of(*literal.get<ElementType>()) : 0;
    if (limit > 0) sizes.insert(limit + 2);
    // A count of exactly that many wraps to 0.
    if (limit > 0 && limit <= 256) sizes.insert(limit);
  }
  if (sums_narrow_type(rule)) sizes.insert(limit_of(ElementType::float16) + 2);
  for (const int64_t number : numbers) {
    if (number > 4) sizes.insert({number - 1, number, number + 1});
    // A guard may ask for a multiple, too.
    for (const int64_t factor : numbers) {
      if (number > 4 && factor <= number && factor <= 128)
        sizes.insert((number / factor + 1) * factor);
    }
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Instance> with_long_axis(const Instance& instance, int64_t size) {
  std::vector<Instance> all;
  for (const int64_t old : sizes_used(instance)) {
    Instance each = size > 1000 ? with_short_axes(instance, old) : instance;
    resize(each, old, old < 0 ? -size : size, false);
    add_with_far_indices(all, each, size);
  }
  add_with_two_axes(all, instance, size);
  for (size_t position = 0; position < instance.slots.size(); ++position) {
    const Slot& slot = instance.slots[position];
    if (is_range_limit(instance, position) && holds(slot.type, size))
      all.emplace_back(instance).slots[position].data = tensor_of(slot.type, {}, Sizes{size});
    for (size_t axis = 0; axis < slot.dims.size() && !holds_indices(slot); ++axis) {
      Instance each = instance;
      Sizes dims = slot.dims;
      dims[axis] = size;
      reshape(each.slots[position], std::move(dims));
      add_with_far_indices(all, each, size);
    }
  }
  return all;
}

}  // namespace rewrite
