#pragma once

#include <span>
#include <vector>

#include "kernels/kit/formula.h"

namespace rewrite::kernels {

using Dims = std::vector<int64_t>;

/// Where the elements of the inputs lie for each element that is computed. Axis 0 is the innermost,
/// and its strides are 0 or 1.
struct Layout {
  int64_t count = 1;
  int axes = 0;
  int64_t sizes[max_axes] = {};
  int64_t strides[max_inputs][max_axes] = {};

  ANYWHERE int64_t width() const { return sizes[0]; }

  /// Sets an offset for each input, and returns the element's place in its row.
  ANYWHERE int64_t locate(int64_t index, int inputs, int64_t* offsets) const {
    int64_t column = 0;
    for (int input = 0; input < inputs; ++input) offsets[input] = 0;
    for (int axis = 0; axis < axes; ++axis) {
      int64_t rest = 0;
      // A 64-bit division is many times slower on a GPU.
      if (axis + 1 < axes)
        rest = count <= UINT32_MAX
                   ? static_cast<uint32_t>(index) / static_cast<uint32_t>(sizes[axis])
                   : index / sizes[axis];
      const int64_t position = index - rest * sizes[axis];
      if (axis == 0) column = position;
      for (int input = 0; input < inputs; ++input)
        offsets[input] += position * strides[input][axis];
      index = rest;
    }
    return column;
  }
};

/// One pass of a formula over its tensors. A null input reads as 0, and a null output is left out.
struct Job {
  Layout layout;
  const void* inputs[max_inputs] = {};
  void* outputs[max_outputs] = {};
  /// The output has one element for each row.
  bool is_per_row[max_outputs] = {};
  /// How many elements of a row each reduction takes.
  int64_t lengths[max_reductions] = {};
  Scalars scalars = {};
};

struct Operand {
  Dims shape;
  const void* elements;
};

/// Both throw if the shapes do not broadcast.
Dims output_shape(const Signature::Output& output, std::span<const Operand> inputs);
/// One job, unless the outputs come from inputs that broadcast to different shapes.
std::vector<Job> plan_jobs(const Signature& signature, const Scalars& scalars,
                           std::span<const Operand> inputs, std::span<void* const> outputs);

}  // namespace rewrite::kernels
