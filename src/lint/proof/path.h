#pragma once

#include <absl/functional/function_ref.h>

#include "src/lint/proof/solver.h"
#include "src/measure/random.h"

namespace rewrite::proof {

/// No match is like this, or the rule does not fire, or it lies past the bound.
struct DeadEnd {};

/// Something that the proof needs may not hold.
struct Failure {
  std::string what;
  /// Without one, the solver gave up.
  std::optional<Solution> solution;
};

/// One of the cases into which a proof falls. The translation is run once for each, and is told at
/// every fork which way to go.
class CasePath {
 public:
  explicit CasePath(int64_t effort) : solver(effort) {}

  /// Goes on to the next case. Returns false after the last.
  bool advance();

  /// Starts a case that takes its ways at random, the later ones more often.
  void wander();
  /// The share of all cases that lie before this one, if every way held as many.
  double progress() const;

  /// Each number below `count`.
  size_t fork(size_t count);
  /// Both truths, as far as they can hold.
  bool branch(const Expr& condition);
  /// Each value in this range that the term can have. Others are left out of the proof.
  int64_t settle(const Expr& term, int64_t low, int64_t high);
  /// The term, or the one number that it can be.
  Expr resolved(const Expr& term);
  /// Whether it follows from what is known of integers. No means nothing.
  bool follows(const Expr& condition);

  void assume(const Expr& condition);
  /// Throws Failure unless it follows.
  void prove(const Expr& condition, const std::string& what);

  Expr fresh(Z3_sort sort);
  Expr fresh_integer() { return fresh(Z3(mk_int_sort)); }
  Expr fresh_truth() { return fresh(Z3(mk_bool_sort)); }

  Solver solver;
  /// What a counterexample should keep small, and what it should meet to be like a real graph.
  Exprs sizes;
  Exprs wishes;

 private:
  struct Fork {
    std::vector<int64_t> ways;
    size_t taken = 0;
    /// The solver's, where there are several ways.
    unsigned mark = 0;
  };

  /// Asks for the ways only when this fork is met for the first time.
  int64_t take(absl::FunctionRef<std::vector<int64_t>()> ways);

  void restart(unsigned mark);

  std::vector<Fork> forks_;
  std::optional<Random> random_;
  size_t depth_ = 0;
  int names_ = 0;
  HashMap<Z3_ast, int64_t> decided_;
};

}  // namespace rewrite::proof
