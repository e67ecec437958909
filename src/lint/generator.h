#pragma once

#include <map>
#include <optional>
#include <vector>

#include "src/lint/draws.h"

namespace rewrite {

/// Makes up small, well-typed graphs that have the form of a rule's pattern.
class Generator {
 public:
  Generator(const Rule& rule, const Declarations& declarations, Random& random);

  /// Empty if this draw came to nothing.
  std::optional<Instance> generate();
  /// A variation, which may no longer be valid.
  Instance mutate(Instance instance);

  /// Every variation by one small step, of the kinds that guards most often have to rule out.
  std::vector<Instance> neighbours(const Instance& seed) const;

 private:
  class Attempt;

  void redraw(Instance& instance);
  void vary_slot(Instance& instance);

  const Rule& rule_;
  const Declarations& declarations_;
  Random& random_;
  Draws draws_;
  /// Those at which an operator of the rule changes, and the ones before.
  std::vector<int64_t> opsets_;
  /// What each `@op` may be.
  std::map<int, std::vector<const Operator*>> operators_;
};

/// A type for an instance; float is the most likely.
ElementType draw_element_type(Random& random);

/// Variations that are smaller or plainer, for shrinking a counterexample.
std::vector<Instance> simplifications(const Instance& instance);

}  // namespace rewrite
