#include "src/lint/proof/solver.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

namespace rewrite::proof {
namespace {

constexpr int64_t quick_limit = 300'000;
constexpr int64_t first_limit = 50'000;
constexpr int64_t thorough_limit = 1'000'000;
constexpr int64_t scalar_limit = 40'000'000;
/// Z3 counts too little for starting a solver.
constexpr int64_t cost_of_a_check = 300;
constexpr int64_t cost_of_a_solver = 8'000;
/// Only for a loop in which Z3 counts no work.
constexpr unsigned longest_milliseconds = 60'000;
constexpr size_t most_split_unknowns = 2;
constexpr int most_cases = 1200;
constexpr size_t most_multiples = 8;

std::shared_ptr<std::remove_pointer_t<Z3_solver>> limited(Z3_solver solver, int64_t limit,
                                                          bool is_timed) {
  Z3(solver_inc_ref, solver);
  Z3_params settings = Z3(mk_params);
  Z3(params_inc_ref, settings);
  Z3(params_set_uint, settings, Z3(mk_string_symbol, "rlimit"), static_cast<unsigned>(limit));
  Z3(params_set_bool, settings, Z3(mk_string_symbol, "ctrl_c"), false);
  if (is_timed)
    Z3(params_set_uint, settings, Z3(mk_string_symbol, "timeout"), longest_milliseconds);
  if (!is_timed) {
    // For many small linear problems, Z3's older arithmetic is several times as fast.
    Z3(params_set_uint, settings, Z3(mk_string_symbol, "arith.solver"), 2);
    Z3(params_set_uint, settings, Z3(mk_string_symbol, "relevancy"), 0);
  }
  Z3(solver_set_params, solver, settings);
  Z3(params_dec_ref, settings);
  return {solver, [](Z3_solver each) { Z3(solver_dec_ref, each); }};
}

int64_t work_of(Z3_solver solver) {
  Z3_stats statistics = Z3(solver_get_statistics, solver);
  Z3(stats_inc_ref, statistics);
  int64_t work = 0;
  for (unsigned i = 0; i < Z3(stats_size, statistics); ++i) {
    if (std::strcmp(Z3(stats_get_key, statistics, i), "rlimit count") == 0)
      work = Z3(stats_is_uint, statistics, i)
                 ? Z3(stats_get_uint_value, statistics, i)
                 : static_cast<int64_t>(Z3(stats_get_double_value, statistics, i));
  }
  Z3(stats_dec_ref, statistics);
  return work;
}

std::vector<Z3_ast> arguments_of(Z3_ast term) {
  std::vector<Z3_ast> all;
  if (Z3(get_ast_kind, term) != Z3_APP_AST) return all;
  Z3_app call = Z3(to_app, term);
  for (unsigned i = 0, count = Z3(get_app_num_args, call); i < count; ++i)
    all.push_back(Z3(get_app_arg, call, i));
  return all;
}

Z3_func_decl function_of(const Expr& call) { return Z3(get_app_decl, Z3(to_app, call.ast())); }

bool is_product(const Expr& call) {
  return Z3(get_symbol_string, Z3(get_decl_name, function_of(call)))[0] == '*';
}

/// Says that each unknown real in the term has the value that the solution gives it.
void pin_reals(Z3_ast term, const Solution& solution, HashSet<Z3_ast>& seen, Exprs& facts) {
  if (!seen.insert(term).second) return;
  const std::vector<Z3_ast> arguments = arguments_of(term);
  for (Z3_ast argument : arguments) pin_reals(argument, solution, seen, facts);
  if (arguments.empty()) facts.push_back(equal(term, solution.value_of(term)));
}

void collect_unknowns(Z3_ast term, HashSet<Z3_ast>& seen, Exprs& found) {
  if (!seen.insert(term).second) return;
  const std::vector<Z3_ast> arguments = arguments_of(term);
  for (Z3_ast argument : arguments) collect_unknowns(argument, seen, found);
  if (arguments.empty() && !Z3(is_numeral_ast, term) && Expr(term).is_integer())
    found.emplace_back(term);
}

}  // namespace

Solution::Solution(Z3_model model) : model_(model, [](Z3_model each) { Z3(model_dec_ref, each); }) {
  Z3(model_inc_ref, model);
}

Expr Solution::value_of(const Expr& term) const {
  Z3_ast value = nullptr;
  Z3(model_eval, model_.get(), term.ast(), true, &value);
  return value;
}

Solver::Solver(int64_t effort)
    : quick_(limited(Z3(mk_simple_solver), quick_limit, false)), effort_left_(effort) {
  // Without a scope, Z3 would choose its own settings by the first facts.
  mark();
}

unsigned Solver::mark() {
  is_repeating_ = false;
  Z3(solver_push, quick_.get());
  return marks_++;
}

void Solver::repeat_to(unsigned mark) {
  Z3(solver_pop, quick_.get(), marks_ - mark);
  marks_ = mark;
  is_repeating_ = true;
  facts_.clear();
  laws_.clear();
  products_.clear();
}

void Solver::spend(int64_t effort) {
  if ((effort_left_ -= effort) < 0) throw OutOfEffort{};
}

uint8_t Solver::content_of(Z3_ast term) {
  if (const auto known = contents_.find(term); known != contents_.end()) return known->second;
  const Z3_sort_kind kind = Z3(get_sort_kind, Z3(get_sort, term));
  uint8_t content = kind == Z3_INT_SORT ? integers : kind == Z3_BOOL_SORT ? 0 : reals;
  for (Z3_ast argument : arguments_of(term)) content |= content_of(argument);
  return contents_[term] = content;
}

void Solver::add(const Expr& fact) {
  if (fact.truth() == true) return;
  if (Z3(get_decl_kind, function_of(fact)) == Z3_OP_AND) {
    for (Z3_ast part : arguments_of(fact.ast())) add(part);
    return;
  }
  facts_.push_back(fact);
  if (!is_repeating_ && (content_of(fact.ast()) & reals) == 0)
    Z3(solver_assert, quick_.get(), fact.ast());
}

Expr Solver::nonlinear(const char* name, const Expr& a, const Expr& b) {
  const Expr term = Expr::applied(name, std::array{a, b}, a.sort());
  contents_[term.ast()] = content_of(a.ast()) | content_of(b.ast()) | products;
  if (!products_.insert(term.ast()).second || (content_of(term.ast()) & reals) != 0) return term;
  Expr law;
  if (name[0] == '*') {
    law = equal(equal(term, 0), equal(a, 0) || equal(b, 0)) &&
          implies(equal(a, 1), equal(term, b)) && implies(equal(b, 1), equal(term, a)) &&
          implies(a > 1 && b > 1, term >= a + b) &&
          equal(term, Expr::applied(name, std::array{b, a}, a.sort()));
  } else if (name[0] == '/') {
    law = implies(equal(b, 1), equal(term, a)) && implies(within(a, 0, b), equal(term, 0)) &&
          implies(b > 0 && a >= b, term > 0 && term <= a) && implies(b > 0 && a < 0, term < 0);
  } else {
    law = implies(b > 0, within(term, 0, b)) && implies(within(a, 0, b), equal(term, a));
  }
  laws_.push_back(law);
  if (!is_repeating_) Z3(solver_assert, quick_.get(), law.ast());
  return term;
}

Expr Solver::product(const Expr& a, const Expr& b) {
  if (Z3(is_numeral_ast, a.ast()) || Z3(is_numeral_ast, b.ast())) return a * b;
  return a.id() < b.id() ? nonlinear("*product", a, b) : nonlinear("*product", b, a);
}

Expr Solver::quotient(const Expr& a, const Expr& b) {
  if (b.number() == 1 || a.number() == 0) return a;
  if (!Z3(is_numeral_ast, b.ast())) return nonlinear("/quotient", a, b);
  const Expr term = Z3(mk_div, a.ast(), b.ast());
  return a.number() ? term.simplified() : term;
}

Expr Solver::remainder(const Expr& a, const Expr& b) {
  if (b.number() == 1 || a.number() == 0) return 0;
  if (!Z3(is_numeral_ast, b.ast())) return nonlinear("%remainder", a, b);
  const Expr term = Z3(mk_mod, a.ast(), b.ast());
  return a.number() ? term.simplified() : term;
}

Expr Solver::with_true_products(const Expr& fact) {
  if ((content_of(fact.ast()) & products) == 0) return fact;
  const std::array<Expr, 2> both{Z3(mk_bound, 0, Z3(mk_int_sort)),
                                 Z3(mk_bound, 1, Z3(mk_int_sort))};
  const auto named = [&](const char* name) {
    return function_of(Expr::applied(name, both, Z3(mk_int_sort)));
  };
  const std::array from{named("*product"), named("/quotient"), named("%remainder")};
  const std::array to{(both[0] * both[1]).ast(), Z3(mk_div, both[0].ast(), both[1].ast()),
                      Z3(mk_mod, both[0].ast(), both[1].ast())};
  return Z3(substitute_funs, fact.ast(), 3, from.data(), to.data());
}

Z3_lbool Solver::check(Z3_solver solver, const Exprs& assumptions) {
  std::vector<Z3_ast> asts;
  std::ranges::transform(assumptions, std::back_inserter(asts), &Expr::ast);
  const Z3_lbool result =
      Z3(solver_check_assumptions, solver, static_cast<unsigned>(asts.size()), asts.data());
  const int64_t before = std::exchange(work_so_far_, std::max(work_so_far_, work_of(solver)));
#ifdef PROOF_DEBUG
  if (getenv("Q") && work_so_far_ - before > atoi(getenv("Q")) && solver == quick_.get()) {
    static int n = 0;
    printf("  quick%d: %d %ldk %s\n", ++n, result, (work_so_far_ - before) / 1000,
           result == 0 ? Z3(solver_get_reason_unknown, solver) : "");
    fflush(stdout);
    if (n < 9) {
      FILE* f = fopen(("/tmp/pv/k" + std::to_string(n) + ".smt2").c_str(), "w");
      fprintf(f, "%s\n(assert %s)\n(check-sat)\n",
              std::string(Z3(solver_to_string, solver)).c_str(), assumptions[0].text().c_str());
      fclose(f);
    }
  }
#endif
  // Bits of floats are the cheapest of what Z3 counts.
  spend(cost_of_a_check +
        (work_so_far_ - before) / (solver == quick_.get() || !products_.empty() ? 1 : 4));
  return result;
}

bool Solver::may_hold(const Expr& condition) {
  if (condition.truth() == false) return false;
  if ((content_of(condition.ast()) & reals) != 0) return condition.simplified().truth() != false;
  return check(quick_.get(), {condition}) != Z3_L_FALSE;
}

std::vector<int64_t> Solver::values_of(const Expr& term, int64_t low, int64_t high) {
  std::vector<int64_t> found;
  for (Expr open = within(term, low, high + 1); (content_of(term.ast()) & reals) == 0;) {
    const Z3_lbool result = check(quick_.get(), {open});
    if (result == Z3_L_UNDEF) break;
    if (result == Z3_L_FALSE) return std::ranges::sort(found), found;
    found.push_back(Solution(Z3(solver_get_model, quick_.get())).number_of(term));
    open = open && !equal(term, found.back());
  }
  found.clear();
  for (int64_t value = low; value <= high; ++value) found.push_back(value);
  return found;
}

std::optional<int64_t> Solver::sole_value(const Expr& term) {
  if ((content_of(term.ast()) & reals) != 0 || check(quick_.get()) != Z3_L_TRUE)
    return std::nullopt;
  const Expr value = Solution(Z3(solver_get_model, quick_.get())).value_of(term);
  return may_hold(!equal(term, value)) ? std::nullopt : value.number();
}

Solver::Answer Solver::solve_alone(const Exprs& facts, int64_t limit) {
  spend(cost_of_a_solver);
  const bool has_reals =
      std::ranges::any_of(facts, [&](const Expr& fact) { return content_of(fact.ast()) & reals; });
  const Native solver = limited(has_reals ? Z3(mk_solver) : Z3(mk_simple_solver), limit, true);
  for (const Expr& fact : facts) Z3(solver_assert, solver.get(), fact.ast());
  const Z3_lbool result = check(solver.get());
  if (result != Z3_L_TRUE) return {result == Z3_L_FALSE};
  return {false, Solution(Z3(solver_get_model, solver.get()))};
}

/// Z3 seldom sees that a sum of multiples of n is one too, and so is 0 or at least n away from it.
Exprs Solver::laws_of_multiples(const Exprs& wanted, int most_combined) {
  struct Factor {
    Expr value;
    Exprs cofactors;
  };
  std::vector<Factor> factors;
  const auto note = [&](const Expr& factor, const Expr& cofactor) {
    auto same = std::ranges::find_if(
        factors, [&](const Factor& each) { return each.value.is_same(factor); });
    if (same == factors.end())
      same = std::ranges::find_if(
          factors, [&](const Factor& each) { return !may_hold(!equal(each.value, factor)); });
    Exprs& cofactors =
        (same == factors.end() ? factors.emplace_back(factor, Exprs{1}) : *same).cofactors;
    if (std::ranges::none_of(cofactors, [&](const Expr& each) { return each.is_same(cofactor); }))
      cofactors.push_back(cofactor);
  };
  Exprs terms(products_.begin(), products_.end());
  std::ranges::sort(terms, std::greater(), &Expr::id);
  Exprs laws;
  for (const Expr& term : terms) {
    const std::vector<Z3_ast> both = arguments_of(term.ast());
    if (is_product(term)) {
      note(both[0], both[1]);
      note(both[1], both[0]);
      for (const auto& [narrow, other] :
           {std::pair<Expr, Expr>(both[0], both[1]), {both[1], both[0]}}) {
        for (const int largest : {UINT8_MAX, UINT16_MAX})
          laws.push_back(implies(other >= 0 && narrow <= largest, term <= other * largest));
      }
      continue;
    }
    const Expr whole = quotient(both[0], both[1]);
    const Expr rest = remainder(both[0], both[1]);
    note(both[1], whole);
    laws.push_back(implies(Expr(both[1]) > 0, equal(both[0], product(both[1], whole) + rest)));
    for (const Expr& other : terms) {
      const std::vector<Z3_ast> pair = arguments_of(other.ast());
      if (!is_product(other) || std::ranges::count(pair, rest.ast()) == 0) continue;
      const Expr scale = pair[pair[0] == rest.ast() ? 1 : 0];
      note(both[1], product(whole, scale));
      laws.push_back(
          implies(Expr(both[1]) > 0,
                  equal(product(both[0], scale), product(both[1], product(whole, scale)) + other)));
    }
  }
  for (auto& [factor, cofactors] : factors) {
    if (std::ranges::all_of(wanted,
                            [&](const Expr& each) { return may_hold(!equal(each, factor)); }))
      continue;
    cofactors.resize(std::min(cofactors.size(), most_multiples));
    const std::function<void(size_t, int, const Expr&, const Expr&)> combine =
        [&](size_t from, int count, const Expr& sum, const Expr& multiple) {
          if (count > 0)
            laws.push_back(implies(
                factor > 0, choice(sum > 0, multiple >= factor,
                                   choice(sum < 0, multiple <= -factor, equal(multiple, 0)))));
          for (size_t i = from; count < most_combined && i < cofactors.size(); ++i) {
            combine(i + 1, count + 1, sum + cofactors[i], multiple + product(factor, cofactors[i]));
            if (count > 0)
              combine(i + 1, count + 1, sum - cofactors[i],
                      multiple - product(factor, cofactors[i]));
          }
        };
    combine(0, 0, 0, 0);
  }
  return laws;
}

/// Those in the condition or, where it only compares elements, in the facts about these.
Exprs Solver::factors_near(const Expr& condition) {
  HashSet<Z3_ast> near;
  Exprs unknowns;
  collect_unknowns(condition.ast(), near, unknowns);
  const HashSet<Z3_ast> own = near;
  for (const Expr& fact : (content_of(condition.ast()) & products) == 0 ? facts_ : Exprs()) {
    HashSet<Z3_ast> parts;
    Exprs found;
    collect_unknowns(fact.ast(), parts, found);
    if (std::ranges::any_of(found, [&](const Expr& each) { return own.contains(each.ast()); }))
      near.merge(parts);
  }
  Exprs factors;
  for (Z3_ast term : products_) {
    const std::vector<Z3_ast> both = arguments_of(term);
    if (near.contains(term))
      factors.insert(factors.end(), both.begin() + (is_product(term) ? 0 : 1), both.end());
  }
  std::ranges::sort(factors, {}, &Expr::id);
  factors.erase(std::ranges::unique(factors, &Expr::is_same).begin(), factors.end());
  return factors;
}

bool Solver::is_refuted_by_multiples(const Expr& condition) {
  if (products_.empty() || (content_of(condition.ast()) & reals) != 0) return false;
  return std::ranges::any_of(std::array{2, 4}, [&](int most_combined) {
    const auto outer = std::pair(products_, laws_);
    mark();
    Exprs facts = laws_of_multiples(factors_near(condition), most_combined);
    Z3(solver_pop, quick_.get(), 1);
    --marks_;
    for (const Exprs* more : {&facts_, &laws_})
      facts.insert(facts.end(), more->begin(), more->end());
    std::tie(products_, laws_) = outer;
    std::erase_if(facts, [&](const Expr& fact) { return (content_of(fact.ast()) & reals) != 0; });
    facts.push_back(condition);
    return solve_alone(facts, thorough_limit / 2).is_impossible;
  });
}

/// With few unknowns in the divisors and factors, each choice of them leaves a linear problem.
Solver::Answer Solver::solve_by_cases(const Exprs& facts, const Exprs& sizes) {
  std::vector<Expr> terms(products_.begin(), products_.end());
  std::ranges::sort(terms, {}, &Expr::id);
  HashSet<Z3_ast> seen;
  Exprs unknowns;
  for (const Expr& term : terms) {
    std::array<Exprs, 2> open;
    for (const size_t side : {0, 1}) {
      HashSet<Z3_ast> copy = seen;
      collect_unknowns(arguments_of(term.ast())[side], copy, open[side]);
    }
    // What the rule's constants are is known before its data are, so they have the lower ids.
    const bool takes_first = is_product(term) && !open[1].empty() &&
                             (open[0].empty() || std::ranges::max(open[0], {}, &Expr::id).id() <
                                                     std::ranges::max(open[1], {}, &Expr::id).id());
    collect_unknowns(arguments_of(term.ast())[takes_first ? 0 : 1], seen, unknowns);
  }
  const auto is_size = [&](const Expr& unknown) {
    return std::ranges::any_of(sizes, [&](const Expr& size) { return size.is_same(unknown); });
  };
  if (unknowns.empty() || unknowns.size() > most_split_unknowns ||
      std::ranges::any_of(unknowns, is_size))
    return {};
  std::vector<Z3_ast> from;
  std::ranges::transform(unknowns, std::back_inserter(from), &Expr::ast);
  Expr all;
  for (const Expr& fact : facts) all = all && fact;
  const Native cases = limited(Z3(mk_simple_solver), quick_limit, true);
  const Native each = limited(Z3(mk_simple_solver), quick_limit, true);
  for (const Exprs* some : {&facts_, &laws_}) {
    for (const Expr& fact : *some) Z3(solver_assert, cases.get(), fact.ast());
  }
  for (int round = 0; round < most_cases; ++round) {
    const Z3_lbool has_case = check(cases.get());
    if (has_case != Z3_L_TRUE) return {has_case == Z3_L_FALSE};
    const Solution values(Z3(solver_get_model, cases.get()));
    std::vector<Z3_ast> to;
    Expr is_this;
    for (const Expr& unknown : unknowns) {
      to.push_back(values.value_of(unknown).ast());
      is_this = is_this && equal(unknown, to.back());
    }
    const Expr linear =
        Z3(substitute, all.ast(), static_cast<unsigned>(to.size()), from.data(), to.data());
    Z3(solver_assert, cases.get(), (!is_this).ast());
    if (linear.simplified().truth() == false) continue;
    Z3(solver_push, each.get());
    Z3(solver_assert, each.get(), (linear && is_this).ast());
    const Z3_lbool result = check(each.get());
    if (result == Z3_L_TRUE) return {false, Solution(Z3(solver_get_model, each.get()))};
    if (result == Z3_L_UNDEF) break;
    Z3(solver_pop, each.get(), 1);
  }
  return {};
}

/// The first solution, from the most wanted to the least.
Solver::Answer Solver::shrink(Exprs facts, const Exprs& sizes, const Exprs& wishes) {
  Expr wished;
  for (const Expr& wish : wishes) wished = wished && with_true_products(wish);
  for (const auto& [low, high] : {std::pair(1, 4), {0, 8}, {0, 300}}) {
    Expr is_small = wished;
    for (const Expr& size : sizes) is_small = is_small && within(size, low, high + 1);
    facts.push_back(is_small);
    Answer answer = solve_alone(facts, thorough_limit / 2);
    if (answer.solution || !answer.is_impossible) return {false, std::move(answer.solution)};
    facts.pop_back();
  }
  return {};
}

Solver::Answer Solver::solve(const Expr& condition, const Exprs& sizes, const Exprs& wishes) {
  if (!may_hold(condition)) return {true};
  Exprs pinned;
  if (content_of(condition.ast()) == reals) {
    // Z3 has its strongest means for a problem of nothing but reals.
    Exprs scalar{condition};
    std::ranges::copy_if(facts_, std::back_inserter(scalar), [&](const Expr& fact) {
      return (content_of(fact.ast()) & integers) == 0;
    });
    const Answer of_reals = solve_alone(scalar, scalar_limit);
    if (of_reals.is_impossible) return {true};
    if (HashSet<Z3_ast> seen; of_reals.solution)
      pin_reals(condition.ast(), *of_reals.solution, seen, pinned);
  }
  Exprs facts;
  for (const Expr& fact : facts_) facts.push_back(with_true_products(fact));
  facts.push_back(with_true_products(condition));
  Answer answer = solve_alone(facts, products_.empty() ? thorough_limit : first_limit);
  if (!answer.is_impossible && !answer.solution && !pinned.empty()) {
    // What is left is to find shapes for those numbers. To fail at that proves nothing.
    pinned.insert(pinned.end(), facts.begin(), facts.end());
    if (Answer with_shapes = shrink(std::move(pinned), sizes, wishes); with_shapes.solution)
      return with_shapes;
  }
  if (!answer.is_impossible && !answer.solution && !products_.empty())
    answer = is_refuted_by_multiples(condition) ? Answer{true} : solve_alone(facts, thorough_limit);
  if (!answer.is_impossible && !answer.solution) answer = shrink(facts, sizes, wishes);
  if (!answer.is_impossible && !answer.solution) return solve_by_cases(facts, sizes);
  if (answer.is_impossible) return answer;
  const auto is_met = [&](const Expr& wish) {
    return answer.solution.value().value_of(with_true_products(wish)).truth() == true;
  };
  const auto is_small = [&](const Expr& size) { return is_met(within(size, 1, 5)); };
  if (std::ranges::all_of(wishes, is_met) && std::ranges::all_of(sizes, is_small)) return answer;
  const Answer smaller = shrink(std::move(facts), sizes, wishes);
  return smaller.solution ? smaller : answer;
}

}  // namespace rewrite::proof
