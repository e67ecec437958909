#pragma once

#include <cstddef>
#include <vector>

namespace rewrite {

/// The mixes of options, one for each site, that no other beats in both cost and harm: from the
/// cheapest to the least harmful, each one change from the one before. Costs and harms add up.
class MixPath {
 public:
  struct Option {
    double cost = 0;
    double harm = 0;
  };

  /// `fixed_cost` is that of the rest of the model.
  MixPath(const std::vector<std::vector<Option>>& sites, double fixed_cost);

  size_t last() const { return steps_.size(); }
  /// For each site, the position of its option.
  std::vector<size_t> mix(size_t position) const;
  const Option& total(size_t position) const { return totals_[position]; }

  /// The first whose harm is at most this.
  size_t first_within(double harm) const;
  /// Up to where less error is worth its cost: where a hundredth more of the one still saves
  /// `rate` hundredths of the other. An error below `negligible` counts as that. It costs at most
  /// `allowance` more than the cheapest mix, as a share of that.
  size_t knee(double rate, double negligible, double allowance) const;

 private:
  struct Step {
    size_t site;
    size_t option;
    Option change;
  };

  std::vector<size_t> cheapest_;
  std::vector<Step> steps_;
  std::vector<Option> totals_;
};

}  // namespace rewrite
