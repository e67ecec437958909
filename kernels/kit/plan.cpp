#include "kernels/kit/plan.h"

#include <algorithm>
#include <stdexcept>

namespace rewrite::kernels {
namespace {

bool has(InputSet set, size_t input) { return (set >> input & 1) != 0; }

int64_t size_from_back(const Dims& shape, size_t back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

Dims joint_shape(InputSet set, std::span<const Operand> inputs) {
  Dims joint;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!has(set, input)) continue;
    const Dims& own = inputs[input].shape;
    if (own.size() > joint.size()) joint.insert(joint.begin(), own.size() - joint.size(), 1);
    for (size_t back = 0; back < own.size(); ++back) {
      int64_t& size = joint[joint.size() - 1 - back];
      const int64_t other = size_from_back(own, back);
      if (size != 1 && other != 1 && size != other)
        throw std::invalid_argument(
            "the shapes of the inputs do not broadcast, which a kernel needs of reduced axes too");
      if (other != 1) size = other;
    }
  }
  return joint;
}

int64_t last_size(InputSet set, std::span<const Operand> inputs) {
  return size_from_back(joint_shape(set, inputs), 0);
}

/// With `by_rows`, the last axis stays one of its own.
Layout lay_out(const Dims& shape, InputSet set, std::span<const Operand> inputs, bool by_rows) {
  Layout layout;
  Dims spans(inputs.size(), 1);
  InputSet last_pattern = 0;
  for (size_t back = 0; back < std::max<size_t>(shape.size(), 1); ++back) {
    const bool is_row = by_rows && back == 0;
    // An empty row still has its reductions.
    const int64_t size = std::max<int64_t>(size_from_back(shape, back), is_row ? 1 : 0);
    if (size == 1 && !is_row) continue;
    InputSet pattern = 0;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (has(set, input) && size_from_back(inputs[input].shape, back) != 1) pattern |= 1U << input;
    }
    if (pattern != last_pattern || layout.axes == 0) {
      if (layout.axes == max_axes)
        throw std::invalid_argument("the inputs broadcast in more than 16 alternating ways");
      for (size_t input = 0; input < inputs.size(); ++input)
        layout.strides[input][layout.axes] = has(pattern, input) ? spans[input] : 0;
      layout.sizes[layout.axes++] = 1;
    }
    for (size_t input = 0; input < inputs.size(); ++input)
      spans[input] *= has(pattern, input) ? size : 1;
    layout.sizes[layout.axes - 1] *= size;
    layout.count *= size;
    last_pattern = is_row ? ~InputSet{0} : pattern;
  }
  if (layout.axes == 0) layout.sizes[layout.axes++] = 1;
  return layout;
}

}  // namespace

Dims output_shape(const Signature::Output& output, std::span<const Operand> inputs) {
  Dims shape = joint_shape(output.reads, inputs);
  if (!shape.empty()) shape.back() = last_size(output.reads_directly, inputs);
  if (!shape.empty() && output.drops_axis) shape.pop_back();
  while (std::ssize(shape) < output.least_rank) shape.insert(shape.begin(), 1);
  return shape;
}

std::vector<Job> plan_jobs(const Signature& signature, const Scalars& scalars,
                           std::span<const Operand> inputs, std::span<void* const> outputs) {
  std::vector<Dims> shapes;
  shapes.reserve(outputs.size());
  for (const Signature::Output& output : signature.outputs)
    shapes.push_back(joint_shape(output.reads, inputs));
  const bool by_rows = !signature.reductions.empty();
  std::vector<Job> jobs;
  for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
    if (std::find(shapes.begin(), shape, *shape) != shape) continue;
    Job job{.scalars = scalars};
    InputSet reads = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (shapes[i] != *shape) continue;
      const int64_t width = last_size(signature.outputs[i].reads_directly, inputs);
      reads |= signature.outputs[i].reads;
      job.outputs[i] = width == 0 ? nullptr : outputs[i];
      job.is_per_row[i] = by_rows && width == 1;
    }
    InputSet present = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!has(reads, i) || std::ranges::count(inputs[i].shape, 0) > 0) continue;
      job.inputs[i] = inputs[i].elements;
      present |= 1U << i;
    }
    for (size_t i = 0; i < signature.reductions.size(); ++i)
      job.lengths[i] = last_size(signature.reductions[i].reads_directly & reads, inputs);
    job.layout = lay_out(*shape, present, inputs, by_rows);
    if (job.layout.count > 0) jobs.push_back(job);
  }
  return jobs;
}

}  // namespace rewrite::kernels
