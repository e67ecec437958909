#include "interpreter/language/call_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

using Versions = std::vector<const Schema*>;

const AttributeSpec* newest_spec(const Versions& versions, std::string_view name) {
  const AttributeSpec* found = nullptr;
  for (const Schema* schema : versions) {
    if (const AttributeSpec* spec = schema->attribute(name)) found = spec;
  }
  return found;
}

void check_attribute(const Term& call, const AttributeTerm& attribute, const Versions& versions) {
  const std::string name(attribute.name.view());
  const AttributeSpec* spec = newest_spec(versions, name);
  if (!spec && !versions.back()->open) {
    std::vector<std::string> names;
    for (const Schema* schema : versions)
      std::ranges::transform(schema->attributes, std::back_inserter(names), &AttributeSpec::name);
    throw PackError(
        attribute.name, "unknown-attribute",
        fmt::format("{} has no attribute {}{}", call.name.view(), name, suggestion(name, names)));
  }
  const Term& value = attribute.value;
  if (value.kind == Term::Kind::unread)
    throw PackError(value.span, "syntax", "an attribute takes one value");
  if (!spec || value.kind != Term::Kind::literal) return;
  const bool is_list = spec->kind == AttributeKind::integers ||
                       spec->kind == AttributeKind::reals || spec->kind == AttributeKind::strings;
  const bool fits = spec->kind == AttributeKind::tensor
                        ? to_tensor(value.literal, ElementType::float64) != nullptr
                        : to_attribute(name, value.literal, spec->kind) &&
                              (spec->kind == AttributeKind::unknown ||
                               is_list == (value.literal.list() != nullptr));
  if (fits) return;
  std::string hint;
  if (value.name.text && names_element_type(name)) {
    std::vector<std::string> types;
    for (const ElementType type : TypeSet::all().members()) types.push_back(name_of(type));
    hint = value.name.view() == "float32" ? "; did you mean float?"
                                          : suggestion(value.name.view(), types);
  }
  if (value.name.text && hint.empty()) hint = fmt::format("; did you mean @{}?", value.name.view());
  throw PackError(value.span, "type-mismatch",
                  fmt::format("attribute {} of {} cannot be {}{}", name, call.name.view(),
                              value.span.view(), hint));
}

void move_attributes(Term& call) {
  for (const MovedAttribute& moved : moved_attributes(call.op)) {
    const auto found =
        std::ranges::find(call.attributes, moved.attribute,
                          [](const AttributeTerm& each) { return each.name.view(); });
    if (found == call.attributes.end()) continue;
    const bool taken =
        moved.input < call.operands.size() && call.operands[moved.input].kind != Term::Kind::absent;
    if (taken || std::ranges::any_of(call.operands, &Term::is_spread)) {
      throw PackError(
          found->name, "syntax",
          fmt::format("{} is given both as an attribute and as an input", moved.attribute));
    }
    if (call.operands.size() <= moved.input)
      call.operands.resize(moved.input + 1, Term{.span = call.span});
    call.operands[moved.input] = std::move(found->value);
    // As an attribute it may be left out.
    call.operands[moved.input].optional =
        call.operands[moved.input].kind == Term::Kind::known &&
        std::ranges::any_of(schema_history(call.op), [&](const Schema& schema) {
          return schema.input(moved.input) &&
                 schema.input(moved.input)->arity == Formal::Arity::optional;
        });
    call.attributes.erase(found);
  }
}

void check_counts(const Term& call, size_t output_count, const Versions& versions) {
  const size_t fixed =
      call.operands.size() - std::ranges::count_if(call.operands, &Term::is_spread);
  const bool spread = fixed < call.operands.size();
  // Where attributes became inputs, patterns are in the newest spelling.
  const auto spellings =
      moved_attributes(call.op).empty() ? std::span(versions) : std::span(versions).last(1);
  if (std::ranges::none_of(spellings, [&](const Schema* schema) {
        return fixed <= schema->max_inputs && (spread || fixed >= schema->min_inputs);
      })) {
    const Schema& newest = *versions.back();
    const bool few = fixed < newest.min_inputs;
    const size_t bound = few ? newest.min_inputs : newest.max_inputs;
    const char* side = newest.min_inputs == newest.max_inputs ? "" : few ? "at least " : "at most ";
    throw PackError(call.name, "wrong-arity",
                    fmt::format("{} takes {}{} input{}, not {}", call.name.view(), side, bound,
                                bound == 1 ? "" : "s", fixed));
  }
  if (std::ranges::none_of(
          versions, [&](const Schema* schema) { return output_count <= schema->max_outputs; })) {
    throw PackError(call.name, "wrong-arity",
                    fmt::format("{} does not have {} outputs", call.name.view(), output_count));
  }
}

}  // namespace

Versions versions_of(const Operator* op, const Declarations& declarations) {
  Versions versions;
  for (const Schema& schema : schema_history(op)) versions.push_back(&schema);
  for (const auto& declaration : declarations) {
    if (declaration->schema.op == op) versions.push_back(&declaration->schema);
  }
  return versions;
}

void require_known(const Term& call, bool emits, const Declarations& declarations) {
  const std::string& domain = call.op->domain;
  std::vector<std::string> names;
  for (const Operator* op : onnx_operators()) {
    if (op->domain == domain) names.push_back(op->name);
  }
  for (const auto& declaration : declarations) {
    const Operator* op = declaration->schema.op;
    if (op->domain == domain) names.push_back(op->name);
    if (domain.empty() && op->name == call.op->name) {
      throw PackError(
          call.name, "unknown-operator",
          fmt::format("unknown operator {}; did you mean {}?", op->name,
                      op->domain == fused_domain ? "cuda." + op->name : op->full_name()));
    }
  }
  const std::string hint = suggestion(call.op->name, names);
  // A model may hold operators of other domains that no pack describes.
  const bool is_closed = newest_opset(domain) > 0 || domain == fused_domain;
  if (is_closed || (!names.empty() && (emits || !hint.empty()))) {
    throw PackError(call.name, "unknown-operator",
                    fmt::format("unknown operator {}{}", call.name.view(),
                                hint.empty() && !is_closed ? "; declare it under ops:" : hint));
  }
}

void check_call(Term& call, size_t output_count, bool emits, const Declarations& declarations) {
  if (!call.op) return;
  if (call.op->is("Constant") && !emits) {
    throw PackError(call.name, "unknown-operator",
                    "constants are not nodes here; match one with @name or a number");
  }
  const Versions versions = versions_of(call.op, declarations);
  if (versions.empty()) {
    require_known(call, emits, declarations);
    return;
  }
  for (const AttributeTerm& attribute : call.attributes) check_attribute(call, attribute, versions);
  move_attributes(call);
  check_counts(call, output_count, versions);
  for (const AttributeSpec& spec : versions.back()->attributes) {
    const bool always = std::ranges::all_of(versions, [&](const Schema* schema) {
      return schema->since < 7 && schema != versions.back()
                 ? true
                 : schema->attribute(spec.name) && schema->attribute(spec.name)->required;
    });
    if (always && !call.has_rest() && !call.attribute(spec.name)) {
      throw PackError(
          call.name, "missing-attribute",
          fmt::format("{} needs its attribute {}{}", call.name.view(), spec.name,
                      emits ? "" : fmt::format("; write {}=_ to accept any", spec.name)));
    }
  }
}

Type attribute_type(const Term& call, std::string_view attribute,
                    const Declarations& declarations) {
  const AttributeSpec* spec =
      call.op ? newest_spec(versions_of(call.op, declarations), attribute) : nullptr;
  switch (spec ? spec->kind : AttributeKind::unknown) {
    case AttributeKind::integer:
      return {names_element_type(attribute) ? Type::Base::element_type : Type::Base::integer};
    case AttributeKind::real: return {Type::Base::real};
    case AttributeKind::string: return {Type::Base::string};
    case AttributeKind::integers: return {Type::Base::integer, 1};
    case AttributeKind::reals: return {Type::Base::real, 1};
    case AttributeKind::strings: return {Type::Base::string, 1};
    default: return {};
  }
}

Type constant_type(const Term& call, size_t index) {
  if (!call.op) return {};
  for (const MovedAttribute& moved : moved_attributes(call.op)) {
    if (moved.input == index && moved.kind == AttributeKind::integers)
      return {Type::Base::integer, 1};
  }
  return {};
}

bool is_optional_input(const Term& call, size_t index, const Declarations& declarations) {
  const Versions versions = call.op ? versions_of(call.op, declarations) : Versions{};
  return versions.empty() || std::ranges::any_of(versions, [&](const Schema* schema) {
           return schema->open ||
                  (schema->input(index) && schema->input(index)->arity == Formal::Arity::optional);
         });
}

}  // namespace rewrite
