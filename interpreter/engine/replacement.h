#pragma once

#include <vector>

#include "interpreter/graph/expansion.h"
#include "interpreter/graph/model.h"

namespace rewrite {

/// New nodes, and the values that are to stand for old ones.
struct Replacement {
  struct Swap {
    Value* old;
    Value* fresh;
  };

  /// The nodes that go. The first gives the new ones their name and metadata.
  std::vector<Node*> roots;
  /// Not yet linked, and each after those that it reads.
  std::vector<Node*> nodes;
  /// One for each output of a root that is read.
  std::vector<Swap> swaps;
  /// It is a step toward what a target accepts, so its own nodes may still be refused.
  bool lowers = false;

  /// The patch's results stand for the root's outputs, in order.
  static Replacement of(Node& root, const Patch& patch);
};

/// Where a replacement goes in the order of nodes.
class Placement {
 public:
  explicit Placement(const Replacement& replacement, size_t most_steps = SIZE_MAX);

  /// The nodes that it has looked at, besides the roots.
  size_t steps() const { return steps_; }
  /// Whether the new nodes would read something that depends on what they replace, or it takes
  /// more than `most_steps` to rule that out.
  bool makes_cycle() const { return makes_cycle_; }
  /// Gives the new nodes their order, and moves the readers that came earlier behind them.
  void apply(const Replacement& replacement) const;

 private:
  uint32_t order_;
  std::vector<Node*> overtaken_;
  size_t steps_ = 0;
  bool makes_cycle_ = false;
};

}  // namespace rewrite
