#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/engine/driver.h"
#include "interpreter/engine/sketch.h"
#include "interpreter/language/rule.h"

namespace rewrite {

using OperatorCounts = std::map<std::string, int64_t>;

/// What a run did, for the reports.
struct Summary {
  struct Fired {
    Description description;
    int64_t count = 0;
    std::optional<Example> example;
  };
  struct Check {
    std::vector<std::string> samples;
    int64_t seeded_operators = 0;
    /// The least tolerance at which the outputs agree, and the one that they were held to.
    double largest_error = 0;
    double tolerance = 0;
  };

  /// In milliseconds.
  struct Timing {
    double median = 0;
    double lower_quartile = 0;
    double upper_quartile = 0;
    std::map<std::string, double> by_operator;
  };
  struct Bench {
    std::string sample;
    int threads = 1;
    int64_t runs = 0;
    Timing before;
    Timing after;
  };
  /// Of `--quantize` and `--float16`.
  struct Narrowing {
    /// How many nodes now work with smaller numbers.
    int64_t narrowed = 0;
    /// The nodes that do not, by the reason.
    std::map<std::string, std::vector<std::string>> wide;
    /// The norm of the change over the norm of the output, for the output where that is largest.
    std::optional<double> error;
    std::string worst_output;
    /// What it was measured on.
    std::string basis;
    /// Of logits: the mean KL divergence, and the share of rows with the same largest entry.
    std::optional<double> divergence;
    std::optional<double> agreement;
    /// A weighted node, and what `--quantize` chose for it.
    struct Layer {
      std::string node;
      /// The id of a rule; empty where it stays wide.
      std::string scheme;
      /// By the cost model, as a share of what all weighted nodes took before.
      double time = 0;
      /// What it would do to the outputs alone.
      std::optional<double> error;
    };
    std::vector<Layer> layers;
    /// What the narrow model no longer does, in words.
    std::vector<std::string> trades;
    std::optional<double> budget;
    /// How many models were run to meet the budget.
    int64_t trials = 0;
  };
  /// Of `--tune` and `--tuning`.
  struct Tuning {
    struct Choice {
      std::string rule;
      std::vector<std::string> nodes;
      /// The time of the whole model with it, as a share of the time before it.
      double share = 1;
    };
    std::vector<Choice> choices;
    /// What they were timed on; empty in a replay.
    std::string sample;
    /// How many forms of regions were timed.
    int64_t timed = 0;
    bool is_replayed = false;
    bool ran_out_of_time = false;
  };

  /// The flag that would do most, and at how many places.
  struct Hint {
    std::string flag;
    int64_t places = 0;
  };

  std::string input;  /// Empty after a dry run.
  std::string output;
  std::string data_file;
  /// The caller got the bytes, and no file.
  bool is_in_memory = false;
  int64_t opset_before = 0;
  int64_t opset_after = 0;
  OperatorCounts operators_before;
  OperatorCounts operators_after;
  /// Most frequent first.
  std::vector<Fired> fired;
  /// With their data files.
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
  std::vector<Oversize> oversize;
  /// For each target that was not asked for, at how many places its rules match.
  std::map<std::string, int64_t> held_back;
  Settings parameters;
  /// The release of ONNX Runtime, if one was needed.
  std::string runtime;
  bool stopped_early = false;
  /// A fused operator takes input axes of one name to be equal.
  bool relies_on_names = false;
  std::vector<Diagnostic> warnings;
  std::optional<Check> check;
  std::optional<Bench> bench;
  std::optional<Hint> hint;
  std::optional<Narrowing> narrowing;
  std::optional<Tuning> tuning;
  /// What became of `--check` in the runtimes of the targets, in words.
  std::vector<std::string> other_checks;
  /// What converting the opset has cost, in words.
  std::vector<std::string> conversion_trades;
  /// Inputs that have an initializer, which keeps them from being folded.
  int64_t overridable_weights = 0;

  /// What the result no longer does that the original did, each once.
  std::vector<std::string> trades() const {
    std::vector<std::string> all = narrowing ? narrowing->trades : std::vector<std::string>();
    all.insert(all.end(), conversion_trades.begin(), conversion_trades.end());
    if (relies_on_names)
      all.emplace_back("Input axes of one name must have one size, and no longer broadcast.");
    for (const Fired& each : fired) {
      const std::string& text = each.description.trades;
      if (!text.empty() && std::ranges::count(all, text) == 0) all.push_back(text);
    }
    return all;
  }

  /// About the model as a whole.
  void warn(std::string code, std::string message) {
    warnings.push_back({Severity::warning, std::move(code), std::move(message), {input}});
  }
};

inline int64_t total(const OperatorCounts& counts) {
  int64_t sum = 0;
  for (const auto& entry : counts) sum += entry.second;
  return sum;
}

}  // namespace rewrite
