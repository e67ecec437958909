#include "interpreter/language/declaration_loader.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/call_check.h"

namespace rewrite {
namespace {

void check_references(const Function& function, const Node& node, const Text& text) {
  std::vector<std::string> names(function.attribute_names.begin(), function.attribute_names.end());
  for (const Attribute& fallback : function.attribute_defaults) names.push_back(fallback.name);
  for (const Attribute& attribute : node.attributes) {
    const auto* reference = attribute.get<Attribute::Reference>();
    if (!reference) continue;
    const size_t at =
        std::min(text.value.find("@" + std::string(reference->name)), text.value.size());
    if (std::ranges::count(names, reference->name) == 0) {
      throw PackError({&text, at, at}, "bad-definition",
                      fmt::format("{} has no attribute {}{}", function.op->name, reference->name,
                                  suggestion(reference->name, names)));
    }
    if (attribute.kind == AttributeKind::unknown) {
      throw PackError({&text, at, at}, "bad-definition",
                      fmt::format("in a definition this needs its type, as in {}: float = @{}",
                                  attribute.name, reference->name));
    }
  }
}

void check_body(const Function& function, const Operator* own, const Text& text,
                const Declarations& earlier) {
  for_each_node(*function.body, [&](const Node& node) {
    const size_t at =
        std::min(text.value.find(node.op->name, text.value.find('{')), text.value.size());
    const Span place{&text, at, at};
    if (node.op == own) throw PackError(place, "bad-definition", "a definition cannot call itself");
    check_references(function, node, text);
    const std::vector<const Schema*> versions = versions_of(node.op, earlier);
    if (versions.empty() && newest_opset(node.op->domain) > 0) {
      std::vector<std::string> names;
      for (const Operator* op : onnx_operators()) names.push_back(op->full_name());
      throw PackError(place, "unknown-operator",
                      fmt::format("unknown operator {}{}", node.op->full_name(),
                                  suggestion(node.op->full_name(), names)));
    }
    if (!versions.empty() && std::ranges::none_of(versions, [&](const Schema* schema) {
          return find_misfit(node, *schema).empty();
        })) {
      throw PackError(
          place, "bad-definition",
          fmt::format("{} is wrong here: {}", node.op->name, find_misfit(node, *versions.back())));
    }
  });
}

Schema schema_of(const Function& function, const Operator* op) {
  Schema schema{.op = op};
  for (const Port& port : function.body->inputs)
    schema.inputs.push_back({.name = std::string(port.value->name), .types = TypeSet::all()});
  for (const Port& port : function.body->outputs)
    schema.outputs.push_back({.name = std::string(port.value->name), .types = TypeSet::all()});
  schema.min_inputs = schema.max_inputs = schema.inputs.size();
  schema.min_outputs = schema.max_outputs = schema.outputs.size();
  for (const std::string_view name : function.attribute_names)
    schema.attributes.push_back({.name = std::string(name)});
  for (Attribute fallback : function.attribute_defaults) {
    fallback.source = {};
    schema.attributes.push_back({fallback.name, fallback.kind, false, fallback});
  }
  // An attribute has the type with which the body reads it.
  for_each_node(*function.body, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      const auto* reference = attribute.get<Attribute::Reference>();
      const auto spec =
          reference ? std::ranges::find(schema.attributes, reference->name, &AttributeSpec::name)
                    : schema.attributes.end();
      if (spec != schema.attributes.end()) spec->kind = attribute.kind;
    }
  });
  return schema;
}

void add_definition(Declaration& declaration, const Text& text, const std::string& domain,
                    const Declarations& earlier) {
  try {
    Model scratch;
    const std::string& bytes =
        declaration.definitions.emplace_back(parse_function_text(text.value));
    const Function function = decode_function(scratch, Bytes::own(bytes));
    const Operator* op = Operator::get(function.op->name, domain);
    check_body(function, op, text, earlier);
    if (!declaration.schema.op) declaration.schema = schema_of(function, op);
    if (!declaration.text) declaration.text = &text;
    if (op != declaration.schema.op ||
        function.body->inputs.size() != declaration.schema.inputs.size() ||
        function.body->outputs.empty()) {
      throw InputError("every definition must have the same name and inputs, and an output");
    }
  } catch (const TextError& error) {
    throw PackError({&text, error.offset, error.offset}, "bad-definition",
                    fmt::format("this is no ONNX function: {}", error.what()));
  } catch (const InputError& error) {
    throw PackError(Span::of(text), "bad-definition", error.what());
  }
}

/// The inputs and outputs of this name. A declaration without a definition has none to check.
std::vector<Formal*> formals_named(Schema& schema, const YamlNode& name) {
  std::vector<Formal*> found;
  std::vector<std::string> names;
  for (auto* formals : {&schema.inputs, &schema.outputs}) {
    for (Formal& formal : *formals) {
      names.push_back(formal.name);
      if (formal.name == text_of(name, "a name").value) found.push_back(&formal);
    }
  }
  if (found.empty() && !schema.open) {
    throw PackError(name.span(), "unknown-variable",
                    fmt::format("the definition has no {}{}", name.text.value,
                                suggestion(name.text.value, names)));
  }
  return found;
}

void restrict_types(Schema& schema, const YamlNode& node, const Definitions& definitions) {
  for (const auto& [key, value] : entries_of(node, "types")) {
    const TypeSet types = types_of(*value, definitions);
    for (Formal* formal : formals_named(schema, *key)) formal->types = types;
  }
}

void make_optional(Schema& schema, const YamlNode& node) {
  for (const YamlNode* item : items_of(node, "optional")) {
    for (Formal* formal : formals_named(schema, *item)) formal->arity = Formal::Arity::optional;
  }
  const auto needed = [](const std::vector<Formal>& formals) {
    return std::ranges::find(formals.rbegin(), formals.rend(), Formal::Arity::single,
                             &Formal::arity)
               .base() -
           formals.begin();
  };
  schema.min_inputs = needed(schema.inputs);
  schema.min_outputs = needed(schema.outputs);
}

}  // namespace

Declaration load_declaration(const Fields& fields, const Definitions& definitions,
                             const Declarations& earlier) {
  const YamlNode& domain_node = fields.require("domain");
  std::string domain = text_of(domain_node, "domain").value;
  if (domain == "cuda") domain = fused_domain;
  if (!domain.empty() && newest_opset(canonical_domain(domain)) > 0) {
    throw PackError(domain_node.span(), "wrong-value",
                    "this domain is ONNX's own; choose one such as com.example");
  }
  Declaration declaration;
  if (const YamlNode* version = fields.find("version"))
    declaration.version = integer_of(*version, "version");
  if (const YamlNode* stored = fields.find("stored"))
    declaration.stored = flag_of(*stored, "stored");
  if (const YamlNode* target = fields.find("target"))
    declaration.target = text_of(*target, "target").value;
  const YamlNode* name = fields.find("name");
  for (const YamlNode* item : name && !fields.find("definition")
                                  ? std::vector<const YamlNode*>{}
                                  : items_of(fields.require("definition"), "definition")) {
    add_definition(declaration, text_of(*item, "definition"), domain, earlier);
  }
  const Operator* named =
      name ? Operator::get(text_of(*name, "name").value, domain) : declaration.schema.op;
  if (!named || named->name.empty())
    throw PackError(domain_node.span(), "missing-key", "an operator needs a definition or a name");
  if (!schema_history(named).empty())
    throw PackError(domain_node.span(), "wrong-value",
                    named->name + " is ONNX's own; choose another name or domain");
  if (!declaration.schema.op) declaration.schema = open_schema(named);
  if (const YamlNode* optional = fields.find("optional"))
    make_optional(declaration.schema, *optional);
  if (name && named != declaration.schema.op)
    throw PackError(name->span(), "wrong-value", "this is not the name in the definition");
  if (const YamlNode* types = fields.find("types"))
    restrict_types(declaration.schema, *types, definitions);
  return declaration;
}

}  // namespace rewrite
