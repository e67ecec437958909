#include "interpreter/facts/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace rewrite {
namespace {

const Formal* formal_at(const std::vector<Formal>& formals, size_t index) {
  if (index < formals.size()) return &formals[index];
  return !formals.empty() && formals.back().arity == Formal::Arity::variadic ? &formals.back()
                                                                             : nullptr;
}

std::string find_input_misfit(const Node& node, const Schema& schema) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Formal& formal = *schema.input(i);
    const Value* value = node.inputs[i];
    if (!value) {
      if (formal.arity != Formal::Arity::optional && !schema.open)
        return fmt::format("input {} is missing", formal.name);
      continue;
    }
    const ElementType type = value->facts.type;
    if (type == ElementType::unknown) continue;
    if (!formal.types.contains(type))
      return fmt::format("input {} cannot be {}", formal.name, name_of(type));
    if (formal.type_variable.empty()) continue;
    for (size_t j = 0; j < std::min(i, schema.inputs.size()); ++j) {
      const ElementType other = node.inputs[j] ? node.inputs[j]->facts.type : ElementType::unknown;
      if (other != ElementType::unknown && other != type &&
          schema.inputs[j].type_variable == formal.type_variable) {
        return fmt::format("its inputs are {} and {}, and must have one type", name_of(other),
                           name_of(type));
      }
    }
  }
  return {};
}

}  // namespace

const Formal* Schema::input(size_t index) const { return formal_at(inputs, index); }
const Formal* Schema::output(size_t index) const { return formal_at(outputs, index); }

const AttributeSpec* Schema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

Schema open_schema(const Operator* op) {
  const Formal any{.name = "value", .types = TypeSet::all(), .arity = Formal::Arity::variadic};
  constexpr size_t unlimited = std::numeric_limits<int>::max();
  return {.op = op,
          .inputs = {any},
          .outputs = {any},
          .max_inputs = unlimited,
          .max_outputs = unlimited,
          .open = true};
}

std::string find_misfit(const Node& node, const Schema& schema) {
  if (node.inputs.size() < schema.min_inputs || node.inputs.size() > schema.max_inputs) {
    return fmt::format("it cannot take {} inputs", node.inputs.size());
  }
  if (node.outputs.size() < schema.min_outputs || node.outputs.size() > schema.max_outputs) {
    return fmt::format("it cannot have {} outputs", node.outputs.size());
  }
  for (const Attribute& attribute : node.attributes) {
    const AttributeSpec* spec = schema.attribute(attribute.name);
    if (!spec && !schema.open) return fmt::format("it has no attribute {}", attribute.name);
    if (spec && spec->kind != AttributeKind::unknown && spec->kind != attribute.kind) {
      return fmt::format("attribute {} has the wrong type", attribute.name);
    }
  }
  for (const AttributeSpec& spec : schema.attributes) {
    if (spec.required && !node.attribute(spec.name))
      return fmt::format("attribute {} is missing", spec.name);
  }
  return find_input_misfit(node, schema);
}

bool lacks_input(const Node& node, const Schema& schema) {
  for (size_t i = 0; i < node.inputs.size() && !schema.open; ++i) {
    if (!node.inputs[i] && schema.input(i) && schema.input(i)->arity != Formal::Arity::optional)
      return true;
  }
  return node.inputs.size() < schema.min_inputs;
}

bool lacks_attribute(const Node& node, const Schema& schema) {
  return std::ranges::any_of(schema.attributes, [&](const AttributeSpec& spec) {
    return spec.required && !node.attribute(spec.name);
  });
}

const Schema* onnx_schema(const Operator* op, int64_t opset) {
  const Schema* found = nullptr;
  for (const Schema& schema : schema_history(op)) {
    if (schema.since <= opset) found = &schema;
  }
  return found && opset <= newest_opset(op->domain) ? found : nullptr;
}

const Attribute* original_default(const Operator* op, std::string_view attribute) {
  for (const Schema& schema : schema_history(op)) {
    if (const AttributeSpec* spec = schema.attribute(attribute))
      return spec->fallback ? &*spec->fallback : nullptr;
  }
  return nullptr;
}

}  // namespace rewrite
