#include "interpreter/engine/guards.h"

#include <fmt/format.h>

#include <algorithm>

namespace rewrite {
namespace {

std::optional<Miss> check_types(const Match& match, bool explain) {
  for (size_t slot = 0; slot < match.bindings.size(); ++slot) {
    const Variable& variable = match.rule->variables[slot];
    const Binding& binding = match.bindings[slot];
    if (variable.types == TypeSet::all()) continue;
    for (const Value* value : binding.value ? std::span(&binding.value, 1) : binding.values) {
      if (!value || variable.types.contains(value->facts.type)) continue;
      Miss miss{Miss::Stage::types, slot, variable.types_span};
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
    if (match.absorbed && match.absorbed->contains(use.node)) continue;
    if (use.node->scope != value.scope ||
        std::ranges::find(match.nodes, use.node) == match.nodes.end())
      return use.node;
  }
  return nullptr;
}

std::optional<Miss> check_readers(const Match& match, bool explain) {
  for (const Node* node : match.nodes) {
    if (std::ranges::count(match.roots, node) > 0) continue;
    for (Value* value : node->outputs) {
      if (!value) continue;
      const Node* reader = outside_reader(match, *value);
      if (!reader && value->output_count == 0 && !node->kept) continue;
      if (find_output_variable(match, *node,
                               [](const Variable& variable) { return variable.shared; }))
        break;
      value->blocks_match = true;
      if (!explain) return Miss{Miss::Stage::readers};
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
      return Miss{Miss::Stage::readers, 0, named ? named->span : match.rule->root().term.span,
                  fmt::format("{} {}, and is not shared", subject, cause)};
    }
  }
  return std::nullopt;
}

/// With several roots, two lines that took one node would replace it twice.
std::optional<Miss> check_lines_differ(const Match& match) {
  HashMap<const Node*, int> lines;
  for (size_t slot = 0; slot < match.bindings.size(); ++slot) {
    const Variable& variable = match.rule->variables[slot];
    const Value* value = match.bindings[slot].value;
    const Term* term = variable.line < 0 ? nullptr : &match.rule->match[variable.line].term;
    if (term && term->kind == Term::Kind::call && !term->span.text->used_in && value &&
        value->producer &&
        lines.try_emplace(value->producer, variable.line).first->second != variable.line)
      return Miss{Miss::Stage::pattern, 0, variable.span, "another line has taken this node"};
  }
  return std::nullopt;
}

bool undoes_choice(const Match& match) {
  const Rule& rule = *match.rule;
  const uint32_t choice = match.root->chosen_with;
  return choice != 0 && !rule.choice && !rule.fallback && !rule.message &&
         rule.kind != "eliminate" && std::ranges::all_of(match.nodes, [&](const Node* node) {
           return node->chosen_with == choice;
         });
}

/// Counts the parts of a chain of `and` up to the first that fails. Returns whether none does.
bool count_true_parts(const Expression& condition, const Environment& environment, size_t& count) {
  if (condition.kind == Expression::Kind::binary && condition.word == "and") {
    return count_true_parts(condition.operands[0], environment, count) &&
           count_true_parts(condition.operands[1], environment, count);
  }
  return evaluate(condition, environment).boolean() == true && ++count > 0;
}

}  // namespace

std::optional<Miss> check_operands(const Match& match, bool explain) {
  if (undoes_choice(match))
    return Miss{Miss::Stage::pattern, 0, match.rule->id_span, "that would undo a choice"};
  std::optional<Miss> miss = match.roots.size() > 1 ? check_lines_differ(match) : std::nullopt;
  if (!miss) miss = check_types(match, explain);
  return miss || match.rule->is_form ? miss : check_readers(match, explain);
}

bool relies_on_names(const Match& match, const Model& model) {
  std::vector<Binding> bindings = match.bindings;
  Environment environment = match.environment(model);
  environment.bindings = bindings;
  environment.trusts_names = false;
  return std::ranges::any_of(match.rule->where, [&](const Statement& statement) {
    if (statement.is_advice()) return false;
    Datum value = evaluate(statement.expression, environment);
    if (!statement.is_let()) return value.boolean() != true;
    bindings[statement.slot].datum = std::move(value);
    return false;
  });
}

bool may_pass(Match& match, const Model& model) {
  Environment environment = match.environment(model);
  environment.partial = true;
  return std::ranges::all_of(match.rule->where, [&](const Statement& statement) {
    if (statement.is_advice() && model.ignores_when) return true;
    Datum value = evaluate(statement.expression, environment);
    if (!statement.is_let()) return value.boolean() != false;
    match.bindings[statement.slot] = {.bound = true, .datum = std::move(value)};
    return true;
  });
}

std::optional<Miss> check_where(Match& match, std::span<const Statement> where, const Model& model,
                                bool explain) {
  const Environment environment = match.environment(model);
  for (const Statement& statement : where) {
    if (statement.is_advice() && model.ignores_when) continue;
    Datum value = evaluate(statement.expression, environment);
    if (statement.is_let()) {
      match.bindings[statement.slot].datum = std::move(value);
      match.bindings[statement.slot].bound = true;
      continue;
    }
    if (value.boolean() == true || is_about_names(value)) continue;
    // The conditions on each sibling come before the rule's own.
    const size_t earlier = match.rule->siblings && where.data() == match.rule->where.data()
                               ? match.rule->siblings->where.size()
                               : 0;
    Miss miss{Miss::Stage::where, (earlier + (&statement - where.data())) << 16, statement.span};
    miss.key = statement.key;
    if (explain) {
      count_true_parts(statement.expression, environment, miss.progress);
      const auto* unknown = value.get<Datum::Unknown>();
      const std::string values = describe_values(statement.expression, environment);
      constexpr std::array failures{"this is false", "the shape does not fit", "it does not pay"};
      miss.reason = unknown ? reason_of(*unknown) : failures[static_cast<size_t>(statement.key)];
      if (!values.empty() && values.find(" is unknown") == std::string::npos)
        miss.reason += ": " + values;
    }
    return miss;
  }
  return std::nullopt;
}

std::optional<Miss> check_conditions(Match& match, const Model& model, bool explain) {
  const Rule& rule = *match.rule;
  const int64_t opset = model.opset();
  std::optional<Miss> miss = check_where(match, rule.where, model, explain);
  if (miss || rule.allows_opset(opset) || match.at_any_opset) return miss;
  return Miss{
      Miss::Stage::opset, 0, rule.opset_span,
      opset < rule.min_opset
          ? fmt::format("needs opset {}, and the model has {}", rule.min_opset, opset)
          : fmt::format("needs opset {} or older, and the model has {}", rule.max_opset, opset)};
}

}  // namespace rewrite
