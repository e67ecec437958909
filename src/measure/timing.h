#pragma once

#include <chrono>

#include "interpreter/graph/model.h"
#include "src/measure/model_run.h"

// Which of two models is faster, as users run them.
namespace rewrite {

using Seconds = std::chrono::duration<double>;

/// A model in the runtime with its optimisations on, and its inputs. Throws RuntimeError.
class Contender {
 public:
  /// 0 threads mean all cores. The constructor runs it once.
  Contender(const Runtime& runtime, Model model, const Feed& feed, int threads);

  Outputs run();
  Seconds time();
  /// Those of its first run.
  const Outputs& outputs() const { return outputs_; }

 private:
  Session session_;
  Feed feed_;
  int threads_;
  Outputs outputs_;
};

struct Race {
  /// Medians: the first one's time, and the second one's as a share of it.
  Seconds before{};
  double share = 1;
  /// The share lies below the one that was asked for, by more than the noise.
  bool is_won = false;
};

/// Runs both in turns, until it is clear which side of `wanted_share` the second one lies on, or
/// `patience` is spent. Throws RuntimeError.
Race race(Contender& first, Contender& second, double wanted_share, Seconds patience);

/// The bounds within which the median of what these numbers were drawn from lies, 19 times in 20.
/// They must be sorted. Too few give no bounds.
std::pair<double, double> bounds_of_median(std::span<const double> sorted);

/// The processor's name, as the system gives it.
std::string processor_name();

}  // namespace rewrite
