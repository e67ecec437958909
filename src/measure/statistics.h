#pragma once

#include <array>
#include <vector>

#include "interpreter/graph/tensor.h"

// Sums over the tensors that a value takes, whose size does not grow with their number.
namespace rewrite {

/// The elements of a real tensor.
std::vector<float> elements_of(const Tensor& tensor);

class RangeStatistics {
 public:
  void add(const Tensor& tensor);
  /// Each holds 0, and is empty if an element was not finite.
  std::vector<float> range() const;
  /// The one in which 256 even steps give the least squared error, clipping included.
  std::vector<float> best_range() const;

 private:
  static constexpr int bins = 4096;

  float low_ = 0;
  float high_ = 0;
  bool is_finite_ = true;
  /// The bins divide the numbers from -reach_ to reach_. It doubles as larger ones come.
  float reach_ = 0;
  std::vector<double> counts_ = std::vector<double>(bins);
};

/// For each index of one axis.
struct ChannelStatistics {
  void add(const Tensor& tensor, int64_t axis);

  std::vector<float> lows;
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
  double count = 0;
  /// The axis had one size in all tensors, and all their elements were finite.
  bool is_sound = true;
};

}  // namespace rewrite
