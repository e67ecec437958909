#pragma once

#include <chrono>

#include "src/measure/reference.h"
#include "src/measure/timing.h"
#include "src/pipeline/rewriting.h"
#include "src/search/decisions.h"
#include "src/search/regions.h"

namespace rewrite {

/// Lets each rule of the step fire at its places, and the ordinary rules follow. Returns, for each
/// choice, the nodes at which it did. Throws InputError for a rule or place that is not there.
std::vector<std::vector<std::string>> take_step(const Task& task, Rewriting& rewriting,
                                                const Decisions::Step& step);

/// Finds the choices that make a model faster. It times them in their regions, and then the model
/// with all that won.
class ChoiceSearch {
 public:
  using Clock = std::chrono::steady_clock;

  /// With a `reference`, every step must pass the check against it.
  ChoiceSearch(const Task& task, Rewriting& rewriting, const Reference* reference, Feed feed,
               int threads, Clock::time_point deadline);

  /// What to do next to the model, which the caller must then do. Empty when nothing gains.
  Decisions::Step next_step();

  int64_t timed() const { return std::ssize(savings_); }
  bool ran_out_of_time() const { return ran_out_of_time_; }

 private:
  struct Proposal {
    const Region* region;
    Seconds saving;
  };

  bool has_time_for(Seconds work);
  std::vector<Proposal> propose(const Chain& chain, const Recording& recording);
  Seconds saving_in(const Region& region, const Recording& recording);
  Seconds time_region(const Region& region, const Recording& recording);
  Decisions::Step best_of(std::vector<Proposal> proposals) const;
  enum class Finding : uint8_t { faster, no_faster, other_outputs };
  Finding confirm(Decisions::Step& step);
  bool keeps_outputs(Rewriting& trial, const Outputs& outputs) const;
  void give_up(const std::string& rule, bool only_earlier_half, std::vector<Proposal>& proposals);

  const Task& task_;
  Rewriting& rewriting_;
  const Runtime& runtime_;
  const Reference* reference_;
  Feed feed_;
  int threads_;
  Clock::time_point deadline_;
  std::vector<const Rule*> rules_;
  /// The model as it stands, and what loading it and one run take.
  std::optional<Contender> current_;
  /// What it gave before any step; empty if that is random.
  Outputs first_outputs_;
  /// The sites at which a rule has failed in the whole model.
  HashSet<std::pair<const Rule*, uint32_t>> given_up_;
  Seconds load_time_{};
  Seconds run_time_{};
  /// By the kind of region; zero where the rule does not gain.
  std::map<std::string, Seconds> savings_;
  /// The last step was too slow as a whole, so each rule now has to win alone.
  bool goes_singly_ = false;
  bool ran_out_of_time_ = false;
};

}  // namespace rewrite
