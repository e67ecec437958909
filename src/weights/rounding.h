#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rewrite {

/// The numbers that a matrix of weights is rounded to.
struct Grid {
  int lowest = -127;
  int highest = 127;
  /// How many entries of a row share a scale; 0 for all.
  int64_t block = 0;
  /// Two codes that a kernel adds in 16 bits may sum to at most 128.
  enum class Pairs : uint8_t { none, aligned, any_neighbours } pairs = Pairs::none;
  /// No scale is smaller than this share of the largest.
  float least_scale = 0;
  /// Whether to try scales that clip, for the least squared error.
  bool searches = true;
};

struct Rounded {
  /// Row by row.
  std::vector<int8_t> codes;
  std::vector<float> scales;
};

/// Rounds a matrix that has a row for each output. `products` is empty, or holds the mean product
/// of each two inputs: an entry's error is then weighed by its input, and made up for by the
/// entries of its row that are rounded after it, as in GPTQ. It may cover only a part of a row, and
/// then serves each such part.
Rounded round_weights(std::span<const float> weights, int64_t depth,
                      std::span<const float> products, const Grid& grid);

}  // namespace rewrite
