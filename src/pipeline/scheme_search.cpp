#include "src/pipeline/scheme_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace rewrite {
namespace {

/// The nodes without weights take about this share of what those with them take in float.
constexpr double time_of_the_rest = 0.15;
/// A model that is a hundredth smaller is worth as much as one that is this many hundredths faster.
constexpr double worth_of_size = 0.4;
/// Unless a budget is given, a hundredth more cost is spent where it saves this many of the error.
constexpr double rate_worth_paying = 3;
constexpr double negligible_error = 0.01;
/// What the trials that locate the harm may load and compute together, in bytes and multiply-adds.
constexpr double allowance_for_trials = 2e12;
constexpr double work_of_loading_a_byte = 100;
constexpr size_t fewest_trials = 24;
constexpr size_t most_trials = 96;
/// A few samples can hold most of the harm, so a trial runs as many as this much work allows.
constexpr double allowance_for_samples = 3.2e10;
constexpr int most_budget_trials = 8;
/// A scheme that does less than this share of another's harm at the same sites gets no trial.
constexpr double share_not_worth_a_trial = 0.03;
constexpr double least_harm = 1e-12;

/// For each scheme of a group of sites but the wide one, the sum of its local harms.
std::vector<double> local_harms(const std::vector<std::vector<Scheme>>& schemes,
                                const std::vector<size_t>& group) {
  std::vector<double> sums(schemes[group[0]].size() - 1);
  for (const size_t site : group) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += schemes[site][i].local_harm + least_harm;
  }
  return sums;
}

bool is_worth_a_trial(double harm, const std::vector<double>& all) {
  return harm >= share_not_worth_a_trial * std::ranges::max(all);
}

size_t samples_in_a_trial(int64_t bytes, double time) {
  const double work = work_of_loading_a_byte * static_cast<double>(bytes) + time + 1;
  return static_cast<size_t>(std::clamp(allowance_for_samples / work, 2.0, 8.0));
}

/// Exporters give the nodes that play one part in each layer names that differ only in numbers.
std::string name_without_numbers(const Node& node) {
  std::string name(node.name);
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

}  // namespace

SchemeSearch::SchemeSearch(const Task& task, const Rewriting& base, Rewriting& survey,
                           std::span<const RuleSite> sites, const Gauge* gauge)
    : task_(task), base_(base), sites_(sites), gauge_(gauge) {
  if (sites.empty()) return;
  schemes_ = weigh_schemes(sites, survey.catalog(), survey.folder(), survey.runner().runtime(),
                           gauge ? gauge->yardstick()->samples().data() : nullptr,
                           gauge ? gauge->timer : SchemeTimer(),
                           [&](std::string_view status) { task.announce(status); });
  for (const std::vector<Scheme>& schemes : schemes_) {
    harms_.emplace_back(schemes.size());
    wide_time_ += schemes.back().time;
    chosen_.push_back(
        std::ranges::min_element(schemes.begin(), schemes.end() - 1, {}, &Scheme::time) -
        schemes.begin());
  }
  if (!gauge) return;
  for (const std::vector<size_t>& group : groups()) measure_harm(group);
  const MixPath mixes = path();
  double allowance = INFINITY;
  for (const Target* target : task.selection.targets()) {
    if (target->allowance > 0) allowance = std::min(allowance, target->allowance);
  }
  const size_t from =
      task.options.max_error ? 0 : mixes.knee(rate_worth_paying, negligible_error, allowance);
  const size_t position = first_within_budget(mixes, from);
  chosen_ = position > mixes.last() ? all_wide() : mixes.mix(position);
}

SchemeSearch::Mix SchemeSearch::all_wide() const {
  Mix mix;
  for (const std::vector<Scheme>& schemes : schemes_) mix.push_back(schemes.size() - 1);
  return mix;
}

Permit SchemeSearch::permit_of(const Mix& mix) const {
  Plan plan;
  for (size_t i = 0; i < mix.size(); ++i) plan[sites_[i].key()] = schemes_[i][mix[i]].rule;
  return permit_for(std::move(plan), sites_);
}

Loss SchemeSearch::try_mix(const Mix& mix, std::string_view purpose, size_t most_samples) {
  task_.announce(fmt::format("{}: trial {}", purpose, ++trials_));
  Rewriting trial(&base_);
  trial.permit = permit_of(mix);
  trial.run(Stage::narrow);
  return gauge_->loss_of(trial, most_samples);
}

/// Sites of one kind are measured together, in as many runs of layers as the allowance covers.
std::vector<std::vector<size_t>> SchemeSearch::groups() const {
  const double work_of_a_trial =
      work_of_loading_a_byte * static_cast<double>(task_.source.size()) + 2 * wide_time_;
  const size_t allowed =
      std::clamp(static_cast<size_t>(allowance_for_trials / (work_of_a_trial + 1e9)), fewest_trials,
                 most_trials);
  std::vector<std::vector<size_t>> all;
  const auto trials_for = [&](const std::vector<size_t>& group) {
    const std::vector<double> harms = local_harms(schemes_, group);
    return static_cast<size_t>(
        std::ranges::count_if(harms, [&](double harm) { return is_worth_a_trial(harm, harms); }));
  };
  size_t needed = 0;
  for (const int detail : {2, 1, 0}) {
    std::map<std::string, std::vector<size_t>> by_kind;
    for (size_t i = 0; i < sites_.size(); ++i) {
      std::string kind = detail > 0 ? sites_[i].kind() : "";
      if (detail > 1) kind += name_without_numbers(*sites_[i].node);
      for (const Scheme& scheme : schemes_[i]) kind += scheme.rule ? scheme.rule->id + " " : "";
      by_kind[kind].push_back(i);
    }
    all.clear();
    needed = 0;
    for (auto& entry : by_kind) needed += trials_for(all.emplace_back(std::move(entry.second)));
    if (needed <= allowed) break;
  }
  while (true) {
    const auto largest = std::ranges::max_element(all, {}, [&](const std::vector<size_t>& group) {
      return trials_for(group) > 0 ? group.size() : 0;
    });
    if (largest->size() < 2 || trials_for(*largest) == 0 ||
        (needed += trials_for(*largest)) > allowed)
      return all;
    std::vector<size_t> later(largest->begin() + std::ssize(*largest) / 2, largest->end());
    largest->resize(largest->size() / 2);
    all.push_back(std::move(later));
  }
}

/// What a scheme does at all the sites of a group is shared out by what it does at each alone.
void SchemeSearch::measure_harm(const std::vector<size_t>& group) {
  constexpr double greatest_harm = 1e3;
  const std::vector<double> local = local_harms(schemes_, group);
  const size_t samples = samples_in_a_trial(task_.source.size(), wide_time_);
  // How much of its local harm reaches the outputs. A scheme without a trial gets the largest.
  std::vector<double> reaches(local.size());
  for (size_t scheme = 0; scheme < local.size(); ++scheme) {
    if (!is_worth_a_trial(local[scheme], local)) continue;
    Mix mix = all_wide();
    for (const size_t site : group) mix[site] = scheme;
    const double harm = try_mix(mix, "locating the harm", samples).harm();
    reaches[scheme] = (harm < greatest_harm ? harm + least_harm : greatest_harm) / local[scheme];
  }
  for (size_t scheme = 0; scheme < local.size(); ++scheme) {
    const double reach = reaches[scheme] > 0 ? reaches[scheme] : std::ranges::max(reaches);
    for (const size_t site : group)
      harms_[site][scheme] = reach * (schemes_[site][scheme].local_harm + least_harm);
  }
}

MixPath SchemeSearch::path() const {
  double least_time = time_of_the_rest * wide_time_ + 1;
  auto least_bytes = static_cast<double>(task_.source.size());
  double site_bytes = 0;
  for (const std::vector<Scheme>& schemes : schemes_) {
    least_time += std::ranges::min(schemes, {}, &Scheme::time).time;
    site_bytes += std::ranges::min(schemes, {}, &Scheme::bytes).bytes;
    least_bytes -= schemes.back().bytes;
  }
  const double other_bytes = std::max(least_bytes, 1.0);
  least_bytes = other_bytes + site_bytes;
  std::vector<std::vector<MixPath::Option>> options(sites_.size());
  for (size_t i = 0; i < sites_.size(); ++i) {
    for (size_t k = 0; k < schemes_[i].size(); ++k) {
      const Scheme& scheme = schemes_[i][k];
      options[i].push_back(
          {scheme.time / least_time + worth_of_size * scheme.bytes / least_bytes, harms_[i][k]});
    }
  }
  return {options, (time_of_the_rest * wide_time_ + 1) / least_time +
                       worth_of_size * other_bytes / least_bytes};
}

/// Each trial corrects what the sum of the harms has led to expect. Past the last position if none
/// fits.
size_t SchemeSearch::first_within_budget(const MixPath& path, size_t from) {
  const double budget = gauge_->budget().value_or(INFINITY);
  size_t low = from;
  size_t fits = path.last() + 1;
  size_t guess = from;
  for (int round = 0; low < fits && (round < most_budget_trials || fits > path.last()); ++round) {
    const Loss loss = try_mix(path.mix(guess), "meeting the budget", SIZE_MAX);
    // Made-up samples stand for nothing beyond themselves.
    const double error = gauge_->has_real_samples() ? loss.bound : loss.error;
    if (error <= budget) {
      fits = guess;
      if (error > 0.95 * budget) break;
    } else {
      low = guess + 1;
    }
    if (low >= fits) break;
    const bool can_predict = round < most_budget_trials / 2 && std::isfinite(error) && error > 0;
    guess = can_predict
                ? path.first_within(path.total(guess).harm * std::pow(0.98 * budget / error, 2))
                : (low + fits) / 2;
    guess = std::clamp(guess, low, fits - 1);
  }
  return fits;
}

Summary::Narrowing::Layer SchemeSearch::layer(size_t site) const {
  const Scheme& scheme = schemes_[site][chosen_[site]];
  return {.node = sites_[site].node->describe(),
          .scheme = scheme.rule ? scheme.rule->id : "",
          .time = wide_time_ > 0 ? scheme.time / wide_time_ : 0,
          .error = gauge_ ? std::optional(std::sqrt(harms_[site][chosen_[site]])) : std::nullopt};
}

}  // namespace rewrite
