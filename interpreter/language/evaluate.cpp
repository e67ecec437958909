#include "interpreter/language/evaluate.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interpreter/language/builtins.h"

namespace rewrite {
namespace {

using Kind = Expression::Kind;
using List = Datum::List;

constexpr int64_t max_steps = max_weight;

class Evaluator {
 public:
  explicit Evaluator(const Environment& environment) : environment_(environment) {}

  /// Never absent: using what is absent is unknown.
  Datum value(const Expression& expression) {
    Datum result = raw(expression);
    if (result.is_absent()) result = Datum::Unknown{"{} is absent", &expression.span};
    return result;
  }

  Datum raw(const Expression& expression) {
    Datum result = compute(expression);
    // Work on a list is linear in its size, so this bounds time and memory alike.
    const bool is_name = expression.kind == Kind::variable || expression.kind == Kind::local ||
                         expression.kind == Kind::literal;
    charge(expression, is_name ? 1 : weight(result, max_steps));
    if (const auto* unknown = result.get<Datum::Unknown>(); unknown && !unknown->subject) {
      const bool of_tensor = expression.builtin && expression.builtin->parameters == "t";
      result = Datum::Unknown{unknown->reason,
                              of_tensor ? &expression.operands[0].span : &expression.span};
    }
    return result;
  }

 private:
  void charge(const Expression& expression, int64_t steps) {
    steps_ += steps;
    if (steps_ > max_steps)
      throw PackError(expression.span, "limit",
                      "this expression takes more steps than the limit of 5,000,000");
  }

  Datum compute(const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.kind) {
      case Kind::variable: return environment_.bindings[expression.slot].read();
      case Kind::local: return locals_[expression.slot];
      case Kind::opset: return Dim(environment_.opset);
      case Kind::call: return call(expression);
      case Kind::unary: return unary(expression);
      case Kind::binary: return binary(expression);
      case Kind::index: return index(value(operands[0]), value(operands[1]));
      case Kind::slice: return slice(expression);
      case Kind::list: {
        List list;
        list.reserve(operands.size());
        for (const Expression& item : operands) list.push_back(value(item));
        return list;
      }
      case Kind::conditional: {
        const Datum condition = value(operands[1]);
        const std::optional<bool> truth = condition.boolean();
        return truth ? raw(operands[*truth ? 0 : 2]) : unknown(condition);
      }
      case Kind::comprehension: {
        List list;
        Datum stopped = comprehend(expression, 1, list);
        if (stopped.is_unknown()) return stopped;
        return list;
      }
      default: return expression.literal;
    }
  }

  static Datum unknown(const Datum& cause) { return cause.is_unknown() ? cause : Datum::Unknown{}; }

  Datum call(const Expression& expression) {
    const Builtin& builtin = *expression.builtin;
    absl::InlinedVector<Datum, 3> arguments;
    for (const Expression& operand : expression.operands) {
      const char parameter = builtin.parameter(arguments.size());
      const Binding* binding =
          operand.kind == Kind::variable ? &environment_.bindings[operand.slot] : nullptr;
      if ((parameter == 't' || parameter == 'v') && binding && binding->value) {
        arguments.push_back(Datum::tensor(binding->value));
      } else {
        arguments.push_back(builtin.total ? raw(operand) : value(operand));
      }
      if (!builtin.total && arguments.back().is_unknown()) return arguments.back();
      if (builtin.name != "len") charge(expression, weight(arguments.back(), max_steps));
    }
    return builtin.call(arguments);
  }

  Datum unary(const Expression& expression) {
    const Datum operand = value(expression.operands[0]);
    if (expression.word == "-") return arithmetic("*", operand.single(), Dim(-1));
    const std::optional<bool> truth = operand.boolean();
    return truth ? Datum::truth(!*truth) : unknown(operand);
  }

  Datum binary(const Expression& expression) {
    const std::string_view word = expression.word;
    const Datum a = value(expression.operands[0]);
    const bool logical = word == "and" || word == "or";
    const bool decisive = word == "or";
    if (logical ? a.boolean() == decisive : a.is_unknown())
      return logical ? Datum::truth(decisive) : a;
    const Datum b = value(expression.operands[1]);
    if (logical) {
      if (b.boolean() == decisive) return Datum::truth(decisive);
      return a.boolean() && b.boolean() ? Datum::truth(!decisive) : unknown(a.boolean() ? b : a);
    }
    if (b.is_unknown()) return b;
    charge(expression, (weight(a, max_steps) + weight(b, max_steps)) / 4);
    const auto negated = [](std::optional<bool> truth) {
      return Datum::truth(truth ? std::optional(!*truth) : std::nullopt);
    };
    if (word == "==") return Datum::truth(are_equal(a, b));
    if (word == "!=") return negated(are_equal(a, b));
    if (word == "<") return Datum::truth(is_less(a, b));
    if (word == ">") return Datum::truth(is_less(b, a));
    if (word == "<=") return negated(is_less(b, a));
    if (word == ">=") return negated(is_less(a, b));
    if (word == "in") return contains(b, a);
    if (word == "not in") return negated(contains(b, a).boolean());
    return arithmetic(word, a, b);
  }

  static Datum index(const Datum& sequence, const Datum& position) {
    const std::optional<int64_t> at = position.integer();
    if (sequence.is_unknown() || !at) return unknown(sequence.is_unknown() ? sequence : position);
    const Datum list = as_list(sequence);
    const auto size = std::ssize(list.elements());
    if (*at < -size || *at >= size) return Datum::Unknown{"{} is out of range"};
    return list.elements()[*at < 0 ? *at + size : *at];
  }

  Datum slice(const Expression& expression) {
    const Datum sequence = value(expression.operands[0]);
    if (sequence.is_unknown()) return sequence;
    std::array<std::optional<int64_t>, 3> bounds;
    for (size_t i = 0; i < bounds.size(); ++i) {
      const Expression& operand = expression.operands[i + 1];
      if (operand.kind == Kind::literal && operand.literal.is_absent()) continue;
      const Datum bound = value(operand);
      bounds[i] = bound.integer();
      if (!bounds[i]) return unknown(bound);
    }
    const Datum list = as_list(sequence);
    const auto size = std::ssize(list.elements());
    const int64_t step = std::clamp<int64_t>(bounds[2].value_or(1), -size - 1, size + 1);
    if (step == 0) return Datum::Unknown{"{} has a step of 0"};
    const int64_t lowest = step > 0 ? 0 : -1;
    const int64_t highest = size + lowest;
    const auto position = [&](std::optional<int64_t> bound, int64_t otherwise) {
      return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : otherwise;
    };
    const int64_t stop = position(bounds[1], step > 0 ? highest : lowest);
    List part;
    for (int64_t i = position(bounds[0], step > 0 ? lowest : highest);
         step > 0 ? i < stop : i > stop; i += step)
      part.push_back(list.elements()[i]);
    if (!sequence.get<std::string>()) return part;
    std::string text;
    for (const Datum& character : part) text += character.text();
    return text;
  }

  /// Runs the clauses from `clause` on. Returns what was unknown, if that stopped it.
  Datum comprehend(const Expression& whole, size_t clause, List& out) {
    if (clause == whole.operands.size()) {
      out.push_back(value(whole.operands[0]));
      return std::ssize(out) > max_list_length
                 ? Datum::Unknown{"{} is longer than the limit of 65536 elements"}
                 : Datum();
    }
    const Expression& current = whole.operands[clause];
    Datum subject = value(current.operands[0]);
    if (subject.is_unknown()) return subject;
    if (current.kind == Kind::filter) {
      const std::optional<bool> truth = subject.boolean();
      if (!truth) return unknown(subject);
      return *truth ? comprehend(whole, clause + 1, out) : Datum();
    }
    const auto targets = std::span(current.operands).subspan(1);
    locals_.resize(std::max<size_t>(locals_.size(), targets.back().slot + 1));
    const Datum sequence = as_list(std::move(subject));
    if (clause == 1) out.reserve(sequence.elements().size());
    for (const Datum& item : sequence.elements()) {
      charge(whole, 1);
      const std::span<const Datum> parts =
          targets.size() == 1 ? std::span(&item, 1) : item.elements();
      if (parts.size() != targets.size())
        return Datum::Unknown{"{} unpacks a list of another length"};
      for (size_t i = 0; i < parts.size(); ++i) locals_[targets[i].slot] = parts[i];
      if (Datum stopped = comprehend(whole, clause + 1, out); stopped.is_unknown()) return stopped;
    }
    return {};
  }

  const Environment& environment_;
  List locals_;
  int64_t steps_ = 0;
};

bool reads_local(const Expression& expression) {
  return expression.kind == Kind::local || std::ranges::any_of(expression.operands, reads_local);
}

void collect_values(const Expression& expression, const Environment& environment,
                    std::vector<std::string>& found) {
  const bool is_fact = expression.kind == Kind::variable || expression.kind == Kind::opset ||
                       (expression.builtin && (expression.builtin->parameters == "t" ||
                                               expression.builtin->parameters == "v"));
  if (!is_fact || reads_local(expression)) {
    for (const Expression& operand : expression.operands)
      collect_values(operand, environment, found);
    return;
  }
  std::string text =
      fmt::format("{} is {}", expression.span.view(), evaluate(expression, environment).text());
  if (std::ranges::find(found, text) == found.end()) found.push_back(std::move(text));
}

}  // namespace

Datum Binding::read() const {
  if (reads == Reads::tensor) return Datum::tensor(value);
  if (reads == Reads::constant) return Datum::of(*value->constant, as_number);
  if (reads == Reads::datum) return datum;
  List list;
  for (const Value* each : values) list.push_back(Datum::tensor(each));
  return list;
}

Datum evaluate(const Expression& expression, const Environment& environment) {
  return Evaluator(environment).raw(expression);
}

std::string reason_of(const Datum::Unknown& unknown) {
  return fmt::format(fmt::runtime(unknown.reason),
                     unknown.subject ? unknown.subject->view() : "a value");
}

std::string describe_values(const Expression& expression, const Environment& environment) {
  std::vector<std::string> found;
  collect_values(expression, environment, found);
  return fmt::format("{}", fmt::join(found, ", "));
}

}  // namespace rewrite
