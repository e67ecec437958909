#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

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
  };

  std::string input;
  /// Empty after a dry run.
  std::string output;
  std::string data_file;
  int64_t opset_before = 0;
  int64_t opset_after = 0;
  OperatorCounts operators_before;
  OperatorCounts operators_after;
  /// Most frequent first.
  std::vector<Fired> fired;
  /// How often rules for a target that was not asked for would have fired.
  int64_t held_back = 0;
  bool stopped_early = false;
  std::vector<Diagnostic> warnings;
  std::optional<Check> check;
};

inline int64_t total(const OperatorCounts& counts) {
  int64_t sum = 0;
  for (const auto& entry : counts) sum += entry.second;
  return sum;
}

}  // namespace rewrite
