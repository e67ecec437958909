#pragma once

#include <span>
#include <vector>

namespace rewrite {

/// Puts items on one of two sides, where each group that is split costs something.
class MinCut {
 public:
  /// These two items are on the first and on the second side for good.
  static constexpr int first = 0;
  static constexpr int second = 1;

  int add_item();
  void add_group(std::span<const int> items, int cost);
  /// For each item, whether it is on the first side. Of the cheapest ways, that with the fewest
  /// there.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to;
    int room;
  };
  void connect(int from, int to, int room);
  bool push(int from, std::vector<bool>& seen);

  /// Each is next to its reverse.
  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_{2};
};

}  // namespace rewrite
