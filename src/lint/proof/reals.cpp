#include "src/lint/proof/reals.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numbers>

namespace rewrite::proof {
namespace {

/// Enough for any integer that a tensor holds, with its sign.
constexpr unsigned integer_bits = 66;
constexpr int largest_denominator = 64;

Expr ratio(const std::string& text) { return Z3(mk_numeral, text.c_str(), Z3(mk_real_sort)); }

bool is_ieee(const Expr& term) { return Z3(get_sort_kind, term.sort()) == Z3_FLOATING_POINT_SORT; }

bool is_rounding_of(double number, double exact) {
  return std::abs(number - exact) <= epsilon_of(ElementType::float32) * std::abs(exact);
}

/// A number that was written with a float's digits stands for the simple one that it rounds.
Expr meant_by(World& world, double number) {
  if (!std::isfinite(number)) throw Unsupported{"an infinity is no real number"};
  const bool is_exact = std::ldexp(number, 10) == std::floor(std::ldexp(number, 10));
  for (int below = 3; !is_exact && std::abs(number) < 100 && below <= largest_denominator;
       ++below) {
    if (const double above = std::round(number * below); is_rounding_of(number, above / below))
      return ratio(fmt::format("{:.0f}/{}", above, below));
  }
  constexpr double two_over_pi = 2 / std::numbers::pi;
  if (is_rounding_of(number, two_over_pi)) number = two_over_pi;
  for (const double square : {2.0, 0.5, two_over_pi}) {
    if (is_rounding_of(number, std::sqrt(square)))
      return apply_function(world, "sqrt", std::array{real_of(meant_by(world, square), {})}).term;
  }
  return ratio(is_exact ? fmt::format("{:.10f}", number)
                        : fmt::format("{}", static_cast<float>(number)));
}

Sym by_libm(const std::string& name, std::span<const Sym> arguments) {
  static const std::map<std::string, double (*)(double)> functions{
      {"acos", std::acos}, {"acosh", std::acosh}, {"asin", std::asin}, {"asinh", std::asinh},
      {"atan", std::atan}, {"atanh", std::atanh}, {"cos", std::cos},   {"cosh", std::cosh},
      {"erf", std::erf},   {"exp", std::exp},     {"log", std::log},   {"sin", std::sin},
      {"sinh", std::sinh}, {"tan", std::tan},     {"tanh", std::tanh}};
  const auto number = [&](size_t i) { return double_of(arguments[i].term.simplified()); };
  if (name == "pow") return Sym::real(std::pow(number(0), number(1)));
  if (name == "fmod") return Sym::real(std::fmod(number(0), number(1)));
  if (!functions.contains(name)) throw Unsupported{name + " cannot be worked out"};
  return Sym::real(functions.at(name)(number(0)));
}

/// A name for the result, which is that of every other call with equal arguments.
Expr call_of(World& world, const std::string& name, const Exprs& arguments, bool& is_new) {
  const auto are_alike = [&](const Exprs& others, auto test) {
    return std::ranges::equal(arguments, others, test);
  };
  for (const auto& [other, others, result] : world.calls) {
    if (other == name && are_alike(others, [](auto& a, auto& b) { return a.is_same(b); }))
      return is_new = false, result;
  }
  const Expr result = world.path.fresh(arguments[0].sort());
  for (const auto& [other, others, earlier] : world.calls) {
    if (other != name || !are_alike(others, [](auto& a, auto& b) { return a.sort() == b.sort(); }))
      continue;
    Expr same;
    for (size_t i = 0; i < others.size(); ++i) same = same && equal(arguments[i], others[i]);
    world.path.assume(implies(same, equal(result, earlier)));
  }
  world.calls.emplace_back(name, arguments, result);
  return is_new = true, result;
}

/// The identities that tie a new call to the earlier ones.
Expr laws_of(World& world, const std::string& name, const Expr& x, const Expr& y) {
  const Expr zero = ratio("0");
  const Expr one = ratio("1");
  Expr laws;
  if (name == "sqrt") laws = implies(x >= zero, y >= zero && equal(y * y, x));
  if (name == "exp") laws = y > zero && equal(x > zero, y > one) && equal(x < zero, y < one);
  if (name == "log") laws = implies(x > zero, equal(x > one, y > zero) && equal(x < one, y < zero));
  if (name == "tanh" || name == "erf") laws = -one < y && y < one && equal(x > zero, y > zero);
  for (const auto& [other, arguments, result] : world.calls) {
    const Expr& u = arguments[0];
    if (result.is_same(y)) continue;
    if (other == name && (name == "tanh" || name == "erf" || name == "sin"))
      laws = laws && implies(equal(u, -x), equal(result, -y));
    if (name == "log" && other == "exp")
      laws = laws && implies(x > zero, equal(equal(x, result), equal(y, u)));
    if (name == "exp" && other == "log")
      laws = laws && implies(u > zero, equal(equal(x, result), equal(y, u)));
    if (name != "exp" || other != "exp") continue;
    laws = laws && implies(equal(u, -x), equal(result * y, one)) && equal(u < x, result < y);
    for (const auto& [third, ws, product] : world.calls) {
      if (third != "exp") continue;
      laws = laws && implies(equal(u + ws[0], x), equal(result * product, y)) &&
             implies(equal(u + x, ws[0]), equal(result * y, product));
    }
  }
  return laws;
}

Expr rounded(const std::string& name, const Expr& x) {
  if (is_ieee(x))
    return Z3(mk_fpa_round_to_integral,
              name == "floor"  ? Z3(mk_fpa_rtn)
              : name == "ceil" ? Z3(mk_fpa_rtp)
                               : Z3(mk_fpa_rne),
              x.ast());
  const auto floor = [](const Expr& each) -> Expr {
    return Z3(mk_int2real, Z3(mk_real2int, each.ast()));
  };
  if (name != "round") return name == "floor" ? floor(x) : -floor(-x);
  const Expr up = floor(x + ratio("1/2"));
  const Expr is_odd = !Expr(Z3(mk_is_int, (up * ratio("1/2")).ast()));
  return choice(equal(up, x + ratio("1/2")) && is_odd, up - ratio("1"), up);
}

}  // namespace

ElementType common_format(std::span<const Sym> numbers) {
  for (const Sym& number : numbers) {
    if (number.is(Sym::Kind::real) && !number.literal) return number.format;
  }
  return ElementType::float64;
}

Z3_sort real_sort(const World& world, ElementType format) {
  if (world.arithmetic != Arithmetic::ieee) return Z3(mk_real_sort);
  if (format == ElementType::bfloat16) return Z3(mk_fpa_sort, 8, 8);
  if (format == ElementType::float16) return Z3(mk_fpa_sort_16);
  return format == ElementType::float32 ? Z3(mk_fpa_sort_32) : Z3(mk_fpa_sort_64);
}

Expr real_term(World& world, const Sym& given, ElementType format) {
  const Sym number = closed(world, given);
  if (!number.is_number() || number.is(Sym::Kind::code)) throw Unsupported{"this is no number"};
  const bool is_whole = !number.is(Sym::Kind::real);
  if (world.arithmetic != Arithmetic::ieee) {
    if (is_whole) return Expr(Z3(mk_int2real, as_integer(number).ast())).simplified();
    return number.literal ? meant_by(world, *number.literal) : number.term;
  }
  Z3_sort sort = real_sort(world, format);
  Z3_ast nearest = Z3(mk_fpa_rne);
  if (number.is(Sym::Kind::boolean))
    return choice(number.term, Z3(mk_fpa_numeral_int, 1, sort), Z3(mk_fpa_zero, sort, false));
  if (is_whole) {
    const Expr term =
        Z3(mk_fpa_to_fp_signed, nearest, Z3(mk_int2bv, integer_bits, number.term.ast()), sort);
    return Z3(is_numeral_ast, number.term.ast()) ? term.simplified() : term;
  }
  const Expr wide =
      number.literal ? Z3(mk_fpa_numeral_double, *number.literal, Z3(mk_fpa_sort_64)) : number.term;
  if (wide.sort() == sort) return wide;
  const Expr term = Z3(mk_fpa_to_fp_float, nearest, wide.ast(), sort);
  return number.literal ? term.simplified() : term;
}

Sym real_of(Expr term, ElementType format, Expr valid) {
  return {.kind = Sym::Kind::real, .term = term, .valid = valid, .format = format};
}

Expr is_nan(const Expr& term) {
  return is_ieee(term) ? Expr(Z3(mk_fpa_is_nan, term.ast())) : Expr(false);
}

Expr is_infinite(const Expr& term) {
  return is_ieee(term) ? Expr(Z3(mk_fpa_is_infinite, term.ast())) : Expr(false);
}

Sym truncated(World& world, const Sym& number) {
  if (!number.is(Sym::Kind::real)) return Sym::integer(as_integer(number), number.valid);
  const Sym plain = closed(world, number);
  const Expr x = real_term(world, plain, plain.format);
  if (!is_ieee(x))
    return Sym::integer(
        choice(x < ratio("0"), -Expr(Z3(mk_real2int, (-x).ast())), Z3(mk_real2int, x.ast())),
        plain.valid);
  const Expr limit = real_term(world, Sym::real(0x1p64), plain.format);
  return Sym::integer(Z3(mk_bv2int, Z3(mk_fpa_to_sbv, Z3(mk_fpa_rtz), x.ast(), integer_bits), true),
                      plain.valid && Z3(mk_fpa_lt, Z3(mk_fpa_abs, x.ast()), limit.ast()));
}

double double_of(const Expr& numeral) {
  if (!is_ieee(numeral)) {
    return Z3(is_numeral_ast, numeral.ast()) || Z3(is_algebraic_number, numeral.ast())
               ? std::strtod(Z3(get_numeral_decimal_string, numeral.ast(), 60), nullptr)
               : NAN;
  }
  if (is_nan(numeral).simplified().truth() != false) return NAN;
  const Expr wide = Z3(mk_fpa_to_fp_float, Z3(mk_fpa_rne), numeral.ast(), Z3(mk_fpa_sort_64));
  uint64_t bits = 0;
  Z3(get_numeral_uint64, Expr(Z3(mk_fpa_to_ieee_bv, wide.ast())).simplified().ast(), &bits);
  return std::bit_cast<double>(bits);
}

Sym apply_function(World& world, const std::string& name, std::span<const Sym> arguments) {
  const bool is_test = name.starts_with("is_");
  const bool rounds = name == "floor" || name == "ceil" || name == "round";
  Expr valid;
  Exprs terms;
  std::vector<Sym> reals;
  const ElementType format = common_format(arguments);
  if (const auto code = std::ranges::find(arguments, Sym::Kind::code, &Sym::kind);
      code != arguments.end()) {
    for (const Sym& each : arguments)
      terms.push_back(stored_as(world, each, *code->type).term), valid = valid && each.valid;
    terms.emplace_back(code->type->token());
    world.has_hidden_arithmetic = true;
    const Expr result = Expr::applied(name, terms, is_test ? Z3(mk_bool_sort) : Z3(mk_int_sort));
    return is_test
               ? Sym::boolean(result, valid)
               : Sym{.kind = Sym::Kind::code, .term = result, .valid = valid, .type = code->type};
  }
  if (!arguments[0].is(Sym::Kind::real) && (is_test || rounds))
    return rounds ? arguments[0] : Sym::boolean(false, arguments[0].valid);
  for (const Sym& each : arguments) {
    const Sym plain = closed(world, each);
    terms.push_back(real_term(world, plain, format));
    reals.push_back(real_of(terms.back(), format));
    valid = valid && plain.valid;
  }
  const Expr x = terms[0];
  if (is_test) return Sym::boolean(name == "is_nan" ? is_nan(x) : is_infinite(x), valid);
  if (rounds) return real_of(rounded(name, x), format, valid);
  if (is_ieee(x) && name == "sqrt")
    return real_of(Z3(mk_fpa_sqrt, Z3(mk_fpa_rne), x.ast()), format, valid);
  if (world.is_concrete)
    return real_of(real_term(world, by_libm(name, reals), format), format, valid);
  if (!is_ieee(x)) terms[0] = x.simplified();
  bool is_new = false;
  const Expr result = call_of(world, name, terms, is_new);
  if (is_ieee(x)) return real_of(result, format, valid);
  if (is_new) world.path.assume(laws_of(world, name, terms[0], result));
  if (name == "sqrt" || name == "log")
    valid = valid && (name == "log" ? x > ratio("0") : x >= ratio("0")).simplified();
  return real_of(result, format, valid);
}

}  // namespace rewrite::proof
