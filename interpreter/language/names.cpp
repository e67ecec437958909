#include "interpreter/language/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "interpreter/facts/operators.h"
#include "interpreter/facts/schema.h"
#include "interpreter/language/builtins.h"
#include "interpreter/language/evaluate.h"

namespace rewrite {
namespace {

using Kind = Expression::Kind;
using Base = Type::Base;

constexpr size_t max_parts = 20'000;

bool comparable(Type a, Type b) {
  if (a.is_any() || b.is_any()) return true;
  if (a.depth > 0 && b.depth > 0) return comparable(a.element(), b.element());
  if (a.depth != b.depth) return false;
  const auto is_code = [](Type type) {
    return type.base == Base::integer || type.base == Base::element_type;
  };
  return a.base == b.base || (a.is_number() && b.is_number()) || (is_code(a) && is_code(b));
}

Type merged(Type a, Type b) {
  if (a == b) return a;
  if (a.depth > 0 && b.depth > 0) return merged(a.element(), b.element()).list();
  return !a.is_any() && !b.is_any() && a.is_number() && b.is_number() &&
                 (a.base == Base::real || b.base == Base::real)
             ? Type{Base::real}
             : Type{};
}

std::optional<Datum> predefined(std::string_view name) {
  if (name == "true" || name == "True" || name == "false" || name == "False")
    return Datum::truth(name.size() == 4);
  if (name == "inf") return Datum::real(INFINITY);
  if (name == "absent") return Datum();
  if (const auto type = element_type_named(name)) return *type;
  if (name[0] >= 'A' && name[0] <= 'Z' && !schema_history(Operator::get(name)).empty())
    return std::string(name);
  return std::nullopt;
}

/// Puts the arguments of a function in the places of its parameters.
class Substitution {
 public:
  explicit Substitution(Argument argument) : argument_(argument) {}

  void apply(Expression& expression) {
    if (expression.kind == Kind::name && std::ranges::count(hidden_, expression.word) == 0) {
      if (std::optional<Expression> given = argument_(expression)) expression = std::move(*given);
      return;
    }
    const size_t outer_count = hidden_.size();
    const bool has_clauses = expression.kind == Kind::comprehension;
    for (Expression& operand : std::span(expression.operands).subspan(has_clauses)) {
      apply(operand);
      if (operand.kind != Kind::each) continue;
      for (const Expression& local : std::span(operand.operands).subspan(1))
        hidden_.push_back(local.word);
    }
    if (has_clauses) apply(expression.operands[0]);
    hidden_.resize(outer_count);
  }

 private:
  Argument argument_;
  /// The names that comprehensions have taken.
  std::vector<std::string_view> hidden_;
};

/// A name, without the brackets around it that its span may hold.
Span name_in(const Expression& expression) {
  const size_t begin = expression.word.data() - expression.span.text->value.data();
  return {expression.span.text, begin, begin + expression.word.size()};
}

class Checker {
 public:
  Checker(const Names& names, std::vector<int>& reads) : names_(names), reads_(reads) {}

  Type check(Expression& expression) {
    std::vector<Expression>& operands = expression.operands;
    if (++parts_ > max_parts)
      throw PackError(expression.span, "limit",
                      "with its functions written out, this passes the limit of 20,000 parts");
    switch (expression.kind) {
      case Kind::name: return name(expression);
      case Kind::call: return call(expression);
      case Kind::binary: return binary(expression);
      case Kind::comprehension: return comprehension(expression);
      case Kind::unary:
        return expression.word == "not" ? condition(operands[0]) : number(operands[0]);
      case Kind::conditional: condition(operands[1]); return alike(operands[2], check(operands[0]));
      case Kind::index: {
        const Type whole = sequence(operands[0]);
        require(operands[1], &is_integer, "an integer");
        return whole.element();
      }
      case Kind::slice:
        for (Expression& bound : std::span(operands).subspan(1))
          require(bound, &is_integer, "an integer");
        return sequence(operands[0]);
      case Kind::list: {
        Type element = operands.empty() ? Type{} : check(operands[0]);
        for (size_t i = 1; i < operands.size(); ++i) element = merged(element, check(operands[i]));
        return element.list();
      }
      default: return Type::of(expression.literal);
    }
  }

 private:
  static bool is_integer(Type type) { return type.is(Base::integer); }

  [[noreturn]] static void mismatch(const Expression& expression, Type found,
                                    std::string_view wanted) {
    throw PackError(
        expression.span, "type-mismatch",
        fmt::format("{} is {}, where {} is needed", expression.span.view(), found.text(), wanted));
  }

  Type require(Expression& expression, bool (*accepts)(Type), std::string_view wanted) {
    const Type type = check(expression);
    if (!accepts(type)) mismatch(expression, type, wanted);
    return type;
  }

  Type number(Expression& expression) {
    return require(expression, [](Type type) { return type.is_number(); }, "a number");
  }
  Type sequence(Expression& expression) {
    return require(expression, [](Type type) { return type.is_sequence(); }, "a list");
  }
  Type condition(Expression& expression) {
    require(
        expression, [](Type type) { return type.is(Base::boolean) || type.is(Base::integer); },
        "a condition");
    return {Base::boolean};
  }

  Type alike(Expression& expression, Type other) {
    const Type type = check(expression);
    if (!comparable(type, other)) mismatch(expression, type, other.text());
    return merged(type, other);
  }

  Type name(Expression& expression) {
    const std::string_view word = expression.word;
    const Span written = name_in(expression);
    for (size_t i = locals_.size(); i-- > 0;) {
      if (!locals_[i].first.same_name(written)) continue;
      expression.kind = Kind::local;
      expression.slot = static_cast<int>(i);
      return locals_[i].second;
    }
    if (const int slot = names_.find(written); slot >= 0) {
      Variable& variable = names_.variables[slot];
      if (variable.kind == Variable::Kind::attributes) {
        throw PackError(
            expression.span, "type-mismatch",
            fmt::format("{} stands for several attributes; name the one you need", word));
      }
      expression.kind = Kind::variable;
      expression.slot = slot;
      variable.used = true;
      reads_.push_back(slot);
      return variable.type;
    }
    const auto& values = names_.definitions.at(written).values;
    const auto defined = values.find(word);
    const std::optional<Datum> literal =
        defined != values.end() ? defined->second : predefined(word);
    if (literal) {
      expression.kind = Kind::literal;
      expression.literal = *literal;
      return Type::of(*literal);
    }
    if (word == "opset" || word == "targets") {
      expression.kind = Kind::setting;
      reads_.push_back(-1);
      return word == "opset" ? Type{Base::integer} : Type{Base::string, 1};
    }
    std::vector<std::string> also;
    for (const ElementType type : TypeSet::all().members()) also.push_back(name_of(type));
    for (const Operator* op : onnx_operators()) also.push_back(op->name);
    for (const auto& local : locals_) also.emplace_back(local.first.view());
    names_.fail_unknown(expression.span, std::move(also));
  }

  Type argument(Expression& operand, char parameter) {
    if (parameter == 'n') return number(operand);
    if (parameter == 'l') return sequence(operand);
    if (parameter == 's')
      return require(operand, [](Type type) { return type.is(Base::string); }, "a string");
    if (parameter == 'e')
      return require(
          operand, [](Type type) { return type.is(Base::element_type) || type.is(Base::integer); },
          "an element type");
    const Type type = check(operand);
    const bool is_variable = operand.kind == Kind::variable;
    if (parameter == 't' && !type.is(Base::tensor) &&
        !(is_variable && names_.variables[operand.slot].is_constant))
      mismatch(operand, type, "a tensor");
    return type;
  }

  Type write_out(Expression& use, const Macro& function) {
    const Text& text = function.instantiate(name_in(use), use.operands.size(), names_.expansions);
    Expression body = parse_definition(Span::of(text));
    substitute(body, [&](const Expression& name) {
      const auto position = function.position_of(name.word);
      return position ? std::optional(use.operands[*position]) : std::nullopt;
    });
    use = std::move(body);
    try {
      return check(use);
    } catch (PackError& error) {
      if (error.diagnostic.detail.empty()) error.diagnostic.detail = function.note();
      throw;
    }
  }

  static void require_trait(const Expression& argument) {
    const auto* name = argument.literal.get<std::string>();
    std::vector<std::string> known;
    for (const auto& each : trait_names) known.emplace_back(each.first);
    if (name && std::ranges::count(known, *name) == 0)
      throw PackError(
          argument.span, "wrong-value",
          fmt::format("there is no trait {}; choose from {}", *name, fmt::join(known, ", ")));
  }

  Type call(Expression& expression) {
    const auto& functions = names_.definitions.at(expression.span).functions;
    if (const auto own = functions.find(expression.word); own != functions.end())
      return write_out(expression, own->second);
    const auto found = std::ranges::find(builtins(), expression.word, &Builtin::name);
    if (found == builtins().end()) {
      std::vector<std::string> known;
      for (const Builtin& each : builtins()) known.emplace_back(each.name);
      for (const auto& each : functions) known.push_back(each.first);
      throw PackError(expression.span, "unknown-function",
                      fmt::format("unknown function {}{}", expression.word,
                                  suggestion(expression.word, known)));
    }
    expression.builtin = &*found;
    const size_t count = expression.operands.size();
    if (count < found->required() || found->parameter(count - 1) == '\0') {
      throw PackError(expression.span, "type-mismatch",
                      fmt::format("{} cannot take {} arguments", expression.word, count));
    }
    const Type first = argument(expression.operands[0], found->parameter(0));
    Type all = first;
    for (size_t i = 1; i < count; ++i)
      all = merged(all, argument(expression.operands[i], found->parameter(i)));
    if (found->name == "has_trait") require_trait(expression.operands[1]);
    using enum Builtin::Result;
    switch (found->result) {
      case any_argument: return all;
      case anything: return {};
      case boolean: return {Base::boolean};
      case integer: return {Base::integer};
      case real: return {Base::real};
      case element_type: return {Base::element_type};
      case integers:
        return {found->name != "range" || all.base == Base::integer ? Base::integer : Base::any, 1};
      case string: return {Base::string};
      case strings: return {Base::string, 1};
      case tensor: return {Base::tensor};
      case tensors: return {Base::tensor, 1};
      case list: return {Base::any, 1};
      case same: return first.base == Base::string ? Type{Base::string, 1} : first;
      case element:
        return count == 1 && first.base != Base::boolean ? first.element()
               : all.depth == 0                          ? all
                                                         : Type{};
      default: return {Base::any, 2};
    }
  }

  Type binary(Expression& expression) {
    const std::string_view word = expression.word;
    Expression& left = expression.operands[0];
    Expression& right = expression.operands[1];
    if (word == "and" || word == "or") return condition(left), condition(right);
    const Type a = check(left);
    if (word == "in" || word == "not in") {
      if (const Type b = sequence(right); !comparable(a, b.element()))
        mismatch(left, a, b.element().text());
      return {Base::boolean};
    }
    if (word == "==" || word == "!=") return alike(right, a), Type{Base::boolean};
    if (word == "+" && !a.is_number() && a.is_sequence()) return alike(right, a);
    if (word == "*" && a.depth > 0) return require(right, &is_integer, "an integer"), a;
    if (!a.is_number()) mismatch(left, a, "a number");
    const Type b = check(right);
    if (b.depth > 0 && ((word == "*" && is_integer(a)) || (word == "+" && a.is_any())))
      return word == "*" ? b : Type{Base::any, 1};
    if (!b.is_number()) mismatch(right, b, "a number");
    if (word[0] == '<' || word[0] == '>') return {Base::boolean};
    if (word == "/") return {Base::real};
    if (a.is_any() || b.is_any()) return {};
    return {a.base == Base::real || b.base == Base::real ? Base::real : Base::integer};
  }

  Type comprehension(Expression& expression) {
    const size_t outer_count = locals_.size();
    for (Expression& clause : std::span(expression.operands).subspan(1)) {
      if (clause.kind == Kind::filter) {
        condition(clause.operands[0]);
        continue;
      }
      const Type item = sequence(clause.operands[0]).element();
      for (Expression& target : std::span(clause.operands).subspan(1)) {
        target.slot = static_cast<int>(locals_.size());
        locals_.emplace_back(target.span, clause.operands.size() == 2 ? item : item.element());
      }
    }
    const Type element = check(expression.operands[0]);
    locals_.resize(outer_count);
    return element.list();
  }

  const Names& names_;
  std::vector<int>& reads_;
  std::vector<std::pair<Span, Type>> locals_;
  size_t parts_ = 0;
};

}  // namespace

Type Type::of(const Datum& datum) {
  if (const Datum::List* list = datum.list()) {
    Type element = list->empty() ? Type{} : of(list->front());
    for (const Datum& each : *list) element = merged(element, each.list() ? element : of(each));
    return element.list();
  }
  if (datum.get<bool>()) return {Base::boolean};
  if (datum.get<Dim>()) return {Base::integer};
  if (datum.get<double>()) return {Base::real};
  if (datum.get<std::string>()) return {Base::string};
  return {datum.get<ElementType>() ? Base::element_type : Base::any};
}

std::string Type::text() const {
  constexpr std::array<std::string_view, 7> nouns{"value",  "boolean",      "integer", "float",
                                                  "string", "element type", "tensor"};
  const std::string_view noun = nouns[static_cast<size_t>(base)];
  if (depth > 0) return depth > 1 ? "a list of lists" : fmt::format("a list of {}s", noun);
  return fmt::format("{} {}", noun[0] == 'i' || noun[0] == 'e' ? "an" : "a", noun);
}

int Names::find(const Span& name) const {
  for (size_t slot = variables.size(); slot-- > 0;) {
    if (variables[slot].span.same_name(name)) return static_cast<int>(slot);
  }
  return -1;
}

void Names::fail_unknown(const Span& name, std::vector<std::string> also) const {
  std::vector<std::string> known;
  for (const Variable& variable : variables) {
    if (variable.span.text == name.text || (!variable.span.text->used_in && !name.text->used_in))
      known.emplace_back(variable.name());
  }
  for (const auto& entry : definitions.at(name).values) known.push_back(entry.first);
  std::ranges::move(also, std::back_inserter(known));
  throw PackError(
      name, "unknown-variable",
      fmt::format("unknown variable {}{}", name.view(), suggestion(name.view(), known)));
}

void substitute(Expression& expression, Argument argument) {
  Substitution(argument).apply(expression);
}

Type check_expression(Expression& expression, const Names& names, std::vector<int>& reads) {
  return Checker(names, reads).check(expression);
}

void check_function(const Macro& function) {
  std::vector<Variable> parameters;
  Expression use{.kind = Kind::call, .span = function.heading, .word = function.name.view()};
  for (const Span& name : function.parameters) {
    parameters.push_back({.span = name, .kind = Variable::Kind::known});
    use.operands.push_back({.kind = Kind::name, .span = name, .word = name.view()});
  }
  Expansions expansions;
  std::vector<int> reads;
  check_expression(use, {*function.definitions, parameters, expansions}, reads);
}

Datum constant_value(Expression expression, const Definitions& definitions) {
  std::vector<Variable> none;
  Expansions expansions;
  std::vector<int> reads;
  check_expression(expression, {definitions, none, expansions}, reads);
  if (!reads.empty())
    throw PackError(expression.span, "type-mismatch", "this must be the same for every model");
  Datum value = evaluate(expression, {});
  if (const auto* unknown = value.get<Datum::Unknown>())
    throw PackError(expression.span, "no-value", reason_of(*unknown));
  if (!value.is_concrete())
    throw PackError(expression.span, "no-value", "a part of this has no value");
  return value;
}

}  // namespace rewrite
