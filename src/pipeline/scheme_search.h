#pragma once

#include "src/pipeline/gauge.h"
#include "src/search/mix.h"
#include "src/search/schemes.h"

namespace rewrite {

/// Chooses a scheme for each site: the fastest mix that keeps to the budget. Its trials run the
/// whole model, and their number has a bound, so the search grows linearly with depth.
class SchemeSearch {
 public:
  /// The sites are those of `survey`, a trial of `base`. Without a gauge, each gets its fastest.
  SchemeSearch(const Task& task, const Rewriting& base, Rewriting& survey,
               std::span<const RuleSite> sites, const Gauge* gauge);

  Permit permit() const { return permit_of(chosen_); }
  int64_t trials() const { return trials_; }
  bool has_choice(size_t site) const { return schemes_[site].size() > 1; }
  Summary::Narrowing::Layer layer(size_t site) const;

 private:
  /// For each site, the position of its scheme.
  using Mix = std::vector<size_t>;

  Mix all_wide() const;
  Permit permit_of(const Mix& mix) const;
  Loss try_mix(const Mix& mix, std::string_view purpose, size_t most_samples);
  std::vector<std::vector<size_t>> groups() const;
  void measure_harm(const std::vector<size_t>& group);
  MixPath path() const;
  size_t first_within_budget(const MixPath& path, size_t from);

  const Task& task_;
  const Rewriting& base_;
  std::span<const RuleSite> sites_;
  const Gauge* gauge_;
  std::vector<std::vector<Scheme>> schemes_;
  /// For each scheme, what it adds to the harm of the whole model.
  std::vector<std::vector<double>> harms_;
  double wide_time_ = 0;
  Mix chosen_;
  int64_t trials_ = 0;
};

}  // namespace rewrite
