#pragma once

#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/session.h"

namespace rewrite {

/// How to make up inputs for a model.
struct Recipe {
  /// The size of the first symbolic dimension; each further one is `step` larger.
  int64_t size = 2;
  int64_t step = 1;
  /// Only positive floats, and integers of 1, for models that take scales and lengths.
  bool tame = false;
};

struct Sample {
  Feed feed;
  /// `batch=2, sequence=3`, or the file that it came from.
  std::string label;
};

/// Seeded inputs. Throws RuntimeError for a kind of input that cannot be made up.
Sample make_sample(const Model& model, Recipe recipe);

/// Throws InputError unless the sample has every required input, with its type and shape.
void require_fitting(const Model& model, const Sample& sample);

}  // namespace rewrite
