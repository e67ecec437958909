#include "src/search/mix.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace rewrite {

MixPath::MixPath(const std::vector<std::vector<Option>>& sites, double fixed_cost) {
  Option total{fixed_cost, 0};
  const auto gain = [](const Option& change) {
    return -change.harm / std::max(change.cost, 1e-12);
  };
  for (size_t site = 0; site < sites.size(); ++site) {
    const std::vector<Option>& options = sites[site];
    size_t at =
        std::ranges::min_element(
            options, {}, [](const Option& each) { return std::pair(each.cost, each.harm); }) -
        options.begin();
    cheapest_.push_back(at);
    total = {total.cost + options[at].cost, total.harm + options[at].harm};
    // Along the lower hull each step gains less than the one before, so sorting keeps their order.
    while (true) {
      std::optional<Step> best;
      for (size_t next = 0; next < options.size(); ++next) {
        const Option change{options[next].cost - options[at].cost,
                            options[next].harm - options[at].harm};
        if (change.harm < 0 && (!best || gain(change) > gain(best->change)))
          best = {site, next, change};
      }
      if (!best) break;
      at = steps_.emplace_back(*best).option;
    }
  }
  std::ranges::stable_sort(steps_, std::greater(),
                           [&](const Step& step) { return gain(step.change); });
  totals_.resize(steps_.size() + 1, total);
  for (size_t i = 0; i < steps_.size(); ++i)
    totals_[i + 1].cost = totals_[i].cost + steps_[i].change.cost;
  // Summed from the end, small harms are not lost beside large ones.
  const std::vector<size_t> mildest = mix(last());
  totals_.back().harm = 0;
  for (size_t site = 0; site < sites.size(); ++site)
    totals_.back().harm += sites[site][mildest[site]].harm;
  for (size_t i = steps_.size(); i-- > 0;)
    totals_[i].harm = totals_[i + 1].harm - steps_[i].change.harm;
}

std::vector<size_t> MixPath::mix(size_t position) const {
  std::vector<size_t> chosen = cheapest_;
  for (size_t i = 0; i < position; ++i) chosen[steps_[i].site] = steps_[i].option;
  return chosen;
}

size_t MixPath::first_within(double harm) const {
  return std::ranges::find_if(totals_.begin(), totals_.end() - 1,
                              [&](const Option& total) { return total.harm <= harm; }) -
         totals_.begin();
}

size_t MixPath::knee(double rate, double negligible, double allowance) const {
  const auto too_dear = std::ranges::find_if(
      totals_, [&](const Option& total) { return total.cost > totals_[0].cost * (1 + allowance); });
  return std::ranges::min_element(totals_.begin(), too_dear, {},
                                  [&](const Option& total) {
                                    return std::log(total.harm + negligible * negligible) / 2 +
                                           rate * std::log(total.cost);
                                  }) -
         totals_.begin();
}

}  // namespace rewrite
