#include "interpreter/language/rule_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/language/call_check.h"
#include "interpreter/language/evaluate.h"
#include "interpreter/language/roots.h"

namespace rewrite {
namespace {

using VariableKind = Variable::Kind;

std::string spelling(VariableKind kind, std::string_view name) {
  switch (kind) {
    case VariableKind::tensor: return fmt::format("the tensor {}", name);
    case VariableKind::tensors: return fmt::format("{}...", name);
    case VariableKind::known: return fmt::format("@{}", name);
    case VariableKind::op: return fmt::format("the operator @{}", name);
    default: return fmt::format("...{}", name);
  }
}

[[noreturn]] void fail_kind(const Span& name, VariableKind here, VariableKind first) {
  throw PackError(name, "type-mismatch",
                  fmt::format("{} here is {} elsewhere in the rule", spelling(here, name.view()),
                              spelling(first, name.view())));
}

int add_variable(Rule& rule, const Span& name, VariableKind kind, Type type = {}) {
  if (kind == VariableKind::tensor) type = {Type::Base::tensor};
  if (kind == VariableKind::tensors) type = {Type::Base::tensor, 1};
  if (kind == VariableKind::op) type = {Type::Base::string};
  rule.variables.push_back({.span = name, .kind = kind, .type = type});
  return static_cast<int>(rule.variables.size()) - 1;
}

VariableKind kind_of(const Term& term) {
  return term.kind == Term::Kind::tensors ? VariableKind::tensors : VariableKind::tensor;
}

/// Turns an `@name` that the pack defines into its value.
bool take_definition(Term& term, const Names& names) {
  const auto& values = names.definitions.at(term.name).values;
  const auto found = values.find(term.name.view());
  if (found == values.end() || names.find(term.name) >= 0) return false;
  term.kind = Term::Kind::literal;
  term.literal = found->second;
  term.name = {};
  return true;
}

void require_numeric(const Term& term) {
  if (!to_tensor(term.literal, ElementType::float64)) {
    throw PackError(term.span, "type-mismatch",
                    "a constant input is a number or a list of numbers");
  }
}

class MatchChecker {
 public:
  MatchChecker(Rule& rule, const PackContext& context)
      : rule_(rule),
        context_(context),
        names_{context.definitions, rule.variables, rule.expansions} {}

  void check(bool as_graph) {
    for (Line& line : rule_.match) {
      if (line.outputs.size() > 1 || (!line.outputs.empty() && line.outputs[0].is_spread()))
        require_calls(line.term, false);
      term(line.term, line.outputs.size());
      for (Term& output : line.outputs)
        define(output, static_cast<int>(&line - rule_.match.data()));
    }
    if (as_graph) return;
    require_calls(rule_.root().term, true);
    connect_roots(rule_);
    for (const Root& root : rule_.roots) {
      require_calls(rule_.match[root.line].term, true);
      for (const Term& output : rule_.match[root.line].outputs) {
        if (output.slot >= 0) rule_.variables[output.slot].replaced = true;
      }
    }
  }

 private:
  static void require_calls(const Term& term, bool is_root) {
    if (term.kind == Term::Kind::choice) {
      for (const Term& each : term.operands) require_calls(each, is_root);
    } else if (term.kind != Term::Kind::call) {
      throw PackError(
          term.span, "syntax",
          is_root ? "a line of match that no later line reads is a root, and must be an operator"
                  : "only an operator has several outputs");
    }
  }

  int bind(const Span& name, VariableKind kind, Type type = {}) {
    if (name.view() == "_") return -1;
    const int slot = names_.find(name);
    if (slot < 0) return add_variable(rule_, name, kind, type);
    Variable& variable = rule_.variables[slot];
    if (variable.kind != kind) fail_kind(name, kind, variable.kind);
    if (kind == VariableKind::known && variable.type != type) variable.type = {};
    variable.used = variable.repeated = true;
    return slot;
  }

  void define(Term& output, int line) {
    if (output.kind == Term::Kind::unread)
      throw PackError(output.span, "syntax", "in match, write _... for any number of outputs");
    if (output.name.view() == "_" || output.kind == Term::Kind::absent) return;
    if (names_.find(output.name) >= 0) {
      throw PackError(output.name, "defined-twice",
                      fmt::format("{} is already in use; a line must come before those that read "
                                  "it, and alternatives are joined with |",
                                  output.name.view()));
    }
    output.slot = add_variable(rule_, output.name, kind_of(output));
    rule_.variables[output.slot].line = line;
    rule_.variables[output.slot].used = true;
  }

  void term(Term& current, size_t output_count = 1, Type constant = {}) {
    switch (current.kind) {
      case Term::Kind::tensor: current.slot = bind(current.name, VariableKind::tensor); break;
      case Term::Kind::literal: require_numeric(current); break;
      case Term::Kind::call: call(current, output_count); break;
      case Term::Kind::choice:
        for (Term& each : current.operands) term(each, output_count, constant);
        break;
      case Term::Kind::known:
        if (take_definition(current, names_)) return require_numeric(current);
        current.slot = bind(current.name, VariableKind::known, constant);
        rule_.variables[current.slot].is_constant = true;
        break;
      case Term::Kind::tensors:
      case Term::Kind::unread:
        throw PackError(current.span, "syntax",
                        "only a bare name among the inputs of an operator can take ...");
      default: break;
    }
  }

  void call(Term& call, size_t output_count) {
    check_call(call, output_count, false, context_.declarations);
    if (!call.op) call.slot = bind(call.name, VariableKind::op);
    if (call.has_rest()) call.rest_slot = bind(call.rest, VariableKind::attributes);
    for (auto& [name, value] : call.attributes) {
      if (value.kind != Term::Kind::known || take_definition(value, names_)) continue;
      value.slot = bind(value.name, VariableKind::known,
                        attribute_type(call, name.view(), context_.declarations));
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      Term& operand = call.operands[i];
      if (operand.kind == Term::Kind::tensors) {
        operand.slot = bind(operand.name, VariableKind::tensors);
      } else {
        term(operand, 1, constant_type(call, i));
      }
    }
  }

  Rule& rule_;
  const PackContext& context_;
  Names names_;
};

void require_values(const Expression& expression);

class ReplaceChecker {
 public:
  ReplaceChecker(Rule& rule, const PackContext& context)
      : rule_(rule),
        context_(context),
        names_{context.definitions, rule.variables, rule.expansions},
        first_new_(static_cast<int>(rule.variables.size())) {}

  void check(const Span& source) {
    for (Line& line : rule_.replace) {
      if (line.term.kind == Term::Kind::each && line.outputs.size() == 1 &&
          line.outputs[0].is_spread()) {
        each(line.term);
        define(line.outputs[0]);
        continue;
      }
      if (line.outputs.size() > 1 && (line.term.kind != Term::Kind::call || line.term.optional))
        throw PackError(line.term.span, "syntax", "only an operator has several outputs");
      const bool forwards_many =
          line.outputs[0].kind == Term::Kind::tensors && line.term.kind == Term::Kind::tensors;
      if (forwards_many) {
        line.term.slot = use(line.term.name, VariableKind::tensors, true);
      } else {
        term(line.term, false, std::ranges::count_if(line.outputs, [](const Term& each) {
               return each.kind != Term::Kind::unread;
             }));
      }
      for (Term& output : line.outputs) define(output);
    }
    for (int old = 0; old < first_new_; ++old) {
      const Variable& variable = rule_.variables[old];
      if (!variable.replaced) continue;
      const int slot = names_.find(variable.span);
      if (slot < first_new_) {
        throw PackError(
            source, "missing-output",
            fmt::format("replace must define {}, an output of a root of match", variable.name()));
      }
      if (rule_.variables[slot].kind != variable.kind)
        fail_kind(rule_.variables[slot].span, rule_.variables[slot].kind, variable.kind);
      rule_.variables[slot].used = true;
      rule_.results.emplace_back(old, slot);
    }
    find_splice(rule_);
  }

 private:
  int use(const Span& name, VariableKind kind, bool may_be_absent) {
    const int slot = names_.find(name);
    if (slot < 0) names_.fail_unknown(name);
    Variable& variable = rule_.variables[slot];
    const bool constant_as_tensor = kind == VariableKind::tensor && variable.is_constant;
    if (variable.kind != kind && !constant_as_tensor) fail_kind(name, kind, variable.kind);
    if (variable.replaced) {
      throw PackError(name, "unknown-variable",
                      fmt::format("{} is what is being replaced, so the replacement cannot read it",
                                  name.view()));
    }
    if (!variable.certain && !may_be_absent) {
      throw PackError(name, "unbound-variable",
                      fmt::format("not every match binds {0}; give an alternative, as in {0} | 0",
                                  name.view()));
    }
    variable.used = true;
    return slot;
  }

  /// Gives an `@name` its slot, and an `@(expression)` a slot of its own.
  void known(Term& term, bool may_be_absent) {
    if (!term.computed) {
      term.slot = use(term.name, VariableKind::known, may_be_absent);
      return;
    }
    const Type type = check_computed(*term.computed, term);
    term.slot = add_variable(rule_, term.name, VariableKind::known, type);
    rule_.variables[term.slot].used = true;
  }

  Type check_computed(Expression& expression, Term& term) {
    const Type type = check_expression(expression, names_, term.reads);
    require_values(expression);
    rule_.computes = true;
    return type;
  }

  void each(Term& term) {
    Expression& sequence = term.computed->operands[0];
    const Type whole = check_computed(sequence, term);
    if (!whole.is_sequence())
      throw PackError(sequence.span, "type-mismatch",
                      fmt::format("this is {}, where a list is needed", whole.text()));
    const std::span<Expression> items = std::span(term.computed->operands).subspan(1);
    const Type type = items.size() == 1 ? whole.element() : whole.element().element();
    for (Expression& item : items) {
      item.slot = add_variable(rule_, item.span, VariableKind::known, type);
      rule_.variables[item.slot].is_constant = type.is(Type::Base::tensor);
    }
    this->term(term.operands[0], false);
    // Behind the loop its names mean what they did before.
    for (const Expression& item : items)
      rule_.variables[item.slot].span = term.span, rule_.variables[item.slot].used = true;
  }

  void define(Term& output) {
    if (output.kind == Term::Kind::unread) {
      known(output, false);
      return;
    }
    if (output.name.view() == "_" || output.kind == Term::Kind::absent) return;
    const int earlier = names_.find(output.name);
    if (earlier >= first_new_)
      throw PackError(output.name, "defined-twice",
                      fmt::format("{} is defined twice", output.name.view()));
    // New parts are as many as the tensors that the replacement is for.
    const auto counted = std::ranges::find_if(rule_.variables, [](const Variable& each) {
      return each.replaced && each.kind == VariableKind::tensors;
    });
    if (output.kind == Term::Kind::tensors && earlier < 0 && counted != rule_.variables.end()) {
      output.rest_slot = static_cast<int>(counted - rule_.variables.begin());
      output.slot = add_variable(rule_, output.name, VariableKind::tensors);
      return;
    }
    if (output.kind == Term::Kind::tensors &&
        (earlier < 0 || rule_.variables[earlier].kind != VariableKind::tensors)) {
      throw PackError(
          output.name, "unknown-variable",
          fmt::format("match has no {}... to say how many these are", output.name.view()));
    }
    // The slot of what it stands for in the match, which gives it a type and a count.
    output.rest_slot = earlier;
    output.slot = add_variable(rule_, output.name, kind_of(output));
  }

  void term(Term& current, bool may_be_absent, size_t output_count = 1) {
    switch (current.kind) {
      case Term::Kind::tensor:
        current.slot = use(current.name, VariableKind::tensor, may_be_absent || current.optional);
        break;
      case Term::Kind::literal: require_numeric(current); break;
      case Term::Kind::call: call(current, output_count); break;
      case Term::Kind::choice:
        for (Term& each : current.operands) {
          const bool has_fallback = &each != &current.operands.back();
          fallbacks_ += has_fallback;
          ++in_choice_;
          term(each, may_be_absent || fallbacks_ > 0);
          --in_choice_;
          fallbacks_ -= has_fallback;
        }
        break;
      case Term::Kind::known:
        if (take_definition(current, names_)) return require_numeric(current);
        known(current, true);
        break;
      case Term::Kind::absent: break;
      default:
        throw PackError(
            current.span, "syntax",
            fmt::format("{} has no meaning here in a replacement{}", current.span.view(),
                        rule_.siblings ? "; to pass on a constant of each sibling, match it as w, "
                                         "guard it with const(w), and write w..."
                                       : ""));
    }
  }

  void call(Term& call, size_t output_count) {
    check_call(call, output_count, true, context_.declarations);
    if (call.computed) {
      known(call, true);
    } else if (!call.op) {
      const int slot = names_.find(call.name);
      const bool is_computed = slot >= 0 && rule_.variables[slot].kind == VariableKind::known &&
                               rule_.variables[slot].type.is(Type::Base::string);
      call.slot = use(call.name, is_computed ? VariableKind::known : VariableKind::op,
                      fallbacks_ > 0 || in_choice_ > 0 || call.optional);
    }
    if (call.has_rest()) call.rest_slot = use(call.rest, VariableKind::attributes, true);
    for (auto& [name, value] : call.attributes) {
      if (value.kind == Term::Kind::anything)
        throw PackError(value.span, "syntax", "_ has no meaning in a replacement");
      if (value.kind != Term::Kind::known || take_definition(value, names_)) continue;
      known(value, true);
      const Type wanted = attribute_type(call, name.view(), context_.declarations);
      const Type found = rule_.variables[value.slot].type;
      const bool is_text = found.base == Type::Base::string;
      if (!wanted.is_any() && found.base != Type::Base::any &&
          (wanted.depth != found.depth || (wanted.base == Type::Base::string) != is_text)) {
        throw PackError(value.span, "type-mismatch",
                        fmt::format("{} is {}, where {} is needed", value.name.view(), found.text(),
                                    wanted.text()));
      }
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      Term& operand = call.operands[i];
      if (operand.kind == Term::Kind::tensors) {
        operand.slot = use(operand.name, VariableKind::tensors, true);
      } else if (operand.kind == Term::Kind::each) {
        each(operand);
      } else {
        const bool decides = call.optional && i > 0;
        fallbacks_ += decides;
        term(operand, fallbacks_ > 0 || is_optional_input(call, i, context_.declarations));
        fallbacks_ -= decides;
      }
    }
  }

  Rule& rule_;
  const PackContext& context_;
  Names names_;
  int first_new_;
  /// How many alternatives stand ready if the current one cannot be built.
  int fallbacks_ = 0;
  int in_choice_ = 0;
};

/// A part that is the same in every match and has no value would block them all, in silence.
void require_values(const Expression& expression) {
  const auto is_fixed = [](const auto& self, const Expression& part) -> bool {
    using enum Expression::Kind;
    return part.kind != variable && part.kind != local && part.kind != setting &&
           std::ranges::all_of(part.operands,
                               [&](const Expression& each) { return self(self, each); });
  };
  const bool is_clause =
      expression.kind == Expression::Kind::each || expression.kind == Expression::Kind::filter;
  if (is_clause || !is_fixed(is_fixed, expression)) {
    // A function may well have a branch that has no value for these arguments.
    const bool is_lazy = expression.kind == Expression::Kind::conditional ||
                         expression.word == "and" || expression.word == "or";
    if (!is_lazy || !expression.span.text->used_in)
      std::ranges::for_each(expression.operands, require_values);
  } else if (const Datum value = evaluate(expression, {}); value.is_unknown()) {
    throw PackError(expression.span, "no-value", reason_of(*value.get<Datum::Unknown>()));
  }
}

}  // namespace

void check_match(Rule& rule, const Span& source, const PackContext& context, bool as_graph) {
  rule.match = parse_pattern(source, Side::match, context.definitions, rule.expansions);
  MatchChecker(rule, context).check(as_graph);
}

void check_pattern(const Macro& pattern, const Declarations& declarations) {
  Rule rule;
  rule.match = parse_pattern_body(pattern, rule.expansions);
  bool computes = false;
  for_each_term(rule.match, [&](const Term& term) { computes |= term.computed.has_value(); });
  // It serves only in replace, where its expressions are checked with the names of a use.
  if (computes) return;
  const PackContext context{*pattern.definitions, declarations};
  MatchChecker(rule, context).check(true);
}

void check_where(Rule& rule, std::vector<Statement>& where, const Span& source,
                 const PackContext& context, Statement::Key key) {
  const Names names{context.definitions, rule.variables, rule.expansions};
  for (Statement& statement : parse_statements(source)) {
    const Type type = check_expression(statement.expression, names, statement.reads);
    require_values(statement.expression);
    if (statement.is_let()) {
      if (names.find(statement.name) >= 0) {
        throw PackError(statement.name, "defined-twice",
                        fmt::format("{} is already in use", statement.name.view()));
      }
      statement.slot = add_variable(rule, statement.name, VariableKind::known, type);
    } else if (!type.is(Type::Base::boolean)) {
      throw PackError(statement.span, "type-mismatch",
                      fmt::format("this is {}, where a condition is needed", type.text()));
    }
    statement.key = key;
    where.push_back(std::move(statement));
  }
}

void check_replace(Rule& rule, const Span& source, const PackContext& context) {
  rule.replace = parse_pattern(source, Side::replace, context.definitions, rule.expansions);
  ReplaceChecker(rule, context).check(source);
}

void check_message(Rule& rule, const Span& source, Severity severity, const PackContext& context) {
  Message message{.severity = severity, .texts = {""}};
  std::string_view text = source.view();
  text = text.substr(0, text.find_last_not_of(" \n") + 1);
  for (size_t at = 0; at < text.size(); ++at) {
    const bool doubled = text.substr(at).starts_with("{{") || text.substr(at).starts_with("}}");
    if (text[at] != '{' || doubled) {
      message.texts.back() += text[at];
      at += doubled;
      continue;
    }
    const size_t end = text.find('}', at);
    if (end == std::string_view::npos)
      throw PackError({source.text, at, at + 1}, "syntax",
                      "this { is never closed; write {{ for a brace");
    std::vector<int> reads;
    check_expression(
        message.values.emplace_back(parse_whole_expression({source.text, at + 1, end})),
        {context.definitions, rule.variables, rule.expansions}, reads);
    message.texts.emplace_back();
    at = end;
  }
  rule.message = std::move(message);
}

}  // namespace rewrite
