#include "src/lint/proof/path.h"

#include <numeric>
#include <ranges>

namespace rewrite::proof {
namespace {

constexpr int64_t cost_of_a_path = 1000;
constexpr int64_t cost_of_a_fork = 40;

}  // namespace

bool CasePath::advance() {
  forks_.resize(depth_);
  while (!forks_.empty() && ++forks_.back().taken >= forks_.back().ways.size()) forks_.pop_back();
  if (!forks_.empty()) restart(forks_.back().mark);
  return !forks_.empty();
}

void CasePath::wander() {
  if (!random_) random_.emplace(1);
  forks_.clear();
  restart(0);
  solver.mark();
}

void CasePath::restart(unsigned mark) {
  depth_ = 0;
  names_ = 0;
  decided_.clear();
  sizes.clear();
  wishes.clear();
  solver.repeat_to(mark);
  solver.spend(cost_of_a_path);
}

double CasePath::progress() const {
  double done = 0;
  for (const Fork& fork : forks_ | std::views::reverse)
    done = (static_cast<double>(fork.taken) + done) /
           static_cast<double>(std::max<size_t>(fork.ways.size(), 1));
  return done;
}

int64_t CasePath::take(absl::FunctionRef<std::vector<int64_t>()> ways) {
  solver.spend(cost_of_a_fork);
  if (depth_ == forks_.size()) forks_.push_back({ways()});
  Fork& fork = forks_[depth_++];
  if (depth_ == forks_.size() && fork.ways.size() > 1) {
    fork.mark = solver.mark();
    if (random_)
      fork.taken = std::max(random_->below(fork.ways.size()), random_->below(fork.ways.size()));
  }
  if (fork.ways.empty()) throw DeadEnd{};
  return fork.ways[fork.taken];
}

size_t CasePath::fork(size_t count) {
  return take([&] {
    std::vector<int64_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  });
}

bool CasePath::branch(const Expr& condition) {
  if (const auto truth = condition.truth()) return *truth;
  if (const auto known = decided_.find(condition.ast()); known != decided_.end())
    return known->second != 0;
  const int64_t way = take([&] {
    std::vector<int64_t> ways;
    if (solver.may_hold(condition)) ways.push_back(1);
    if (solver.may_hold(!condition)) ways.push_back(0);
    return ways;
  });
  solver.add(way != 0 ? condition : !condition);
  return (decided_[condition.ast()] = way) != 0;
}

int64_t CasePath::settle(const Expr& term, int64_t low, int64_t high) {
  if (const auto number = term.number()) return *number;
  if (const auto known = decided_.find(term.ast()); known != decided_.end()) return known->second;
  const int64_t value = take([&] { return solver.values_of(term, low, high); });
  solver.add(equal(term, value));
  return decided_[term.ast()] = value;
}

Expr CasePath::resolved(const Expr& term) {
  if (term.number()) return term;
  const int64_t value =
      take([&] { return std::vector{solver.sole_value(term).value_or(INT64_MIN)}; });
  return value == INT64_MIN ? term : value;
}

bool CasePath::follows(const Expr& condition) {
  if (const auto truth = condition.truth()) return *truth;
  if (const auto known = decided_.find(condition.ast()); known != decided_.end())
    return known->second != 0;
  const bool holds = take([&] { return std::vector<int64_t>{!solver.may_hold(!condition)}; }) != 0;
  if (holds) decided_[condition.ast()] = 1;
  return holds;
}

void CasePath::assume(const Expr& condition) {
  if (condition.truth() == false) throw DeadEnd{};
  solver.add(condition);
}

void CasePath::prove(const Expr& condition, const std::string& what) {
  if (condition.truth() == true) return;
  take([&] {
    Solver::Answer answer = solver.solve(!condition, sizes, wishes);
    if (!answer.is_impossible) throw Failure{what, std::move(answer.solution)};
    return std::vector<int64_t>{1};
  });
  assume(condition);
}

Expr CasePath::fresh(Z3_sort sort) { return Z3(mk_const, Z3(mk_int_symbol, names_++), sort); }

}  // namespace rewrite::proof
