#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

// What an Einsum equation means.
namespace rewrite {

using AxisLabels = std::vector<int64_t>;

/// A number for each axis of each operand, and last of the result, with `...` and an implicit
/// result written out. Axes of one letter have one number. Empty if the equation does not fit the
/// ranks.
std::optional<std::vector<AxisLabels>> einsum_labels(std::string_view equation,
                                                     std::span<const int64_t> ranks);

/// An equation of two operands as a MatMul between Transposes.
struct ProductPlan {
  /// They bring the operands to [batch..., rows..., summed...] and [batch..., summed...,
  /// columns...].
  AxisLabels left;
  AxisLabels right;
  /// It brings [batch..., rows..., columns...] to the result.
  AxisLabels result;
  /// How many axes each of batch, rows, summed and columns has.
  AxisLabels counts;
};

/// Empty where an operand repeats a letter, or has one that is summed alone.
std::optional<ProductPlan> plan_product(const std::vector<AxisLabels>& labels);

}  // namespace rewrite
