#include "interpreter/language/evaluate.h"

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interpreter/language/builtins.h"

namespace rewrite {
namespace {

using Kind = Expression::Kind;
using List = Datum::List;

constexpr int64_t max_steps = max_weight;

constexpr const char* nameless = "{} has no name or place of its own";

/// Takes the next item. Anything but an absent result stops the loop.
using Sink = absl::FunctionRef<Datum(const Datum&)>;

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
      case Kind::variable: {
        const Binding& binding = environment_.bindings[expression.slot];
        return environment_.partial && !binding.bound ? Datum::Unknown{} : binding.read();
      }
      case Kind::local: return locals_[expression.slot];
      case Kind::setting:
        if (expression.word == "opset") return Dim(environment_.opset);
        return List(environment_.targets.begin(), environment_.targets.end());
      case Kind::call: return call(expression);
      case Kind::unary: return unary(expression);
      case Kind::binary: return binary(expression);
      case Kind::index: return index(expression);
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
        Datum stopped = comprehend(expression, 1, [&](const Datum& item) {
          list.push_back(item);
          return std::ssize(list) > max_list_length ? too_long : Datum();
        });
        if (stopped.is_unknown()) return stopped;
        return list;
      }
      default: return expression.literal;
    }
  }

  static Datum unknown(const Datum& cause) { return cause.is_unknown() ? cause : Datum::Unknown{}; }

  /// The binding of a `name...`. It may be very long, so it is read in place where that can be
  /// done.
  const Binding* spread(const Expression& expression,
                        Binding::Reads reads = Binding::Reads::tensors) const {
    const Binding* binding =
        expression.kind == Kind::variable ? &environment_.bindings[expression.slot] : nullptr;
    return binding && binding->reads == reads ? binding : nullptr;
  }

  /// `any` or `all`, which stops at the first item that settles it.
  Datum quantify(const Expression& comprehension, bool decisive) {
    Datum result = Datum::truth(!decisive);
    const Datum stopped = comprehend(comprehension, 1, [&](const Datum& item) {
      if (!item.boolean()) result = unknown(item);
      return item.boolean() == decisive ? Datum::truth(decisive) : Datum();
    });
    return stopped.is_absent() ? result : stopped;
  }

  Datum call(const Expression& expression) {
    const Builtin& builtin = *expression.builtin;
    const Expression& first = expression.operands[0];
    if (builtin.reads_names && environment_.anonymous) return Datum::Unknown{nameless};
    if (builtin.total && environment_.partial) return Datum::Unknown{};
    if (!environment_.trusts_names && builtin.name == "by_name") return value(first);
    if (builtin.name == "len") {
      if (const Binding* all = spread(first)) return Dim(std::ssize(all->values));
      if (const Binding* some = spread(first, Binding::Reads::count)) return some->datum;
    }
    if (first.kind == Kind::comprehension && (builtin.name == "any" || builtin.name == "all"))
      return quantify(first, builtin.name == "any");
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
      if (builtin.total ? is_about_names(arguments.back()) : arguments.back().is_unknown())
        return arguments.back();
      if (builtin.name != "len") charge(expression, weight(arguments.back(), max_steps));
    }
    return builtin.ask ? builtin.ask(arguments, environment_) : builtin.call(arguments);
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
      if (a.boolean() && b.boolean()) return Datum::truth(!decisive);
      // A condition on names is taken to hold, which settles an `or` and leaves an `and` to the
      // other.
      return unknown(a.boolean() || (!b.boolean() && is_about_names(a) != decisive &&
                                     is_about_names(b) == decisive)
                         ? b
                         : a);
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

  Datum index(const Expression& expression) {
    const Binding* all = spread(expression.operands[0]);
    const Datum list = all ? Datum() : as_list(value(expression.operands[0]));
    const Datum position = value(expression.operands[1]);
    const std::optional<int64_t> at = position.integer();
    if (list.is_unknown() || !at) return unknown(list.is_unknown() ? list : position);
    const auto size = all ? std::ssize(all->values) : std::ssize(list.elements());
    if (*at < -size || *at >= size) return Datum::Unknown{"{} is out of range"};
    const int64_t i = *at < 0 ? *at + size : *at;
    return all ? Datum::tensor(all->values[i]) : list.elements()[i];
  }

  Datum slice(const Expression& expression) {
    const Binding* all = spread(expression.operands[0]);
    const Datum sequence = all ? Datum() : value(expression.operands[0]);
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
    const auto size = all ? std::ssize(all->values) : std::ssize(list.elements());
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
      part.push_back(all ? Datum::tensor(all->values[i]) : list.elements()[i]);
    if (!sequence.get<std::string>()) return part;
    std::string text;
    for (const Datum& character : part) text += character.text();
    return text;
  }

  /// Whether it is a sum of spreads and written lists, which need not be built to be walked.
  bool is_joined(const Expression& sequence) const {
    if (sequence.kind == Kind::binary && sequence.word == "+")
      return is_joined(sequence.operands[0]) && is_joined(sequence.operands[1]);
    return sequence.kind == Kind::list || spread(sequence);
  }

  Datum for_each_item(const Expression& sequence, Sink take) {
    if (sequence.kind == Kind::binary && is_joined(sequence)) {
      const Datum stopped = for_each_item(sequence.operands[0], take);
      return stopped.is_absent() ? for_each_item(sequence.operands[1], take) : stopped;
    }
    const Binding* all = spread(sequence);
    const Datum list = all ? Datum() : as_list(value(sequence));
    if (list.is_unknown()) return list;
    for (size_t i = 0, count = all ? all->values.size() : list.elements().size(); i < count; ++i) {
      if (i == max_list_length && all) return too_long;
      Datum stopped = all ? take(Datum::tensor(all->values[i])) : take(list.elements()[i]);
      if (!stopped.is_absent()) return stopped;
    }
    return {};
  }

  /// Runs the clauses from `clause` on. Returns what stopped it: what was unknown, or the sink's.
  Datum comprehend(const Expression& whole, size_t clause, Sink take) {
    if (clause == whole.operands.size()) return take(value(whole.operands[0]));
    const Expression& current = whole.operands[clause];
    if (current.kind == Kind::filter) {
      const Datum condition = value(current.operands[0]);
      const std::optional<bool> truth = condition.boolean();
      if (!truth) return unknown(condition);
      return *truth ? comprehend(whole, clause + 1, take) : Datum();
    }
    const auto targets = std::span(current.operands).subspan(1);
    return for_each_item(current.operands[0], [&](const Datum& item) -> Datum {
      charge(whole, 1);
      const std::span<const Datum> parts =
          targets.size() == 1 ? std::span(&item, 1) : item.elements();
      if (parts.size() != targets.size())
        return Datum::Unknown{"{} unpacks a list of another length"};
      locals_.resize(std::max<size_t>(locals_.size(), targets.back().slot + 1));
      for (size_t i = 0; i < parts.size(); ++i) locals_[targets[i].slot] = parts[i];
      return comprehend(whole, clause + 1, take);
    });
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
  const bool is_fact = expression.kind == Kind::variable || expression.kind == Kind::setting ||
                       (expression.builtin && (expression.builtin->parameters == "t" ||
                                               expression.builtin->parameters == "v"));
  if (!is_fact || reads_local(expression)) {
    for (const Expression& operand : expression.operands)
      collect_values(operand, environment, found);
    return;
  }
  std::string text =
      fmt::format("{} is {}", expression.span.view(), evaluate(expression, environment).text());
  // What `shapes` stands for has no text of its own.
  if (expression.kind == Kind::call && expression.span.view().find('(') == std::string::npos)
    text = fmt::format("{}({}) is {}", expression.word, expression.span.view(),
                       evaluate(expression, environment).text());
  if (std::ranges::find(found, text) == found.end()) found.push_back(std::move(text));
}

}  // namespace

Datum Binding::read() const {
  if (reads == Reads::tensor) return Datum::tensor(value);
  if (reads == Reads::constant) return Datum::of(*value->constant, as_number);
  if (reads == Reads::datum) return datum;
  if (reads == Reads::count) return Datum::Unknown{};
  List list;
  for (const Value* each : values) list.push_back(Datum::tensor(each));
  return list;
}

bool is_about_names(const Datum& datum) {
  return datum.is_unknown() && std::string_view(datum.get<Datum::Unknown>()->reason) == nameless;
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
