#pragma once

#include <optional>

#include "src/measure/reference.h"
#include "src/measure/yardstick.h"
#include "src/pipeline/rewriting.h"
#include "src/search/schemes.h"

namespace rewrite {

/// The samples of a run that narrows, and the error that it must keep to.
class Gauge {
 public:
  /// Reads every sample, so that a bad one ends the run before any long work. Throws InputError.
  explicit Gauge(const Task& task);

  /// Runs the original. `reference` is that of `--check`, if there is one. Throws Error.
  void prepare(const Runtime& runtime, const Reference* reference);

  /// Those that the rules learn from.
  const std::vector<Path>& calibration() const { return calibration_; }
  bool has_real_samples() const { return has_inputs_ || !calibration_.empty(); }
  /// That of `--max-error`, or with real samples the target's own.
  std::optional<double> budget() const;
  /// Null where nothing can be measured.
  const Yardstick* yardstick() const { return yardstick_ ? &*yardstick_ : nullptr; }
  /// What the error is measured on, or why it is not.
  const std::string& basis() const { return basis_; }

  /// Under `--tune`, what takes the place of the cost model.
  SchemeTimer timer;

  /// On the first `most` samples. It is infinite if the model does not run.
  Loss loss_of(const Rewriting& rewriting, size_t most = SIZE_MAX) const;

 private:
  const Task& task_;
  bool has_inputs_;
  std::vector<Path> calibration_;
  std::vector<Sample> held_out_;
  std::string basis_;
  std::optional<Yardstick> yardstick_;
};

}  // namespace rewrite
