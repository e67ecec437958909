#include "interpreter/facts/undefined.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

template <class Test>
bool any_element(const TensorPtr& tensor, const Test& test) {
  if (!tensor || !tensor->is_readable()) return false;
  const int64_t count = tensor->size();
  int64_t at = 0;
  // Large weights are floats, and the compiler vectorises blocks of a fixed size.
  for (std::array<float, 256> block{};
       tensor->type == ElementType::float32 && at + std::ssize(block) <= count;
       at += std::ssize(block)) {
    std::memcpy(block.data(), &tensor->data.view[at * sizeof(float)], sizeof block);
    int found = 0;
    for (const float number : block) found |= test(number);
    if (found != 0) return true;
  }
  return std::ranges::any_of(std::views::iota(at, count),
                             [&](int64_t i) { return test(tensor->real_at(i)); });
}

template <class Test>
bool any_input(std::span<const TensorPtr> inputs, const Test& test) {
  return std::ranges::any_of(inputs,
                             [&](const TensorPtr& tensor) { return any_element(tensor, test); });
}

bool leaves_range(const Node& node, std::span<const TensorPtr> inputs) {
  const ElementType to =
      node.op->is("Cast") ? static_cast<ElementType>(node.integer("to", 0)) : inputs[1]->type;
  if (!is_real(inputs[0]->type) || !is_integer(to)) return false;
  if (!is_plain(to)) return inputs[0]->size() > 0;
  const double above = largest_of(to) + 1;
  const double below = is_signed(to) ? std::min(-above - 1, std::nextafter(-above, -INFINITY)) : -1;
  return any_element(inputs[0], [=](double x) { return !(x > below && x < above); });
}

/// Whether some row's mean is so far above its spread that a one-pass variance loses its digits.
bool has_flat_row(const Tensor& tensor, int64_t axis, int64_t least_width) {
  const auto first = std::clamp<int64_t>(axis < 0 ? axis + std::ssize(tensor.dims) : axis, 0,
                                         std::ssize(tensor.dims));
  const int64_t width = element_count(std::span(tensor.dims).subspan(first)).value_or(0);
  for (int64_t row = 0; width >= least_width && row < tensor.size(); row += width) {
    double sum = 0;
    double squares = 0;
    for (int64_t i = row; i < row + width; ++i) {
      sum += tensor.real_at(i);
      squares += tensor.real_at(i) * tensor.real_at(i);
    }
    if (sum * sum > 0.98 * squares * static_cast<double>(width)) return true;
  }
  return false;
}

/// The runtime passes over empty inputs of any shape, and then has none to take its own from.
bool joins_misfits(const Node& node, std::span<const TensorPtr> inputs) {
  const auto other_sizes = [&](const Tensor& tensor) {
    std::vector<int64_t> dims = tensor.dims;
    const int64_t axis = node.integer("axis", 0);
    const int64_t position = axis < 0 ? axis + std::ssize(dims) : axis;
    if (position >= 0 && position < std::ssize(dims)) dims[position] = 0;
    return dims;
  };
  const auto is_empty = [](const TensorPtr& each) { return each && each->size() == 0; };
  return std::ranges::all_of(inputs, is_empty) &&
         std::ranges::any_of(inputs, [&](const TensorPtr& each) {
           return other_sizes(*each) != other_sizes(*inputs[0]);
         });
}

}  // namespace

bool is_imprecise(const Node& node, std::span<const TensorPtr> inputs) {
  const auto is_flat = [&](size_t i, int64_t axis = -1, int64_t least_width = 2) {
    return i < inputs.size() && inputs[i] && inputs[i]->is_readable() &&
           has_flat_row(*inputs[i], node.integer("axis", axis), least_width);
  };
  if (node.op->is("InstanceNormalization") || node.op->is("GroupNormalization"))
    return is_flat(0, 2, 1);
  if (node.op->name == "SkipLayerNormalization") return is_flat(0) || is_flat(1);
  return node.op->is("LayerNormalization") && is_flat(0);
}

bool divides_by_zero(const Node& node, const TensorPtr& divisor) {
  return divisor && is_integer(divisor->type) && (node.op->is("Div") || node.op->is("Mod")) &&
         any_element(divisor, [](double x) { return x == 0; });
}

bool would_trap(const Node& node, std::span<const TensorPtr> inputs) {
  if (node.op->name == "GroupQueryAttention") return inputs[0] && inputs[0]->size() == 0;
  if (has_trait(node.op, Trait::traps_on_empty)) {
    return std::ranges::any_of(inputs,
                               [](const TensorPtr& each) { return each && each->size() == 0; });
  }
  if (inputs.empty() || !inputs[0] || !is_integer(inputs[0]->type)) return false;
  if (node.op->is("ReduceMean")) return inputs[0]->size() == 0;
  if (!node.op->is("Div") && !node.op->is("Mod")) return false;
  const double lowest = -largest_of(inputs[0]->type) - 1;
  return divides_by_zero(node, inputs[1]) ||
         (any_element(inputs[1], [](double x) { return x == -1; }) &&
          any_element(inputs[0], [&](double x) { return x <= lowest; }));
}

bool is_undefined(const Node& node, std::span<const TensorPtr> inputs) {
  if (inputs.empty() || !inputs[0]) return false;
  if (node.op->is("Concat")) return joins_misfits(node, inputs);
  if (would_trap(node, inputs)) return true;
  // The runtime looks at no index where it has nothing to copy.
  if (node.op->is("GatherND") && inputs[0]->size() == 0) return true;
  if (has_trait(node.op, Trait::casts)) return leaves_range(node, inputs);
  // A sequence of no steps has no last state, and the runtime reads one from out of bounds.
  if (node.op->is("RNN") && inputs.size() > 4 && inputs[4])
    return any_element(inputs[4], [](double length) { return length < 1; });
  if (has_trait(node.op, Trait::orders) &&
      any_input(inputs, [](double x) { return std::isnan(x); }))
    return true;
  // By the shapes, the runtime either picks a branch or adds both, each times 0 or 1.
  if (node.op->is("PRelu") && any_input(inputs, [](double x) { return !std::isfinite(x); }))
    return true;
  if (node.op->is("BitShift"))
    return any_element(inputs[1], [&](double x) { return x >= bit_width(inputs[0]->type); });
  // What a reduction of nothing gives was left open for long, and runtimes still differ.
  const bool reduces = has_trait(node.op, Trait::sums | Trait::reduction);
  if (reduces && inputs[0]->size() == 0) return true;
  if (!is_integer(inputs[0]->type)) return false;
  // Runtimes take some integer arithmetic through floats, where it does not wrap.
  if (node.op->is("Pow")) {
    return any_element(inputs[1], [](double x) { return !(x >= 0 && x <= 3); }) ||
           any_element(inputs[0], [](double x) { return std::abs(x) > 1000; });
  }
  const double exact_limit =
      node.op->is("Mod") || !has_trait(node.op, Trait::sums) ? 0x1p53 : 0x1p30;
  return (reduces || (node.op->is("Mod") && node.integer("fmod", 0) != 0)) &&
         any_input(inputs, [&](double x) { return std::abs(x) >= exact_limit; });
}

}  // namespace rewrite
