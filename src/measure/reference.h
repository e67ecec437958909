#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/measure/feeds.h"
#include "src/measure/model_run.h"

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

/// Two made-up samples that the model runs on, or one. Throws RuntimeError.
std::vector<Sample> runnable_samples(const Runtime& runtime, const Model& model);

/// What a model computes on some inputs, with the runtime's own optimisations off and on, to hold
/// its rewritten forms against.
class Reference {
 public:
  /// Runs the model on the samples `given`, or else on seeded inputs at several sizes. The model
  /// must have its facts. Throws RuntimeError if it cannot run.
  Reference(const Runtime& runtime, const Model& model, std::vector<Sample> given, double tolerance,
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
    /// Where the runtime's optimisations move the original's output about as far: both distances.
    struct Sensitivity {
      double own = 0;
      double found = 0;
    };
    std::optional<Sensitivity> sensitivity;
    /// Of outputs that pass only because the original's own move about as far.
    std::optional<Sensitivity> forgiven;
    /// The difference shows only with the runtime's optimisations on.
    bool needs_optimiser = false;
  };
  /// With `may_refuse_apart`, the model need not run where axes of one name differ.
  Verdict judge(const Model& model, bool may_refuse_apart,
                std::string_view name = "the rewritten model") const;

  /// Those in which axes of one name have one size.
  std::vector<Sample> regular_samples() const;

  /// The sample with this label.
  const Sample& sample(std::string_view label) const;

  double tolerance() const { return tolerance_; }

  std::vector<std::string> labels() const;
  /// How many random operators had their seed fixed.
  int64_t seeded_count() const { return seeded_count_; }

 private:
  struct Run {
    Sample sample;
    Outputs outputs;
    /// Empty where the optimised original does not run.
    Outputs optimised;
  };

  void draw_samples(const Model& model, absl::FunctionRef<void(Sample)> add);
  static void cross(const Bridge& bridge, Run& run);
  void compare(const Run& run, const Outputs& actual, Verdict& verdict) const;
  static void compare_optimised(const Run& run, const Outputs& actual, double tolerance,
                                Verdict& verdict);

  const Runtime& runtime_;
  std::vector<Run> runs_;
  double tolerance_ = 0;
  int64_t seeded_count_ = 0;
};

}  // namespace rewrite
