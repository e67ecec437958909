#pragma once

#include <span>

#include "src/measure/part.h"
#include "src/model/load.h"

namespace rewrite {

/// Makes models of some nodes of another, with the inputs that they get in the whole.
class Cutter {
 public:
  /// `inputs` is an .npz file, or empty for made-up ones. Throws InputError.
  Cutter(ModelSource& source, const Path& inputs, Path runtime);

  const std::vector<Node*>& nodes() const { return nodes_; }
  /// What these nodes read of the others becomes an input. Throws InputError if that cannot be
  /// declared.
  Model cut(std::span<Node* const> kept);
  /// Throws RuntimeError if the original does not run.
  Feed inputs_of(const Model& part);

 private:
  void record_values(std::vector<const Value*> values);

  Model model_;
  std::vector<Node*> nodes_;
  Path runtime_;
  std::optional<Sample> sample_;
  TensorStore store_;
  Recording recording_;
};

}  // namespace rewrite
