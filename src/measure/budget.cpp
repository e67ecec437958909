// Errors from different sites are nearly independent, so their squares add up. Groups of sites are
// measured alone, and those that do the most harm are split, until the harm has been located.
#include "src/measure/budget.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rewrite {
namespace {

constexpr int most_splits = 24;
constexpr int most_second_looks = 4;

struct Group {
  std::vector<size_t> sites;
  /// The square of its error.
  double harm = 0;
  double worth = 0;
};

class Search {
 public:
  Search(std::span<const NarrowingSite> sites, double budget, ErrorMeter measure)
      : sites_(sites), budget_(budget), measure_(measure) {}

  std::vector<bool> run() {
    locate_harm();
    std::ranges::stable_sort(groups_, {},
                             [](const Group& group) { return group.harm / group.worth; });
    // The longest run of the mildest groups that fits, by bisection from where the sum says it
    // ends.
    size_t fits = 0;
    size_t fails = groups_.size();
    size_t guess = 0;
    for (double sum = 0; guess < fails && (sum += groups_[guess].harm) <= budget_ * budget_;)
      ++guess;
    for (int round = 0; fails - fits > 1; ++round) {
      guess = std::clamp(round < 2 ? guess : (fits + fails) / 2, fits + 1, fails - 1);
      const bool is_within = measure_(marks_of(std::span(groups_).first(guess))) <= budget_;
      (is_within ? fits : fails) = guess;
    }
    std::vector<Group> chosen(groups_.begin(), groups_.begin() + static_cast<ptrdiff_t>(fits));
    add_what_still_fits(chosen, std::span(groups_).subspan(std::min(fits + 1, groups_.size())));
    return marks_of(chosen);
  }

 private:
  std::vector<bool> marks_of(std::span<const Group> groups) const {
    std::vector<bool> marks(sites_.size());
    for (const Group& group : groups) {
      for (const size_t site : group.sites) marks[site] = true;
    }
    return marks;
  }

  Group group_of(std::span<const size_t> members) const {
    Group group{{members.begin(), members.end()}};
    for (const size_t site : members) group.worth += static_cast<double>(sites_[site].worth);
    return group;
  }

  void weigh(Group& group) const { group.harm = std::pow(measure_(marks_of({&group, 1})), 2); }

  /// Near the middle, and between two kinds if it has several.
  size_t cut_of(const std::vector<size_t>& members) const {
    const size_t middle = members.size() / 2;
    for (size_t distance = 0; distance <= middle; ++distance) {
      for (const size_t at : {middle - distance, middle + distance}) {
        if (at > 0 && at < members.size() &&
            sites_[members[at - 1]].kind != sites_[members[at]].kind)
          return at;
      }
    }
    return middle;
  }

  void locate_harm() {
    std::vector<size_t> all(sites_.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::stable_sort(all, {},
                             [&](size_t site) { return std::string_view(sites_[site].kind); });
    groups_.push_back(group_of(all));
    groups_[0].harm = INFINITY;
    for (int split = 0; split < most_splits; ++split) {
      const auto open_harm = [](const Group& group) {
        return group.sites.size() > 1 ? group.harm : 0;
      };
      const auto worst = std::ranges::max_element(groups_, {}, open_harm);
      if (open_harm(*worst) <= budget_ * budget_ / 8) return;
      const size_t cut = cut_of(worst->sites);
      Group first = group_of(std::span(worst->sites).first(cut));
      Group second = group_of(std::span(worst->sites).subspan(cut));
      weigh(first);
      // A small difference of two large errors says nothing.
      second.harm = worst->harm - first.harm;
      if (!std::isfinite(second.harm) || second.harm < worst->harm / 4) weigh(second);
      *worst = std::move(first);
      groups_.push_back(std::move(second));
    }
  }

  void add_what_still_fits(std::vector<Group>& chosen, std::span<const Group> others) const {
    double sum = 0;
    for (const Group& group : chosen) sum += group.harm;
    int looks = 0;
    for (const Group& group : others) {
      if (sum + group.harm > budget_ * budget_ || ++looks > most_second_looks) continue;
      chosen.push_back(group);
      if (measure_(marks_of(chosen)) <= budget_) {
        sum += group.harm;
      } else {
        chosen.pop_back();
      }
    }
  }

  std::span<const NarrowingSite> sites_;
  double budget_;
  ErrorMeter measure_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<bool> fit_budget(std::span<const NarrowingSite> sites, double budget,
                             ErrorMeter measure) {
  return sites.empty() ? std::vector<bool>() : Search(sites, budget, measure).run();
}

}  // namespace rewrite
