#pragma once

#include <compare>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// What a rule wants to know of the numbers that a value takes on real inputs.
struct Question {
  enum class Kind : uint8_t {
    /// Over the whole tensor: its least and greatest element, and the bounds within which 8 bits
    /// lose least.
    range,
    best_range,
    /// For each index of `axis`.
    lowest,
    highest,
    mean,
    mean_square,
    /// The mean product of each two indices of `axis`, row by row. Here it may be negative.
    products,
  };
  Kind kind = Kind::range;
  int64_t axis = 0;

  auto operator<=>(const Question&) const = default;
};

/// The program around this library supplies it.
class Calibration {
 public:
  virtual ~Calibration() = default;
  /// Null where it has no answer. It lasts until the next question.
  virtual const std::vector<float>* answer(const Value& value, Question question) = 0;
};

}  // namespace rewrite
