#include "interpreter/analysis/min_cut.h"

#include <limits>

namespace rewrite {

int MinCut::add_item() {
  leaving_.emplace_back();
  return static_cast<int>(leaving_.size()) - 1;
}

void MinCut::connect(int from, int to, int room) {
  leaving_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, room});
  leaving_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

void MinCut::add_group(std::span<const int> items, int cost) {
  constexpr int endless = std::numeric_limits<int>::max() / 2;
  const int entry = add_item();
  const int exit = add_item();
  connect(entry, exit, cost);
  for (const int item : items) {
    connect(item, entry, endless);
    connect(exit, item, endless);
  }
}

bool MinCut::push(int from, std::vector<bool>& seen) {
  if (from == second) return true;
  seen[from] = true;
  for (const int edge : leaving_[from]) {
    if (edges_[edge].room == 0 || seen[edges_[edge].to] || !push(edges_[edge].to, seen)) continue;
    --edges_[edge].room;
    ++edges_[edge ^ 1].room;
    return true;
  }
  return false;
}

std::vector<bool> MinCut::solve() {
  // Once no more flow gets through, what the first item still reaches is its side.
  std::vector<bool> seen;
  do {
    seen.assign(leaving_.size(), false);
  } while (push(first, seen));
  return seen;
}

}  // namespace rewrite
