#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "interpreter/engine/replacement.h"

namespace rewrite {

/// How many bytes the model's file may still gain from new constants.
class GrowthBudget {
 public:
  static constexpr int64_t unlimited = std::numeric_limits<int64_t>::max() / 2;

  GrowthBudget() : GrowthBudget(unlimited) {}
  /// Unless it `keeps_savings`, what rewrites save is not there to be spent again.
  explicit GrowthBudget(int64_t bytes, bool keeps_savings = true);

  /// What the file gains by a replacement that stores `more` bytes besides the constants it has.
  static int64_t cost_of(const Replacement& replacement, int64_t more = 0);

  bool affords(int64_t cost) const;
  void spend(int64_t cost) { left_ = std::min(left_ - cost, most_); }

 private:
  int64_t left_;
  int64_t most_;
  /// Large constants leave this much to the many small ones, such as the targets of Reshapes.
  int64_t reserve_;
};

}  // namespace rewrite
