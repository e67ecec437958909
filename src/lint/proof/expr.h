#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "src/lint/proof/z3_library.h"

// Terms of the solver. What is constant is worked out here, so that most choices never reach it.
namespace rewrite::proof {

/// The rule uses something that the prover cannot translate.
struct Unsupported {
  std::string reason;
};

/// Every term belongs to the context that lives on its thread.
class Context {
 public:
  Context();
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
};

class Expr {
 public:
  Expr(bool truth = true) : Expr(truth ? Z3(mk_true) : Z3(mk_false)) {}
  template <std::integral T>
  Expr(T number) : Expr(Z3(mk_int64, static_cast<int64_t>(number), Z3(mk_int_sort))) {}
  /// Throws Unsupported for the null of a call that has failed.
  Expr(Z3_ast ast);

  static Expr power_of_two(int exponent);
  static Expr named(const std::string& name, Z3_sort sort);
  /// A function of which only this is known: equal arguments give equal results.
  static Expr applied(const std::string& name, std::span<const Expr> arguments, Z3_sort sort);

  Z3_ast ast() const { return ast_; }
  Z3_sort sort() const { return Z3(get_sort, ast_); }
  bool is_integer() const { return Z3(get_sort_kind, sort()) == Z3_INT_SORT; }
  bool is_same(const Expr& other) const { return ast_ == other.ast_; }
  unsigned id() const { return Z3(get_ast_id, ast_); }
  std::optional<bool> truth() const;
  std::optional<int64_t> number() const;
  Expr simplified() const { return Z3(simplify, ast_); }
  std::string text() const { return Z3(ast_to_string, ast_); }

 private:
  Z3_ast ast_;
};

using Exprs = std::vector<Expr>;

Expr operator!(const Expr& a);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
inline Expr implies(const Expr& a, const Expr& b) { return !a || b; }
Expr choice(const Expr& condition, const Expr& yes, const Expr& no);

// For integers and for reals.
Expr equal(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator<=(const Expr& a, const Expr& b) { return !(b < a); }
inline Expr operator>=(const Expr& a, const Expr& b) { return !(a < b); }
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);

inline Expr larger_of(const Expr& a, const Expr& b) { return choice(a < b, b, a); }
inline Expr smaller_of(const Expr& a, const Expr& b) { return choice(b < a, b, a); }
/// `low <= a < end`
inline Expr within(const Expr& a, const Expr& low, const Expr& end) { return low <= a && a < end; }

}  // namespace rewrite::proof
