#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/measure/feeds.h"
#include "src/measure/model_run.h"
#include "src/model/tensor_store.h"

namespace rewrite {

/// What smaller numbers have cost a model.
struct Loss {
  /// The norm of an output's change over its norm, for the output where that is largest.
  double error = 0;
  std::string output;
  /// What the error of one more sample like these is unlikely to pass.
  double bound = 0;
  /// Whether any output had a finite number to compare.
  bool is_measured = false;
  /// Of an output whose name has "logit" in it: the mean KL divergence of a row, and the share of
  /// rows whose largest entry is still the same one.
  std::optional<double> divergence;
  std::optional<double> agreement;

  /// One number that adds up over independent causes.
  double harm() const;
};

/// What the original gives on some samples, to measure narrow models by.
class Yardstick {
 public:
  /// Throws RuntimeError.
  Yardstick(const Runtime& runtime, const Model& original, std::vector<Sample> samples);

  /// On the first `most` samples: as users run the model, and with float16 rounded after each node,
  /// whichever is worse. Throws RuntimeError.
  Loss loss_of(const Model& model, size_t most = SIZE_MAX) const;
  const std::vector<Sample>& samples() const { return samples_; }

 private:
  void run_original(const Model& original);
  Loss loss_of(const Model& model, ModelRun::Way way, size_t count) const;

  const Runtime& runtime_;
  std::vector<Sample> samples_;
  /// As users run it, unless the original then fails.
  ModelRun::Way way_ = ModelRun::Way::optimised;
  TensorStore store_;
  std::vector<Outputs> expected_;
};

}  // namespace rewrite
