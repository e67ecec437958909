#include "src/lint/search/instance.h"

#include <algorithm>
#include <map>
#include <utility>

#include "interpreter/codec/encode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/datum.h"

namespace rewrite {
namespace {

using Role = Instance::Slot::Role;

bool is_small(const Facts& facts) {
  return element_count(usual_sizes(facts)).value_or(INT64_MAX) <= max_instance_elements;
}

}  // namespace

Sizes usual_sizes(const Facts& facts) {
  Sizes sizes;
  for (const Dim& dim : facts.shape.value_or(Shape{2, 2}))
    sizes.push_back(dim.is_constant() ? dim.value() : 2);
  return sizes;
}

int64_t Instance::element_total() const {
  int64_t total = 0;
  for (const Slot& slot : slots) {
    Sizes sizes = slot.dims;
    for (int64_t& size : sizes) size = std::abs(size);
    total += std::min(element_count(sizes).value_or(INT64_MAX), 2 * max_instance_elements);
  }
  return total;
}

std::string Instance::fingerprint() const {
  std::string out;
  const auto number = [&](auto each) {
    append_element(out, ElementType::int64, static_cast<int64_t>(each));
  };
  const auto text = [&](std::string_view bytes) {
    number(bytes.size());
    out += bytes;
  };
  std::vector<int> met{-1};
  const auto slot = [&](int position) {
    const auto rank = std::ranges::find(met, position) - met.begin();
    number(rank);
    if (rank < std::ssize(met)) return;
    met.push_back(position);
    const Slot& fresh = slots[position];
    number(static_cast<int>(fresh.role) * 4 + int{fresh.exposed} * 2 + int{fresh.rankless});
    if (fresh.role == Role::computed) return;
    const bool is_constant = fresh.role == Role::constant;
    const Sizes& dims = is_constant ? fresh.data->dims : fresh.dims;
    number(is_constant ? fresh.data->type : fresh.type);
    number(dims.size());
    std::ranges::for_each(dims, number);
    text(fresh.data ? fresh.data->data.view : "");
  };
  number(opset);
  for (const Step& step : steps) {
    text(step.op->full_name());
    for (const Attribute& attribute : step.attributes) text(encode_attribute(attribute));
    for (const std::vector<int>* positions : {&step.inputs, &step.outputs}) {
      number(positions->size());
      std::ranges::for_each(*positions, slot);
    }
  }
  return out;
}

std::optional<Instance> Instance::of(const Model& model) {
  Instance instance{.opset = model.opset()};
  std::map<const Value*, int> slots{{nullptr, -1}};
  std::map<std::string, int64_t> symbols;
  for (const Port& port : model.graph->inputs) {
    const Facts facts = declared_facts(port.source);
    if (!is_plain(facts.type) || !is_small(facts)) return std::nullopt;
    Slot slot{Role::input, facts.type, {}, port.fallback, false, !facts.shape};
    for (const Dim& dim : facts.shape.value_or(Shape{2, 3})) {
      const std::string name = dim.is_unknown() ? std::to_string(symbols.size()) : dim.text();
      slot.dims.push_back(dim.is_constant()
                              ? dim.value()
                              : symbols.try_emplace(name, -2 - std::ssize(symbols)).first->second);
    }
    slots[port.value] = instance.add(std::move(slot));
  }
  for (const Node* node : sorted_nodes(*model.graph)) {
    if (!node->bodies().empty() || !model.functions.empty()) return std::nullopt;
    Step step{node->op};
    for (const Value* input : node->inputs) {
      if (!slots.contains(input) && !(input->constant && input->constant->is_readable()))
        return std::nullopt;
      if (!slots.contains(input)) slots[input] = instance.add(constant(input->constant));
      step.inputs.push_back(slots[input]);
    }
    for (Attribute attribute : node->attributes) {
      const MovedAttribute* moved = moved_attribute(node->op, attribute.name);
      if (const TensorPtr tensor = moved ? moved_constant(*node, *moved) : nullptr) {
        step.inputs.resize(std::max(step.inputs.size(), moved->input + 1), -1);
        step.inputs[moved->input] = instance.add(constant(tensor));
      } else {
        attribute.source = {};
        step.attributes.push_back(std::move(attribute));
      }
    }
    for (const Value* output : node->outputs) {
      if (output)
        slots[output] = instance.add({.role = Role::computed, .exposed = output->output_count > 0});
      step.outputs.push_back(slots[output]);
    }
    instance.steps.push_back(std::move(step));
  }
  return instance;
}

Built::Built(int64_t opset, const Declarations& declarations, bool symbolic)
    : catalog(model, declarations), symbolic_(symbolic) {
  model.anonymous = model.ignores_when = true;
  model.opsets[""] = opset;
  model.ir_version = std::max<int64_t>(8, ir_version_for(opset));
}

Built::Built(const Instance& instance, const Declarations& declarations, bool symbolic)
    : Built(instance.opset, declarations, symbolic) {
  for (size_t position = 0; position < instance.steps.size() && complete; ++position) {
    const Node* node = add_step(instance, position);
    complete = node != nullptr;
    valid = valid && node && !node->invalid;
  }
  for (size_t i = 0; i < instance.steps.size() && complete; ++i) {
    const std::vector<int>& outputs = instance.steps[i].outputs;
    const bool is_end = std::ranges::none_of(outputs, [&](int slot) {
      return slot >= 0 && (instance.slots[slot].exposed || values_[slot]->is_read());
    });
    for (const int slot : outputs) {
      if (slot < 0 || (!is_end && !instance.slots[slot].exposed)) continue;
      Value& value = *values_[slot];
      value.name = model.retain(model.graph->outputs.empty() ? "y" : "y" + std::to_string(slot));
      ++value.output_count;
      model.graph->outputs.push_back({&value, model.retain(declaration_of(value.facts))});
    }
  }
  calibration_.attach(model);
}

Value* Built::value(const Instance& instance, int slot) {
  if (slot < 0) return nullptr;
  values_.resize(instance.slots.size());
  Value*& value = values_[slot];
  if (value) return value;
  const Instance::Slot& source = instance.slots[slot];
  constexpr std::array<const char*, 3> prefixes{"x", "c", "t"};
  value = model.new_value(
      model.retain(prefixes[static_cast<size_t>(source.role)] + std::to_string(slot)), model.graph);
  if (source.role == Role::constant) set_constant(*value, source.data);
  if (source.role != Role::input) return value;
  Facts facts{.type = source.type};
  if (!source.rankless || !symbolic_) facts.shape.emplace();
  for (const int64_t size : source.dims) {
    if (facts.shape)
      facts.shape->push_back(size < 0 && symbolic_ ? Dim::named("n" + std::to_string(-size))
                                                   : Dim(std::abs(size)));
  }
  value->origin = Value::Origin::input;
  model.graph->inputs.push_back({value, model.retain(declaration_of(facts))});
  value->facts = std::move(facts);
  return value;
}

Node* Built::add_step(const Instance& instance, size_t position) {
  const Instance::Step& step = instance.steps[position];
  if (!step.op->domain.empty())
    model.opsets.try_emplace(
        step.op->domain, std::max<int64_t>(1, std::min<int64_t>(3, newest_opset(step.op->domain))));
  if (step.op->domain.empty() && !catalog.can_emit(step.op)) return nullptr;
  Node& node = *model.new_node(step.op, {}, model.graph);
  node.order = static_cast<uint32_t>(position + 1);
  node.attributes = step.attributes;
  std::vector<int> inputs = step.inputs;
  for (const MovedAttribute& moved : moved_attributes(step.op)) {
    if (moved.input >= inputs.size() || inputs[moved.input] < 0 ||
        instance.opset >= moved.input_since)
      continue;
    const Instance::Slot& slot = instance.slots[std::exchange(inputs[moved.input], -1)];
    const auto attribute =
        slot.role == Role::constant
            ? to_attribute(std::string(moved.attribute), Datum::of(*slot.data, false), moved.kind)
            : std::nullopt;
    if (!attribute) return nullptr;
    node.attributes.push_back(*attribute);
  }
  while (!inputs.empty() && inputs.back() < 0) inputs.pop_back();
  for (const int slot : inputs) node.inputs.push_back(value(instance, slot));
  for (const int slot : step.outputs) {
    node.outputs.push_back(value(instance, slot));
    if (slot >= 0) node.outputs.back()->producer = &node;
  }
  if (const Schema* schema = catalog.schema(step.op); schema && !find_misfit(node, *schema).empty())
    return nullptr;
  Inferred inferred = infer_node(node, catalog);
  node.invalid = !inferred.fault.empty();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!is_small(inferred.outputs[i])) return nullptr;
    if (node.outputs[i]) assign_facts(*node.outputs[i], std::move(inferred.outputs[i]));
  }
  model.link(node);
  return &node;
}

void Built::take_back(Node* node, size_t first_slot) {
  if (node) model.unlink(*node);
  values_.resize(std::min(values_.size(), first_slot));
}

}  // namespace rewrite
