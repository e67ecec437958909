#include "interpreter/engine/guards.h"

#include <fmt/format.h>

#include <algorithm>

namespace rewrite {
namespace {

using Stage = Miss::Stage;

std::optional<Miss> check_types(const Match& match, bool explain) {
  for (size_t slot = 0; slot < match.bindings.size(); ++slot) {
    const Variable& variable = match.rule->variables[slot];
    const Binding& binding = match.bindings[slot];
    if (variable.types == TypeSet::all()) continue;
    for (const Value* value : binding.value ? std::span(&binding.value, 1) : binding.values) {
      if (!value || variable.types.contains(value->facts.type)) continue;
      Miss miss{Stage::types, slot, variable.types_span};
      if (explain) {
        miss.reason = value->facts.type == ElementType::unknown
                          ? fmt::format("the element type of {} is unknown", variable.name())
                          : fmt::format("{} is {}, which types does not list", variable.name(),
                                        name_of(value->facts.type));
      }
      return miss;
    }
  }
  return std::nullopt;
}

/// The first variable that stands for an output of the node and passes the test.
template <class Test>
const Variable* find_output_variable(const Match& match, const Node& node, const Test& test) {
  for (size_t slot = 0; slot < match.bindings.size(); ++slot) {
    const Binding& binding = match.bindings[slot];
    const Value* value = binding.values.empty() ? binding.value : binding.values[0];
    if (value && value->producer == &node && test(match.rule->variables[slot]))
      return &match.rule->variables[slot];
  }
  return nullptr;
}

/// A reader that would keep the value's producer alive, or move its work into a body.
const Node* outside_reader(const Match& match, const Value& value) {
  for (const Use& use : value.uses) {
    if (use.node->scope != value.scope ||
        std::ranges::find(match.nodes, use.node) == match.nodes.end())
      return use.node;
  }
  return nullptr;
}

std::optional<Miss> check_readers(const Match& match, bool explain) {
  for (const Node* node : std::span(match.nodes).subspan(1)) {
    for (Value* value : node->outputs) {
      if (!value) continue;
      const Node* reader = outside_reader(match, *value);
      if (!reader && value->output_count == 0 && !node->kept) continue;
      if (find_output_variable(match, *node,
                               [](const Variable& variable) { return variable.shared; }))
        break;
      value->blocks_match = true;
      if (!explain) return Miss{Stage::readers};
      const Variable* named = find_output_variable(
          match, *node, [](const Variable& variable) { return variable.line >= 0; });
      const std::string subject =
          named ? std::string(named->name()) : "the output of " + node->describe();
      std::string cause = node->kept ? "is kept" : "is also a graph output";
      if (reader) {
        cause = fmt::format("is also read by node {}{}",
                            reader->name.empty() ? reader->describe() : std::string(reader->name),
                            reader->scope == value->scope ? "" : " in a subgraph");
      }
      return Miss{Stage::readers, 0, named ? named->span : match.rule->root().term.span,
                  fmt::format("{} {}, and is not shared", subject, cause)};
    }
  }
  return std::nullopt;
}

std::optional<Miss> check_where(Match& match, int64_t opset, bool explain) {
  const Environment environment{match.bindings, opset};
  for (const Statement& statement : match.rule->where) {
    Datum value = evaluate(statement.expression, environment);
    if (statement.is_let()) {
      match.bindings[statement.slot].datum = std::move(value);
      match.bindings[statement.slot].bound = true;
      continue;
    }
    if (value.boolean() == true) continue;
    Miss miss{Stage::where, static_cast<size_t>(&statement - match.rule->where.data()),
              statement.span};
    if (explain) {
      const auto* unknown = value.get<Datum::Unknown>();
      const std::string values = describe_values(statement.expression, environment);
      miss.reason = unknown ? reason_of(*unknown) : "this is false";
      if (!values.empty() && values.find(" is unknown") == std::string::npos)
        miss.reason += ": " + values;
    }
    return miss;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Miss> check_guards(Match& match, int64_t opset, bool explain) {
  std::optional<Miss> miss = check_types(match, explain);
  if (!miss) miss = check_readers(match, explain);
  if (!miss) miss = check_where(match, opset, explain);
  const Rule& rule = *match.rule;
  if (miss || rule.allows_opset(opset)) return miss;
  return Miss{
      Stage::opset, 0, rule.opset_span,
      opset < rule.min_opset
          ? fmt::format("needs opset {}, and the model has {}", rule.min_opset, opset)
          : fmt::format("needs opset {} or older, and the model has {}", rule.max_opset, opset)};
}

}  // namespace rewrite
