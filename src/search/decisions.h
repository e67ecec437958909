#pragma once

#include <map>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/model/files.h"

namespace rewrite {

/// What `--tune` has decided: the contents of the file of `--tuning`.
struct Decisions {
  struct Choice {
    std::string rule;
    /// Positions among the nodes of the main graph, as the step before has left it.
    std::vector<size_t> places;
    /// The time of the whole model with it, as a share of the time before it.
    double share = 1;
  };
  /// Choices that are made together.
  using Step = std::vector<Choice>;

  /// The fingerprint of the model before them.
  std::string model;
  std::string runtime;
  std::string processor;
  /// The shape of each input.
  std::map<std::string, std::vector<int64_t>> sizes;
  int threads = 1;
  /// What a scheme of `--quantize` takes at a kind of node, as a share of the wide one's time.
  std::map<std::string, double> scheme_times;
  std::vector<Step> steps;

  /// Throws InputError.
  static Decisions read(const Path& path);
  std::string text() const;
};

/// Of the nodes, their wiring and their shapes. Other weights leave it as it is.
std::string fingerprint(const Model& model);

}  // namespace rewrite
