#include "src/lint/proof/evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "interpreter/language/builtins.h"

namespace rewrite::proof {
namespace {

using Form = Expression::Kind;

Sym opposite(const Sym& truth) { return Sym::boolean(!truth.term, truth.valid); }

Sym joined_lists(const Sym& a, const Sym& b) {
  std::vector<Sym> items = *a.items;
  items.insert(items.end(), b.items->begin(), b.items->end());
  return Sym::list(std::move(items), a.valid && b.valid);
}

Sym repeated_list(World& world, const Sym& items, const Sym& times) {
  if (!times.is(Sym::Kind::integer)) return Sym::unknown();
  const int64_t count = world.path.settle(larger_of(times.term, 0), 0, bound);
  if (count > 64 * bound) throw Unsupported{"it makes a long list"};
  Sym all = Sym::list({}, items.valid && times.valid);
  for (int64_t i = 0; i < count; ++i) all = joined_lists(all, items);
  return all;
}

Sym has_item(World& world, const Sym& items, const Sym& item) {
  if (items.is(Sym::Kind::text)) throw Unsupported{"it searches a string"};
  Expr found = false;
  Expr are_valid;
  for (const Sym& each : items.elements()) {
    const Sym same = are_equal(world, each, item);
    found = found || (same.valid && same.term);
    are_valid = are_valid && same.valid;
    if (found.truth() == true) break;
  }
  return Sym::boolean(found, items.valid && item.valid && (are_valid || found));
}

}  // namespace

Sym from_datum(World& world, const Datum& datum) {
  if (datum.is_absent()) return {};
  if (const auto* truth = datum.get<bool>()) return Sym::boolean(*truth);
  if (const auto* number = datum.get<double>()) return Sym::real(*number);
  if (const auto* type = datum.get<ElementType>()) return Sym::of(world.new_type(only(*type)));
  if (const auto* text = datum.get<std::string>()) return world.text(*text);
  if (!datum.list())
    return datum.integer() ? Sym::integer(datum.integer().value_or(0)) : Sym::unknown();
  if (datum.list()->size() > 64 * bound) throw Unsupported{"it has a long list"};
  std::vector<Sym> items;
  for (const Datum& item : *datum.list()) items.push_back(from_datum(world, item));
  return Sym::list(std::move(items));
}

std::optional<Datum> to_datum(World& world, const Sym& value) {
  using enum Sym::Kind;
  if (value.valid.truth() != true) return std::nullopt;
  if (value.is(absent)) return Datum();
  if (value.is(boolean) && value.term.truth()) return Datum::truth(value.term.truth());
  if (value.is(integer) && value.term.number()) return Dim(value.term.number().value_or(0));
  if (value.is(real) && value.literal && !value.sum) return Datum::real(*value.literal);
  if (value.is(text) && world.letters_of(value.term)) return *world.letters_of(value.term);
  if (value.is(type) && value.type->token() >= 0) return value.type->types().sole();
  if (!value.is(list)) return std::nullopt;
  Datum::List items;
  for (const Sym& item : *value.items) {
    std::optional<Datum> datum = to_datum(world, item);
    if (!datum) return std::nullopt;
    items.push_back(std::move(*datum));
  }
  return items;
}

Sym are_equal(World& world, const Sym& a, const Sym& b) {
  using enum Sym::Kind;
  const Expr valid = a.valid && b.valid;
  if (a.is(absent) || b.is(absent) || valid.truth() == false) return Sym::boolean(false, false);
  if (a.is(list) || b.is(list)) {
    if (a.elements().size() != b.elements().size()) return Sym::boolean(false, valid);
    Expr differs = false;
    Expr are_valid;
    for (size_t i = 0; i < a.elements().size(); ++i) {
      const Sym same = are_equal(world, a.elements()[i], b.elements()[i]);
      differs = differs || (same.valid && !same.term);
      are_valid = are_valid && same.valid;
    }
    return Sym::boolean(!differs, valid && (are_valid || differs));
  }
  if (a.is(text) || b.is(text))
    return Sym::boolean(a.kind == b.kind && world.path.branch(equal(a.term, b.term)), valid);
  if (a.is(type) && b.is(type)) return Sym::boolean(world.are_equal(*a.type, *b.type), valid);
  // Two names may stand for one tensor.
  if (a.is(tensor) && b.is(tensor))
    return Sym::boolean(a.array == b.array ? Expr() : world.path.fresh_truth(), valid);
  if (a.is(type) || b.is(type)) throw Unsupported{"it compares a type with a number"};
  return is_equal(world, a, b);
}

Sym item_at(World& world, const Sym& items, const Sym& given) {
  const Sym position = given.single();
  if (items.is(Sym::Kind::text)) throw Unsupported{"it reads the letters of a string"};
  if (!position.is(Sym::Kind::integer) && !position.is(Sym::Kind::boolean)) return Sym::unknown();
  const std::span<const Sym> all = items.elements();
  const auto size = std::ssize(all);
  const Expr at = as_integer(position);
  const Expr valid = items.valid && position.valid && within(at, -size, size);
  if (valid.truth() == false || size == 0) return Sym::unknown();
  if (const auto number = at.number()) return all[(*number + size) % size].only_if(valid);
  std::optional<Sym> merged = all.back();
  for (int64_t i = size - 2; i >= 0 && merged; --i)
    merged = either(world, equal(at, i) || equal(at, i - size), all[i], *merged);
  if (merged) return merged->only_if(valid);
  if (!world.path.branch(valid)) return Sym::unknown();
  return all[(world.path.settle(at, -size, size - 1) + size) % size];
}

Sym values_for_guard(World& world, Array& array, bool may_be_number) {
  const bool is_whole = types_where([](ElementType type) {
                          return is_integer(type) || type == ElementType::boolean;
                        }).includes(array.type->types());
  const Expr is_one = equal(size_of(world, array), 1);
  if (!is_whole && (world.arithmetic == Arithmetic::opaque ||
                    (world.is_lenient && !world.path.branch(is_one)))) {
    world.has_skipped = true;
    throw Unsupported{"it reads the numbers of a tensor"};
  }
  if (may_be_number && world.path.branch(is_one))
    return read_by_guard(world, element_at(world, array, {}));
  std::vector<Sym> items = elements_of(world, array, 2 * bound);
  // Only a list that has two items for each axis gets past the bound.
  if (std::ssize(items) > bound && !array.memory.contains("is long")) throw DeadEnd{};
  for (Sym& item : items) item = read_by_guard(world, item);
  return Sym::list(std::move(items));
}

Sym Evaluator::value(const Expression& expression) {
  Sym result = raw(expression);
  return result.is(Sym::Kind::absent) ? Sym::unknown() : result;
}

Expr Evaluator::holds(const Expression& condition) {
  const Sym truth = as_truth(world, value(condition));
  return truth.valid && truth.term;
}

Sym Evaluator::raw(const Expression& expression) {
  const std::vector<Expression>& operands = expression.operands;
  world.path.solver.spend(2);
  switch (expression.kind) {
    case Form::name: return named(expression);
    case Form::variable: return variables_(expression.slot, false, is_vague);
    case Form::local: return is_vague = true, locals_.at(expression.slot);
    case Form::setting:
      if (expression.word != "opset") throw Unsupported{"it reads the targets"};
      return Sym::integer(world.opset);
    case Form::call: return call(expression);
    case Form::binary: return binary(expression);
    case Form::conditional: return conditional(expression);
    case Form::slice: return slice(expression);
    case Form::unary: {
      const Sym operand = value(operands[0]).single();
      if (expression.word != "-") return opposite(as_truth(world, operand));
      return operand.is_number() ? negated(world, operand) : Sym::unknown();
    }
    case Form::index: {
      const Sym items = value(operands[0]);
      Sym position = value(operands[1]).single();
      // A meaning has often settled the axis that a guard then uses.
      if (const Expr size = items.elements().size();
          place == Place::guard && position.is(Sym::Kind::integer)) {
        const Expr at = world.path.resolved(
            choice(within(position.term, -size, 0), position.term + size, position.term));
        if (at.number()) position.term = at;
      }
      return item_at(world, items, position);
    }
    case Form::list:
    case Form::comprehension: {
      std::vector<Sym> items;
      const auto take = [&](const Sym& item) { items.push_back(item); };
      if (expression.kind == Form::comprehension) {
        const Expr valid = comprehend(expression, 1, take);
        return Sym::list(std::move(items), valid);
      }
      for (const Expression& item : operands) take(value(item));
      return Sym::list(std::move(items));
    }
    default: return from_datum(world, expression.literal);
  }
}

Sym Evaluator::named(const Expression& name) {
  if (const auto found = names.find(name.word); found != names.end()) return found->second;
  if (name.word == "true" || name.word == "false") return Sym::boolean(name.word == "true");
  if (name.word == "inf") return Sym::real(INFINITY);
  if (name.word == "undefined") return Sym::unknown();
  if (const auto type = element_type_named(name.word)) return from_datum(world, *type);
  throw std::logic_error(fmt::format("a meaning uses the unknown name {}", name.word));
}

Sym Evaluator::logical(const Expression& expression, bool is_or) {
  const Sym a = as_truth(world, value(expression.operands[0]));
  const Expr first_decides = a.valid && (is_or ? a.term : !a.term);
  if (first_decides.truth() == true) return Sym::boolean(is_or);
  const Sym b = as_truth(world, value(expression.operands[1]));
  const Expr decides = first_decides || (b.valid && (is_or ? b.term : !b.term));
  return Sym::boolean(is_or ? decides : !decides, (a.valid && b.valid) || decides);
}

Sym Evaluator::binary(const Expression& expression) {
  const std::string_view word = expression.word;
  if (word == "and" || word == "or") return logical(expression, word == "or");
  const Sym a = value(expression.operands[0]);
  if (a.valid.truth() == false) return a;
  const Sym b = value(expression.operands[1]);
  if (b.valid.truth() == false) return b;
  if (word == "==" || word == "!=")
    return word == "==" ? are_equal(world, a, b) : opposite(are_equal(world, a, b));
  if (word == "in" || word == "not in")
    return word == "in" ? has_item(world, b, a) : opposite(has_item(world, b, a));
  if (word == "+" && a.items && b.items) return joined_lists(a, b);
  if (word == "*" && !a.items != !b.items)
    return a.items ? repeated_list(world, a, b) : repeated_list(world, b, a);
  const Sym x = a.single();
  const Sym y = b.single();
  if (x.items || y.items) return Sym::unknown();
  if (word[0] == '<') return is_below(world, x, y, word == "<=", place);
  if (word[0] == '>') return is_below(world, y, x, word == ">=", place);
  // The engine gives up where an integer overflows.
  is_vague |= word[0] == '*';
  return compute(world, word, x, y, place);
}

Sym Evaluator::conditional(const Expression& expression) {
  const Sym condition = as_truth(world, value(expression.operands[1]));
  if (condition.valid.truth() == false) return Sym::unknown();
  const auto arm = [&](bool truth) {
    return raw(expression.operands[truth ? 0 : 2]).only_if(condition.valid);
  };
  if (world.path.follows(condition.term)) return arm(true);
  if (world.path.follows(!condition.term)) return arm(false);
  const Sym yes = arm(true);
  const Sym no = arm(false);
  if (const auto merged = yes.is(Sym::Kind::absent) || no.is(Sym::Kind::absent)
                              ? std::nullopt
                              : either(world, condition.term, yes, no))
    return *merged;
  return world.path.branch(condition.term) ? yes : no;
}

Sym Evaluator::slice(const Expression& expression) {
  const Sym sequence = value(expression.operands[0]);
  if (sequence.is(Sym::Kind::text)) throw Unsupported{"it reads the letters of a string"};
  const std::span<const Sym> all = sequence.elements();
  const auto size = std::ssize(all);
  Expr valid = sequence.valid;
  std::array<std::optional<int64_t>, 3> bounds;
  for (size_t i = 0; i < bounds.size(); ++i) {
    const Expression& operand = expression.operands[i + 1];
    if (operand.kind == Form::literal && operand.literal.is_absent()) continue;
    const Sym limit = value(operand).single();
    if (!limit.is(Sym::Kind::integer) || !world.path.branch(limit.valid)) return Sym::unknown();
    bounds[i] = world.path.settle(larger_of(smaller_of(limit.term, size + 1), -size - 1), -size - 1,
                                  size + 1);
  }
  const int64_t step = bounds[2].value_or(1);
  if (step == 0) return Sym::unknown();
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto position = [&](std::optional<int64_t> limit, bool at_end) {
    return limit ? std::clamp(*limit < 0 ? *limit + size : *limit, lowest, size + lowest)
                 : lowest + (at_end ? size : 0);
  };
  std::vector<Sym> part;
  for (int64_t i = position(bounds[0], step < 0), stop = position(bounds[1], step > 0);
       step > 0 ? i < stop : i > stop; i += step)
    part.push_back(all[i]);
  return Sym::list(std::move(part), valid);
}

void Evaluator::bind(const Expression& target, const Sym& item) {
  (functions_ ? names[std::string(target.word)] : locals_[target.slot]) = item;
}

Expr Evaluator::comprehend(const Expression& whole, size_t clause, Sink take) {
  if (clause == whole.operands.size()) return take(value(whole.operands[0])), true;
  const Expression& current = whole.operands[clause];
  const Sym given = value(current.operands[0]);
  if (given.valid.truth() == false) return false;
  if (current.kind == Form::filter) {
    const Sym condition = as_truth(world, given);
    return world.path.branch(condition.term)
               ? condition.valid && comprehend(whole, clause + 1, take)
               : condition.valid;
  }
  if (given.is(Sym::Kind::text)) throw Unsupported{"it reads the letters of a string"};
  const auto targets = std::span(current.operands).subspan(1);
  const auto outer = names;
  Expr valid = given.valid;
  for (const Sym& item : given.elements()) {
    const std::span<const Sym> parts = targets.size() == 1 ? std::span(&item, 1) : item.elements();
    if (parts.size() != targets.size()) return names = outer, false;
    for (size_t i = 0; i < parts.size(); ++i) bind(targets[i], parts[i]);
    valid = valid && comprehend(whole, clause + 1, take);
  }
  names = outer;
  return valid;
}

/// `all(test for v in values(x))` needs no bound on the size of x.
std::optional<Sym> Evaluator::over_tensor(const Expression& call) {
  const Expression& loop = call.operands[0];
  if ((call.word != "all" && call.word != "any") || loop.kind != Form::comprehension ||
      loop.operands.size() != 2 || loop.operands[1].operands.size() != 2)
    return std::nullopt;
  const Expression& source = loop.operands[1].operands[0];
  if (source.kind != Form::call || source.word != "values") return std::nullopt;
  const Sym tensor = argument(source, 0);
  if (!tensor.array) return Sym::unknown();
  is_vague = true;
  const bool is_all = call.word == "all";
  const auto test = [inner = *this, &loop](const Sym& element) {
    Evaluator own = inner;
    own.bind(loop.operands[1].operands[1],
             own.functions_ ? element : read_by_guard(own.world, element));
    const Sym truth = as_truth(own.world, own.value(loop.operands[0]));
    return truth.valid && truth.term;
  };
  const Expr holds = holds_for_all(world, *tensor.array, [test, is_all](const Sym& each) {
    return is_all ? test(each) : !test(each);
  });
  return Sym::boolean(is_all ? holds : !holds, tensor.valid);
}

/// In a meaning, `sum(term for k in indices(sizes))` runs over every index of that shape.
std::optional<Sym> Evaluator::over_indices(const Expression& call) {
  const Expression& loop = call.operands[0];
  if (!functions_ || loop.kind != Form::comprehension ||
      loop.operands[1].operands[0].word != "indices")
    return std::nullopt;
  Fold fold{std::string(call.word)};
  const Sym sizes = value(loop.operands[1].operands[0].operands[0]);
  for (const Sym& size : sizes.elements()) fold.extents.push_back(as_integer(size));
  fold.term = [inner = *this, &loop](const Index& index) {
    Evaluator own = inner;
    own.bind(loop.operands[1].operands[1], Sym::integers(index));
    return own.value(loop.operands[0]);
  };
  return folded(world, std::move(fold));
}

Sym Evaluator::argument(const Expression& call, size_t index) {
  const Expression& operand = call.operands[index];
  const char parameter = call.builtin ? call.builtin->parameter(index) : '*';
  if (operand.kind == Form::variable)
    return variables_(operand.slot, parameter == 't' || parameter == 'v', is_vague);
  return raw(operand);
}

Sym Evaluator::call_defined(const Defined& function, const Expression& call) {
  Evaluator inner(world, *functions_);
  for (size_t i = 0; i < function.parameters.size(); ++i)
    inner.names[function.parameters[i]] = raw(call.operands.at(i));
  return inner.raw(function.body);
}

Sym Evaluator::call(const Expression& expression) {
  if (const auto special = over_tensor(expression)) return *special;
  if (const auto special = over_indices(expression)) return *special;
  if (functions_ && functions_->contains(expression.word))
    return call_defined(functions_->find(expression.word)->second, expression);
  if (expression.word == "len" && expression.operands[0].kind == Form::variable) {
    // Of a constant, that needs no bound on its length.
    const Sym whole = variables_(expression.operands[0].slot, true, is_vague);
    if (whole.array && whole.array->is_constant) return Sym::integer(size_of(world, *whole.array));
  }
  if (expression.word == "default") {
    const Sym first = argument(expression, 0);
    return first.is(Sym::Kind::absent) ? argument(expression, 1) : first;
  }
  if (expression.builtin && expression.builtin->reads_names)
    throw Unsupported{fmt::format("it calls {}", expression.word)};
  // Whether the arguments are vague is a question of its own for `known` and `const`.
  const bool was_vague = std::exchange(is_vague, false);
  std::vector<Sym> arguments;
  try {
    for (size_t i = 0; i < expression.operands.size(); ++i)
      arguments.push_back(argument(expression, i));
  } catch (const Unsupported&) {
    if (expression.word != "known") throw;
    return is_vague = true, Sym::boolean(world.path.fresh_truth());
  }
  Sym result = call_function(*this, expression.word, arguments);
  is_vague |= was_vague;
  return result;
}

}  // namespace rewrite::proof
