#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/feeds.h"

namespace rewrite {

/// What a model computes on some inputs, to hold its rewritten forms against.
///
/// Models are altered for the runtime and put back: random operators get a seed that a rewrite
/// does not change, and Casts are kept apart, as the runtime would otherwise merge them.
class Reference {
 public:
  /// Runs the model on `given`, or else on seeded inputs at several sizes. The model must have its
  /// facts. Throws RuntimeError if it cannot run.
  Reference(Model& model, std::optional<Sample> given, bool exact);

  /// The first way in which the model's outputs differ, in words; nothing if they agree.
  std::optional<std::string> find_difference(Model& model) const;

  std::vector<std::string> labels() const;
  /// How many random operators had their seed fixed.
  int64_t seeded_count() const { return seeded_count_; }

 private:
  struct Run {
    Sample sample;
    std::vector<Session::Output> outputs;
  };

  std::optional<std::string> compare(const Run& run,
                                     const std::vector<Session::Output>& actual) const;

  std::vector<Run> runs_;
  double tolerance_ = 0;
  int64_t seeded_count_ = 0;
};

}  // namespace rewrite
