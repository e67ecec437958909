#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "kernels/element.h"

namespace rewrite::kernels {

using Dims = std::vector<int64_t>;

constexpr int max_inputs = 3;
/// After neighbours that broadcast alike are merged.
constexpr int max_axes = 16;

/// Where the elements of the inputs lie for each element of the output. Axis 0 is the innermost.
struct Broadcast {
  int64_t count = 1;
  int axes = 0;
  int64_t sizes[max_axes] = {};
  int64_t strides[max_inputs][max_axes] = {};

  /// The operands of one run of an elementwise kernel.
  template <class T>
  struct Operands {
    const T* inputs[max_inputs];
    T* output;
  };

  /// Sets `offsets` for an element of the output, and returns its place in its row.
  ANYWHERE int64_t locate(int64_t index, int64_t (&offsets)[max_inputs]) const {
    int64_t column = 0;
    for (int64_t& offset : offsets) offset = 0;
    for (int axis = 0; axis < axes; ++axis) {
      int64_t rest = 0;
      // A 64-bit division is many times slower on a GPU.
      if (axis + 1 < axes)
        rest = count <= UINT32_MAX
                   ? static_cast<uint32_t>(index) / static_cast<uint32_t>(sizes[axis])
                   : index / sizes[axis];
      const int64_t position = index - rest * sizes[axis];
      if (axis == 0) column = position;
      for (int input = 0; input < max_inputs; ++input)
        offsets[input] += position * strides[input][axis];
      index = rest;
    }
    return column;
  }
};

/// Also gives the shape of the output. Throws if the shapes do not broadcast.
inline Broadcast plan_broadcast(const std::vector<Dims>& shapes, Dims& output) {
  size_t rank = 0;
  for (const Dims& shape : shapes) rank = std::max(rank, shape.size());
  output.assign(rank, 1);
  Broadcast plan;
  Dims spans(shapes.size(), 1);
  unsigned last_pattern = 0;
  for (size_t back = 1; back <= rank; ++back) {
    int64_t& size = output[rank - back];
    unsigned pattern = 0;
    for (size_t input = 0; input < shapes.size(); ++input) {
      const int64_t own =
          back <= shapes[input].size() ? shapes[input][shapes[input].size() - back] : 1;
      if (own == 1) continue;
      if (size != 1 && size != own)
        throw std::invalid_argument("the shapes of the inputs do not broadcast");
      size = own;
      pattern |= 1U << input;
    }
    if (size == 1) continue;
    if (pattern != last_pattern) {
      if (plan.axes == max_axes)
        throw std::invalid_argument("the inputs broadcast in more than 16 alternating ways");
      for (size_t input = 0; input < shapes.size(); ++input)
        plan.strides[input][plan.axes] = (pattern >> input & 1) != 0 ? spans[input] : 0;
      plan.sizes[plan.axes++] = 1;
    }
    for (size_t input = 0; input < shapes.size(); ++input)
      spans[input] *= (pattern >> input & 1) != 0 ? size : 1;
    plan.sizes[plan.axes - 1] *= size;
    plan.count *= size;
    last_pattern = pattern;
  }
  if (plan.axes == 0) plan.sizes[plan.axes++] = 1;
  return plan;
}

}  // namespace rewrite::kernels
