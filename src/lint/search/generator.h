#pragma once

#include <map>
#include <optional>
#include <vector>

#include "src/lint/search/draws.h"
#include "src/lint/search/precedent.h"

namespace rewrite {

/// Makes up small, well-typed graphs that have the form of a rule's pattern.
class Generator {
 public:
  Generator(const Rule& rule, const Declarations& declarations, int64_t newest_runnable_opset,
            Random& random);

  static constexpr int every_slot = -2;
  /// An operator for the `@op` of this variable.
  using Pinned = std::pair<int, const Operator*>;

  /// Empty if this draw came to nothing. With a precedent, most parts are as they are there.
  std::optional<Instance> generate(const Precedent* precedent, Pinned pinned = {-1, nullptr});
  /// A variation, which may no longer be valid.
  Instance mutate(Instance instance);

  /// For each attribute that a step may have, a few instances with a new value of it.
  std::vector<Instance> with_other_attributes(const Instance& instance);

  /// Those at which an operator of the rule changes, and the ones before.
  const std::vector<int64_t>& opsets() const { return opsets_; }
  /// What each `@op` may be, by variable.
  const std::map<int, std::vector<const Operator*>>& operators() const { return operators_; }

 private:
  class Attempt;

  void redraw(Instance& instance);
  /// Also starts the draws for it.
  Site site_of(const Instance& instance, const Instance::Step& step, Built& built);
  void redraw_attribute(Instance::Step& step, const Site& site, const AttributeSpec& spec);
  void vary(Instance::Slot& slot, const Sizes& used);

  const Rule& rule_;
  const Declarations& declarations_;
  Random& random_;
  Draws draws_;
  std::vector<int64_t> opsets_;
  std::map<int, std::vector<const Operator*>> operators_;
};

/// A type for an instance; float is the most likely.
ElementType draw_element_type(Random& random);

}  // namespace rewrite
