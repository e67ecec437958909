#include "src/lint/proof/expr.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace rewrite::proof {
namespace {

thread_local Z3_context current_context = nullptr;

template <class Make>
Expr of_both(Make make, const Expr& a, const Expr& b) {
  return make(z3_context(), 2, std::array{a.ast(), b.ast()}.data());
}

}  // namespace

Z3_context z3_context() { return current_context; }

Context::Context() {
  Z3_config config = Z3_FUNCTION(mk_config)();
  current_context = Z3_FUNCTION(mk_context)(config);
  Z3_FUNCTION(del_config)(config);
  Z3(set_error_handler, nullptr);
}

Context::~Context() {
  Z3(del_context);
  current_context = nullptr;
}

Expr::Expr(Z3_ast ast) : ast_(ast) {
  if (!ast) throw Unsupported{fmt::format("Z3 says \"{}\"", Z3(get_error_msg, Z3(get_error_code)))};
}

Expr Expr::power_of_two(int exponent) {
  return Z3(mk_numeral, fmt::format("{:.0f}", std::ldexp(1.0, exponent)).c_str(), Z3(mk_int_sort));
}

Expr Expr::named(const std::string& name, Z3_sort sort) {
  return Z3(mk_const, Z3(mk_string_symbol, name.c_str()), sort);
}

Expr Expr::applied(const std::string& name, std::span<const Expr> arguments, Z3_sort sort) {
  std::vector<Z3_sort> sorts;
  std::vector<Z3_ast> asts;
  for (const Expr& argument : arguments) {
    sorts.push_back(argument.sort());
    asts.push_back(argument.ast());
  }
  const auto count = static_cast<unsigned>(asts.size());
  return Z3(mk_app, Z3(mk_func_decl, Z3(mk_string_symbol, name.c_str()), count, sorts.data(), sort),
            count, asts.data());
}

std::optional<bool> Expr::truth() const {
  const Z3_lbool value = Z3(get_bool_value, ast_);
  return value == Z3_L_UNDEF ? std::nullopt : std::optional(value == Z3_L_TRUE);
}

std::optional<int64_t> Expr::number() const {
  int64_t value = 0;
  return Z3(is_numeral_ast, ast_) && is_integer() && Z3(get_numeral_int64, ast_, &value)
             ? std::optional(value)
             : std::nullopt;
}

Expr operator!(const Expr& a) {
  const std::optional<bool> truth = a.truth();
  return truth ? Expr(!*truth) : Expr(Z3(mk_not, a.ast()));
}

Expr operator&&(const Expr& a, const Expr& b) {
  if (const auto truth = a.truth()) return *truth ? b : a;
  if (const auto truth = b.truth()) return *truth ? a : b;
  return a.is_same(b) ? a : of_both(Z3_FUNCTION(mk_and), a, b);
}

Expr operator||(const Expr& a, const Expr& b) {
  if (const auto truth = a.truth()) return *truth ? a : b;
  if (const auto truth = b.truth()) return *truth ? b : a;
  return a.is_same(b) ? a : of_both(Z3_FUNCTION(mk_or), a, b);
}

Expr choice(const Expr& condition, const Expr& yes, const Expr& no) {
  if (const auto truth = condition.truth()) return *truth ? yes : no;
  return yes.is_same(no) ? yes : Z3(mk_ite, condition.ast(), yes.ast(), no.ast());
}

Expr equal(const Expr& a, const Expr& b) {
  if (a.is_same(b)) return true;
  if ((a.number() && b.number()) || (a.truth() && b.truth())) return false;
  return a.id() < b.id() ? Z3(mk_eq, a.ast(), b.ast()) : Z3(mk_eq, b.ast(), a.ast());
}

Expr operator<(const Expr& a, const Expr& b) {
  if (a.is_same(b)) return false;
  if (const auto x = a.number(), y = b.number(); x && y) return *x < *y;
  return Z3(mk_lt, a.ast(), b.ast());
}

Expr operator+(const Expr& a, const Expr& b) {
  const auto x = a.number();
  const auto y = b.number();
  if (int64_t sum = 0; x && y && !__builtin_add_overflow(*x, *y, &sum)) return sum;
  if (x == 0 || y == 0) return x == 0 ? b : a;
  return a.id() < b.id() ? of_both(Z3_FUNCTION(mk_add), a, b) : of_both(Z3_FUNCTION(mk_add), b, a);
}

Expr operator-(const Expr& a, const Expr& b) {
  const auto x = a.number();
  const auto y = b.number();
  if (int64_t rest = 0; x && y && !__builtin_sub_overflow(*x, *y, &rest)) return rest;
  return y == 0 ? a : of_both(Z3_FUNCTION(mk_sub), a, b);
}

Expr operator-(const Expr& a) { return a.number() ? Expr(0) - a : Z3(mk_unary_minus, a.ast()); }

Expr operator*(const Expr& a, const Expr& b) {
  const auto x = a.number();
  const auto y = b.number();
  if (int64_t all = 0; x && y && !__builtin_mul_overflow(*x, *y, &all)) return all;
  if (x == 0 || y == 1) return a;
  if (y == 0 || x == 1) return b;
  return a.id() < b.id() ? of_both(Z3_FUNCTION(mk_mul), a, b) : of_both(Z3_FUNCTION(mk_mul), b, a);
}

}  // namespace rewrite::proof
