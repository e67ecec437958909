#include "src/lint/search/precedent.h"

namespace rewrite {
namespace {

using Slot = Instance::Slot;

/// What a node computed becomes an input of the same type and shape.
Slot leaf_like(const Value& value) {
  if (value.constant) return Instance::constant(value.constant);
  Slot slot{Slot::Role::input, value.facts.type, usual_sizes(value.facts)};
  for (size_t axis = 0; value.facts.shape && axis < slot.dims.size(); ++axis) {
    if (!(*value.facts.shape)[axis].is_constant()) slot.dims[axis] *= -1;
  }
  return slot;
}

}  // namespace

Precedent::Precedent(const Match& match, const Instance& instance) : opset(instance.opset) {
  std::map<const Value*, Slot> leaves;
  for (size_t i = 0; i < match.nodes.size(); ++i) {
    const Node& node = *match.nodes[i];
    const Instance::Step& step = instance.steps[Built::position_of(node)];
    Call call{step.op, step.attributes};
    for (const int position : step.inputs) {
      const Value* value = node.input(call.inputs.size());
      std::optional<Slot>& slot = call.inputs.emplace_back();
      if (position < 0) continue;
      slot = instance.slots[position].role == Slot::Role::computed ? leaf_like(*value)
                                                                   : instance.slots[position];
      leaves[value] = *slot;
    }
    calls.emplace(match.calls[i], std::move(call));
    traits.emplace(reinterpret_cast<uintptr_t>(match.calls[i]), 0);
  }
  for (size_t i = 0; i < match.bindings.size(); ++i) {
    const Binding& binding = match.bindings[i];
    const auto values = binding.value ? std::span(&binding.value, 1) : binding.values;
    for (const Value* value : values) {
      if (!value || !is_plain(value->facts.type)) continue;
      variables[static_cast<int>(i)].push_back(leaves.contains(value) ? leaves[value]
                                                                      : leaf_like(*value));
    }
    traits.emplace(i, -1 - std::min<int64_t>(std::ssize(values), 2));
    const auto is_free = [&](size_t slot) {
      const Variable& variable = match.rule->variables[slot];
      return match.bindings[slot].value && !variable.is_constant && variable.line < 0;
    };
    for (size_t j = 0; j < i && is_free(i); ++j) {
      if (is_free(j) && match.bindings[j].value != binding.value) traits.emplace(i, j);
    }
  }
}

}  // namespace rewrite
