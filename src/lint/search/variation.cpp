// The part of generator.h that changes an instance.
#include <algorithm>
#include <cmath>

#include "src/lint/search/attribute_choices.h"
#include "src/lint/search/edits.h"
#include "src/lint/search/generator.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;
using Role = Slot::Role;

constexpr size_t draws_per_attribute = 6;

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

void Generator::vary(Slot& slot, const Sizes& used) {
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

Site Generator::site_of(const Instance& instance, const Instance::Step& step, Built& built) {
  Site site{built.complete ? built.catalog.schema(step.op) : nullptr, &step};
  if (!site.schema) return site;
  for (const int slot : step.inputs)
    site.inputs.push_back(slot < 0 ? std::nullopt
                                   : std::optional(built.value(instance, slot)->facts));
  const Facts first = site.input(0) ? *site.input(0) : Facts{};
  // A fill takes its type from its attribute, and not from its input.
  const ElementType type = step.op->is("ConstantOfShape") && step.outputs[0] >= 0
                               ? built.value(instance, step.outputs[0])->facts.type
                               : first.type;
  draws_.begin(usual_sizes(first), is_plain(type) ? type : ElementType::float32);
  return site;
}

void Generator::redraw_attribute(Instance::Step& step, const Site& site,
                                 const AttributeSpec& spec) {
  std::optional<Attribute> attribute = draws_.attribute(site, spec);
  std::erase_if(step.attributes, [&](const Attribute& each) { return each.name == spec.name; });
  if (attribute && random_.chance(0.85)) step.attributes.push_back(std::move(*attribute));
}

std::vector<Instance> Generator::with_other_attributes(const Instance& instance) {
  std::vector<Instance> all;
  Built built(instance, declarations_, false);
  for (size_t i = 0; i < instance.steps.size(); ++i) {
    const Site site = site_of(instance, instance.steps[i], built);
    for (const AttributeSpec& spec :
         site.schema ? std::span(site.schema->attributes) : std::span<const AttributeSpec>()) {
      const std::vector<Attribute> choices = attribute_choices(instance.steps[i].op, spec);
      for (const Attribute& choice : choices)
        set_attribute(all.emplace_back(instance).steps[i], choice);
      for (size_t k = 0; choices.empty() && k < draws_per_attribute; ++k)
        redraw_attribute(all.emplace_back(instance).steps[i], site, spec);
    }
  }
  return all;
}

void Generator::redraw(Instance& instance) {
  Built built(instance, declarations_, false);
  Instance::Step& step = instance.steps[random_.below(instance.steps.size())];
  Site site = site_of(instance, step, built);
  if (!site.schema) return;
  const size_t input_count =
      std::min(step.inputs.size() + 1, std::max(site.schema->max_inputs, step.inputs.size()));
  if (!site.schema->attributes.empty() && (input_count < 2 || random_.chance(0.6))) {
    redraw_attribute(step, site,
                     site.schema->attributes[random_.below(site.schema->attributes.size())]);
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
    if (kind >= 7 && kind < 12) vary(instance.slots[random_.below(instance.slots.size())], used);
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

}  // namespace rewrite
