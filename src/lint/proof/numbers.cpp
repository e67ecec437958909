#include "src/lint/proof/numbers.h"

#include <cmath>

#include "interpreter/language/builtins.h"
#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

using enum Sym::Kind;

constexpr int64_t largest_power = 64;

bool is_ieee(const World& world) { return world.arithmetic == Arithmetic::ieee; }

std::optional<double> plain_number(const Sym& a) {
  if (a.is(real)) return a.sum ? std::nullopt : a.literal;
  if (!a.is(integer) && !a.is(boolean)) return std::nullopt;
  const auto whole = as_integer(a).number();
  return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

std::pair<Expr, Expr> limits_of(ElementType type) {
  const Expr end = Expr::power_of_two(bit_width(type) - int{is_signed(type)});
  return {is_signed(type) ? (-end).simplified() : Expr(0), end};
}

Expr wrapped(const Expr& value, ElementType type) {
  const auto [low, end] = limits_of(type);
  const Expr period = Expr::power_of_two(bit_width(type));
  const Expr result =
      choice(within(value, low, end), value, low + Z3(mk_mod, (value - low).ast(), period.ast()));
  return value.number() ? result.simplified() : result;
}

Sym with_codes(World& world, std::string_view symbol, const Sym& a, const Sym& b) {
  TypeVariable& type = *(a.is(code) ? a : b).type;
  std::array both{stored_as(world, a, type), stored_as(world, b, type)};
  for (Sym& each : both) each.kind = code, each.type = &type;
  const Expr first = both[0].term;
  if (symbol == "+" || symbol == "*" || symbol == "is_equal") {
    both[0].term = smaller_of(first, both[1].term);
    both[1].term = larger_of(first, both[1].term);
  }
  return apply_function(
      world, "is_" == symbol.substr(0, 3) ? std::string(symbol) : "code" + std::string(symbol),
      both);
}

Sym integer_power(World& world, const Expr& base, const Expr& exponent, const Expr& valid) {
  if (!world.path.branch(within(exponent, 0, largest_power + 1))) return Sym::unknown();
  Expr result = 1;
  for (int64_t i = world.path.settle(exponent, 0, largest_power); i > 0; --i)
    result = world.path.solver.product(result, base);
  return Sym::integer(base.number() ? result.simplified() : result, valid);
}

Sym with_integers(World& world, std::string_view symbol, const Expr& a, const Expr& b,
                  const Expr& valid) {
  Solver& solver = world.path.solver;
  if (symbol == "+") return Sym::integer(a + b, valid);
  if (symbol == "-") return Sym::integer(a - b, valid);
  if (symbol == "*") return Sym::integer(solver.product(a, b), valid);
  if (symbol == "**") return integer_power(world, a, b, valid);
  if (b.number() == 0) return Sym::unknown();
  const auto by_positive = [&](const Expr& above, const Expr& below) {
    return symbol == "//" ? solver.quotient(above, below) : solver.remainder(above, below);
  };
  if (!world.path.branch(b < 0)) return Sym::integer(by_positive(a, b), valid && b > 0);
  const Expr mirrored = by_positive(-a, -b);
  return Sym::integer(symbol == "//" ? mirrored : -mirrored, valid);
}

Sym real_power(World& world, const Sym& a, const Sym& b, Place place) {
  const double exponent = plain_number(b).value_or(NAN);
  if (is_ieee(world) || !(std::abs(exponent) <= 8) || 2 * exponent != std::floor(2 * exponent))
    return apply_function(world, "pow", std::array{a, b});
  Sym result = exponent == std::floor(exponent) ? Sym::real(1)
                                                : apply_function(world, "sqrt", std::array{a});
  for (int i = 1; i <= std::abs(exponent); ++i) result = compute(world, "*", result, a, place);
  return exponent < 0 ? compute(world, "/", Sym::real(1), result, place) : result.only_if(a.valid);
}

/// A factor goes into a sum, and two sums over one range become one.
std::optional<Sym> linearly(World& world, std::string_view symbol, const Sym& a, const Sym& b) {
  const auto rest = [](Sym each) { return each.sum = nullptr, each; };
  const bool adds = symbol == "+" || symbol == "-";
  if (adds && a.sum && b.sum) {
    const auto is_same = [&](const Expr& x, const Expr& y) {
      return world.path.follows(equal(x, y));
    };
    if (!std::ranges::equal(a.sum->extents, b.sum->extents, is_same)) return std::nullopt;
  } else if (!adds && !(symbol == "*" && !(a.sum && b.sum)) && !(symbol == "/" && !b.sum)) {
    return std::nullopt;
  }
  Sym result = compute(world, symbol, rest(a), rest(b), Place::element);
  const auto term_of = [adds](const Sym& side, const Index& index) {
    return side.sum ? side.sum->term(index) : adds ? Sym::real(0) : side;
  };
  result.sum = std::make_shared<const Fold>(
      Fold{"sum", (a.sum ? a : b).sum->extents,
           [&world, word = std::string(symbol), a, b, term_of](const Index& index) {
             return compute(world, word, term_of(a, index), term_of(b, index), Place::element);
           }});
  return result;
}

Sym with_reals(World& world, std::string_view symbol, const Sym& a, const Sym& b, Place place) {
  if (symbol == "**") return real_power(world, a, b, place);
  if (symbol == "//" || symbol == "%") {
    const Sym whole = apply_function(world, "floor", std::array{compute(world, "/", a, b, place)});
    return symbol == "//" ? whole
                          : compute(world, "-", a, compute(world, "*", whole, b, place), place);
  }
  const ElementType format = common_format(std::array{a, b});
  const Expr x = real_term(world, a, format);
  const Expr y = real_term(world, b, format);
  Expr valid = a.valid && b.valid;
  if (symbol == "/" && (place == Place::guard || !is_ieee(world)))
    valid = valid && !is_equal(world, b, Sym::integer(0)).term;
  if (!is_ieee(world)) {
    const Expr term = symbol == "+"   ? x + y
                      : symbol == "-" ? x - y
                      : symbol == "*" ? x * y
                                      : Z3(mk_div, x.ast(), y.ast());
    return real_of(term, format, valid);
  }
  const auto make = symbol == "+"   ? Z3_FUNCTION(mk_fpa_add)
                    : symbol == "-" ? Z3_FUNCTION(mk_fpa_sub)
                    : symbol == "*" ? Z3_FUNCTION(mk_fpa_mul)
                                    : Z3_FUNCTION(mk_fpa_div);
  const bool swaps = (symbol == "+" || symbol == "*") && y.id() < x.id();
  return real_of(make(z3_context(), Z3(mk_fpa_rne), (swaps ? y : x).ast(), (swaps ? x : y).ast()),
                 format, valid);
}

bool is_infinite_literal(const Sym& a) { return a.literal && std::isinf(*a.literal); }

}  // namespace

Expr as_integer(const Sym& a) {
  if (!a.is(integer) && !a.is(boolean)) throw Unsupported{"this is no integer"};
  return a.is(boolean) ? choice(a.term, 1, 0) : a.term;
}

Sym compute(World& world, std::string_view symbol, const Sym& a, const Sym& b, Place place) {
  if (!a.is_number() || !b.is_number()) throw Unsupported{"this is no number"};
  if (a.is(code) || b.is(code)) return with_codes(world, symbol, a, b);
  const Expr valid = a.valid && b.valid;
  if (!a.is(real) && !b.is(real) && symbol != "/")
    return with_integers(world, symbol, as_integer(a), as_integer(b), valid);
  if (const auto x = plain_number(a), y = plain_number(b); x && y) {
    const auto result = arithmetic(symbol, Datum::real(*x), Datum::real(*y)).number();
    return result ? Sym::real(*result).only_if(valid) : Sym::unknown();
  }
  if (const auto linear = a.sum || b.sum ? linearly(world, symbol, a, b) : std::nullopt)
    return *linear;
  return with_reals(world, symbol, closed(world, a), closed(world, b), place);
}

Sym negated(World& world, const Sym& a) {
  if (!a.is(real) || a.literal || !is_ieee(world))
    return compute(world, "*", a, Sym::integer(-1), Place::element);
  return real_of(Z3(mk_fpa_neg, a.term.ast()), a.format, a.valid);
}

Sym absolute_of(World& world, const Sym& a) {
  if (a.is(code)) return apply_function(world, "abs", std::array{a});
  if (a.is(real) && !a.literal && is_ieee(world))
    return real_of(Z3(mk_fpa_abs, a.term.ast()), a.format, a.valid);
  const Expr is_negative = is_below(world, a, Sym::integer(0), false, Place::element).term;
  if (a.is(integer) && world.path.follows(!is_negative)) return a;
  return either(world, is_negative, negated(world, a), a).value();
}

Sym is_equal(World& world, const Sym& first, const Sym& second) {
  if (first.is(code) || second.is(code)) return with_codes(world, "is_equal", first, second);
  const Sym a = closed(world, first);
  const Sym b = closed(world, second);
  const Expr valid = a.valid && b.valid;
  if (a.is(boolean) && b.is(boolean)) return Sym::boolean(equal(a.term, b.term), valid);
  if (!a.is(real) && !b.is(real)) return Sym::boolean(equal(as_integer(a), as_integer(b)), valid);
  if (const auto x = plain_number(a), y = plain_number(b); x && y)
    return Sym::boolean(*x == *y, valid);
  if (!is_ieee(world) && (is_infinite_literal(a) || is_infinite_literal(b)))
    return Sym::boolean(false, valid);
  const ElementType format = common_format(std::array{a, b});
  const Expr x = real_term(world, a, format);
  const Expr y = real_term(world, b, format);
  return Sym::boolean(is_ieee(world) ? Expr(Z3(mk_fpa_eq, x.ast(), y.ast())) : equal(x, y), valid);
}

Sym is_below(World& world, const Sym& first, const Sym& second, bool or_equal, Place place) {
  if (first.is(code) || second.is(code))
    return with_codes(world, or_equal ? "is_at_most" : "is_below", first, second);
  const Sym a = closed(world, first);
  const Sym b = closed(world, second);
  const Expr valid = a.valid && b.valid;
  if (!a.is(real) && !b.is(real))
    return Sym::boolean(or_equal ? as_integer(a) <= as_integer(b) : as_integer(a) < as_integer(b),
                        valid);
  if (const auto x = plain_number(a), y = plain_number(b); x && y)
    return Sym::boolean(or_equal ? *x <= *y : *x < *y,
                        valid && (place == Place::element || !std::isunordered(*x, *y)));
  if (!is_ieee(world) && (is_infinite_literal(a) || is_infinite_literal(b)))
    return Sym::boolean(is_infinite_literal(a) ? a.literal < 0 : b.literal > 0, valid);
  const ElementType format = common_format(std::array{a, b});
  const Expr x = real_term(world, a, format);
  const Expr y = real_term(world, b, format);
  if (!is_ieee(world)) return Sym::boolean(or_equal ? x <= y : x < y, valid);
  return Sym::boolean(or_equal ? Z3(mk_fpa_leq, x.ast(), y.ast()) : Z3(mk_fpa_lt, x.ast(), y.ast()),
                      place == Place::guard ? valid && !is_nan(x) && !is_nan(y) : valid);
}

Sym as_truth(World& world, const Sym& given) {
  const Sym a = given.single();
  if (a.is(boolean)) return a;
  if (!a.is_number()) return Sym::boolean(false, false);
  const Sym is_zero = is_equal(world, a, Sym::integer(0));
  return Sym::boolean(!is_zero.term, is_zero.valid);
}

std::optional<Sym> either(World& world, const Expr& condition, const Sym& first,
                          const Sym& second) {
  if (const auto truth = condition.truth()) return *truth ? first : second;
  if (first.valid.truth() == false) return second.only_if(!condition);
  if (second.valid.truth() == false) return first.only_if(condition);
  const Sym yes = closed(world, first);
  const Sym no = closed(world, second);
  const Expr valid = choice(condition, yes.valid, no.valid);
  if (yes.is(list) && no.is(list) && yes.items->size() == no.items->size()) {
    std::vector<Sym> items;
    for (size_t i = 0; i < yes.items->size(); ++i) {
      const std::optional<Sym> item = either(world, condition, (*yes.items)[i], (*no.items)[i]);
      if (!item) return std::nullopt;
      items.push_back(*item);
    }
    return Sym::list(std::move(items), valid);
  }
  if (!yes.is_number() || !no.is_number()) return std::nullopt;
  if (yes.is(code) || no.is(code)) {
    TypeVariable& type = *(yes.is(code) ? yes : no).type;
    return Sym{.kind = code,
               .term = choice(condition, stored_as(world, yes, type).term,
                              stored_as(world, no, type).term),
               .valid = valid,
               .type = &type};
  }
  if (yes.is(boolean) && no.is(boolean))
    return Sym::boolean(choice(condition, yes.term, no.term), valid);
  if (!yes.is(real) && !no.is(real))
    return Sym::integer(choice(condition, as_integer(yes), as_integer(no)), valid);
  if (!is_ieee(world) && (is_infinite_literal(yes) || is_infinite_literal(no))) return std::nullopt;
  const ElementType format = common_format(std::array{yes, no});
  return real_of(choice(condition, real_term(world, yes, format), real_term(world, no, format)),
                 format, valid);
}

namespace {

/// Forks as far as the arithmetic tells types apart.
Sym::Kind kind_of(World& world, TypeVariable& type) {
  static const TypeSet whole = types_where(is_integer);
  static const TypeSet fractional = types_where(is_real);
  if (world.arithmetic != Arithmetic::opaque) {
    const TypeSet plain = whole | fractional | only(ElementType::boolean);
    world.has_bounded_types |= !plain.includes(type.types());
    type.narrow(plain);
    if (world.is_among(type, fractional)) return real;
    return world.is_among(type, whole) ? integer : boolean;
  }
  if (type.types() == only(ElementType::boolean)) return boolean;
  return whole.includes(type.types()) ? integer : code;
}

ElementType format_of(World& world, TypeVariable& type) {
  return is_ieee(world) ? world.settle(type) : ElementType::float64;
}

/// Among the integers of a variable, those that all of them, or any of them, hold.
Expr is_in_range(const Expr& value, TypeVariable& type, bool of_all) {
  Expr result = of_all;
  for (const ElementType each : type.types().members()) {
    const auto [low, end] = limits_of(each);
    result = of_all ? result && within(value, low, end) : result || within(value, low, end);
  }
  return value.number() ? result.simplified() : result;
}

/// The elements that were read while the type was open lie in its range too.
ElementType settle_integers(World& world, TypeVariable& type) {
  const ElementType settled = world.settle(type);
  for (const Sym& element : world.open_integers) {
    if (&element.type->root() == &type.root())
      world.path.assume(is_in_range(element.term, type, true));
  }
  return settled;
}

}  // namespace

Sym any_element(World& world, TypeVariable& type) {
  const Sym::Kind kind = kind_of(world, type);
  if (kind == boolean) return Sym::boolean(world.path.fresh_truth());
  if (kind == real) {
    const ElementType format = format_of(world, type);
    return real_of(world.path.fresh(real_sort(world, format)), format);
  }
  const Expr term = world.path.fresh_integer();
  if (kind == integer && world.arithmetic != Arithmetic::opaque &&
      type.types().members().size() > 2)
    world.settle(type);
  if (kind == integer) world.path.assume(is_in_range(term, type, false));
  if (kind == integer && type.token() < 0 && type.types().includes(only(ElementType::int32)))
    world.path.wishes.push_back(is_in_range(term, type, true));
  const Sym element{.kind = kind, .term = term, .type = &type};
  if (kind == integer && type.token() < 0) world.open_integers.push_back(element);
  return element;
}

Sym stored_as(World& world, const Sym& number, TypeVariable& type) {
  if (number.valid.truth() == false && !number.is(integer))
    return stored_as(world, Sym::unknown(), type);
  const Sym::Kind kind = kind_of(world, type);
  if (number.is(code)) {
    if (kind == boolean) return Sym::boolean(!equal(number.term, 0), number.valid);
    return {.kind = kind, .term = number.term, .valid = number.valid, .type = &type};
  }
  if (kind == boolean) return as_truth(world, number);
  if (kind == code) {
    const Expr exact = real_term(world, number, {}).simplified();
    const Expr term =
        plain_number(number) == 0 ? Expr(0)
        : plain_number(number)
            ? Expr::applied("literal " + exact.text(), std::array{Expr(type.token())},
                            Z3(mk_int_sort))
            : Expr::applied("number", std::array{exact, Expr(type.token())}, Z3(mk_int_sort));
    return {.kind = code, .term = term, .valid = number.valid, .type = &type};
  }
  if (kind == real) {
    if (!is_ieee(world))
      return number.is(real)        ? number
             : plain_number(number) ? Sym::real(*plain_number(number)).only_if(number.valid)
                                    : real_of(real_term(world, number, {}), {}, number.valid);
    const ElementType format = format_of(world, type);
    return real_of(real_term(world, number, format), format, number.valid);
  }
  Sym whole = truncated(world, number);
  if (number.is(real)) whole.term = number.literal ? whole.term.simplified() : whole.term;
  if (world.path.follows(is_in_range(whole.term, type, true))) return whole;
  if (number.type && number.type->token() == type.token()) return whole;
  // ONNX leaves open what becomes of a real that the type cannot hold.
  if (number.is(real))
    return world.settle(type), whole.only_if(is_in_range(whole.term, type, true));
  return Sym::integer(wrapped(whole.term, settle_integers(world, type)), whole.valid);
}

Sym read_by_guard(World& world, const Sym& element) {
  if (element.is(code)) {
    world.has_skipped = true;
    throw Unsupported{"it reads the numbers of a tensor"};
  }
  if (!element.is(real) || element.literal || !is_ieee(world)) return element;
  return real_of(real_term(world, element, ElementType::float64), ElementType::float64,
                 element.valid);
}

Expr is_held_by(World& world, const Sym& number, TypeVariable& type) {
  const Sym::Kind kind = kind_of(world, type);
  if (kind == code || (kind == real && !is_ieee(world))) return world.path.fresh_truth();
  if (kind == integer && !number.is(real)) {
    if (type.types().members().size() > 2) world.settle(type);
    return is_in_range(as_integer(number), type, false);
  }
  const Sym stored = stored_as(world, number, type);
  const Sym same = is_equal(world, read_by_guard(world, stored), number);
  return (same.valid && same.term) || (stored.is(real) ? is_nan(stored.term) : Expr(false));
}

Expr refines(World& world, const Sym& first, const Sym& second) {
  const Sym a = closed(world, first);
  const Sym b = closed(world, second);
  Expr same;
  if (a.is(real) || b.is(real)) {
    const ElementType format = common_format(std::array{a, b});
    const bool are_literals = a.literal && b.literal && a.literal == b.literal;
    const Expr x = are_literals ? Expr() : real_term(world, a, format);
    const Expr y = are_literals ? Expr() : real_term(world, b, format);
    same = equal(x, y);
    if (is_ieee(world) && !x.is_same(y)) same = same || Z3(mk_fpa_eq, x.ast(), y.ast());
  } else if (a.is(boolean) || b.is(boolean)) {
    same = equal(a.is(boolean) ? a.term : !equal(a.term, 0),
                 b.is(boolean) ? b.term : !equal(b.term, 0));
  } else {
    same = equal(a.term, b.term);
  }
  return a.valid.is_same(b.valid) ? implies(a.valid, same) : implies(a.valid, b.valid && same);
}

}  // namespace rewrite::proof
