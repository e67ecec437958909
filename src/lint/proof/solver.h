#pragma once

#include <memory>

#include "interpreter/graph/hash_map.h"
#include "src/lint/proof/expr.h"

namespace rewrite::proof {

/// The solver has done all the work that one rule is allowed.
struct OutOfEffort {};

/// Values that satisfy some facts.
class Solution {
 public:
  explicit Solution(Z3_model model);
  Expr value_of(const Expr& term) const;
  int64_t number_of(const Expr& term) const { return value_of(term).number().value_or(0); }

 private:
  std::shared_ptr<std::remove_pointer_t<Z3_model>> model_;
};

/// Facts, and what follows from them. Most questions are about indices and sizes, and go to a quick
/// solver which sees no reals, and takes a product of unknowns for any function with a few laws.
class Solver {
 public:
  /// `effort` is in Z3's units of work, which are the same on every machine.
  explicit Solver(int64_t effort);

  /// A case shares its beginning with the one before, which the quick solver keeps. `mark` notes
  /// how far that has come, and ends a repetition.
  unsigned mark();
  /// Goes back to a mark. The facts up to there must be added again, and nothing asked meanwhile.
  void repeat_to(unsigned mark);
  void add(const Expr& fact);

  /// Of integers. A quotient and a remainder are those of a positive divisor.
  Expr product(const Expr& a, const Expr& b);
  Expr quotient(const Expr& a, const Expr& b);
  Expr remainder(const Expr& a, const Expr& b);

  /// False only if the facts rule it out.
  bool may_hold(const Expr& condition);
  /// Those from `low` to `high` that the facts do not rule out.
  std::vector<int64_t> values_of(const Expr& term, int64_t low, int64_t high);

  std::optional<int64_t> sole_value(const Expr& term);

  struct Answer {
    bool is_impossible = false;
    /// Without one, and unless it is impossible, the solver gave up.
    std::optional<Solution> solution;
  };
  /// With all means. A solution has small `sizes` and meets the `wishes` where it can.
  Answer solve(const Expr& condition, const Exprs& sizes, const Exprs& wishes);

  /// The term as a solution reads it.
  Expr with_true_products(const Expr& fact);

  /// Counts work that is not Z3's.
  void spend(int64_t effort);
  void allow(int64_t effort) { effort_left_ = effort; }
  int64_t effort_left() const { return effort_left_; }

 private:
  using Native = std::shared_ptr<std::remove_pointer_t<Z3_solver>>;
  enum Content : uint8_t { integers = 1, reals = 2, products = 4 };

  uint8_t content_of(Z3_ast term);
  Z3_lbool check(Z3_solver solver, const Exprs& assumptions = {});
  Answer solve_alone(const Exprs& facts, int64_t limit);
  bool is_refuted_by_multiples(const Expr& condition);
  Exprs laws_of_multiples(const Exprs& wanted, int most_combined);
  Exprs factors_near(const Expr& condition);
  Answer solve_by_cases(const Exprs& facts, const Exprs& sizes);
  Answer shrink(Exprs facts, const Exprs& sizes, const Exprs& wishes);
  Expr nonlinear(const char* name, const Expr& a, const Expr& b);

  Native quick_;
  unsigned marks_ = 0;
  bool is_repeating_ = false;
  Exprs facts_;
  /// What the quick solver knows of products.
  Exprs laws_;
  HashSet<Z3_ast> products_;
  HashMap<Z3_ast, uint8_t> contents_;
  int64_t effort_left_;
  int64_t work_so_far_ = 0;
};

}  // namespace rewrite::proof
