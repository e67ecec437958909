#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/feeds.h"

namespace rewrite {

/// How the interface of the models that are judged follows from the values of the original.
struct Bridge {
  struct Link {
    /// An input or output of the original.
    std::string source;
    std::string name;
    ElementType type = ElementType::unknown;
  };
  std::vector<Link> inputs;
  std::vector<Link> outputs;
};

/// What a model computes on some inputs, to hold its rewritten forms against.
///
/// Models are altered for the runtime and put back: random operators get a seed that a rewrite
/// does not change, and Casts are kept apart, as the runtime would otherwise merge them.
class Reference {
 public:
  /// Runs the model on the samples `given`, or else on seeded inputs at several sizes. The model
  /// must have its facts. Throws RuntimeError if it cannot run.
  Reference(const Runtime& runtime, Model& model, std::vector<Sample> given, double tolerance,
            const Bridge* bridge = nullptr);

  /// The `t` of the manual, by the coarsest type that the model computes in.
  static double tolerance_for(const Model& model, bool exact);

  struct Verdict {
    /// The first way in which the outputs differ, in words; nothing if they agree.
    std::optional<std::string> difference;
    /// Where they agree: the least `t` at which they still would.
    double largest_error = 0;
    /// A sample with different sizes under one name that the model refused to run on, or empty.
    std::string refused;
    /// Of a difference: the label of the sample, and the output.
    std::string sample;
    std::string output;
  };

  Verdict judge(Model& model, std::string_view name = "the rewritten model") const;

  /// The norm of an output's change over its norm, on all samples, for the output where that is
  /// largest, with float16 rounded after each node. Infinite if a shape differs. Throws
  /// RuntimeError.
  double error_of(Model& model) const;

  /// The sample with this label.
  const Sample& sample(std::string_view label) const;

  double tolerance() const { return tolerance_; }

  std::vector<std::string> labels() const;
  /// How many random operators had their seed fixed.
  int64_t seeded_count() const { return seeded_count_; }

 private:
  struct Run {
    Sample sample;
    std::vector<Session::Output> outputs;
  };

  static void cross(const Bridge& bridge, Run& run);
  void compare(const Run& run, const std::vector<Session::Output>& actual, Verdict& verdict) const;

  const Runtime& runtime_;
  std::vector<Run> runs_;
  double tolerance_ = 0;
  int64_t seeded_count_ = 0;
};

}  // namespace rewrite
