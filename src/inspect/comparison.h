#pragma once

#include <array>

#include "rewrite/rewrite.h"
#include "src/inspect/inspection.h"

namespace rewrite {

/// What `rewrite compare` finds.
struct ModelComparison {
  std::array<Inspection, 2> models;
  /// How their interfaces or outputs differ, in words; empty if they agree.
  std::string difference;
  /// The first value of one name in both at which they part; empty if there is none.
  std::string first_value;
  /// Empty if their interfaces differ.
  std::optional<Summary::Check> check;
  std::string runtime;
};

/// Throws Error if the first cannot run.
ModelComparison compare_models(std::array<ModelSource, 2>& sources, const Options& options);

std::string comparison_text(const ModelComparison& comparison);
std::string comparison_json(const ModelComparison& comparison);

}  // namespace rewrite
