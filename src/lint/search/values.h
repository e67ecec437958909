#pragma once

#include <map>
#include <set>

#include "interpreter/graph/model.h"
#include "src/measure/random.h"
#include "src/runtime/session.h"

// The inputs on which an instance is run.

namespace rewrite {

/// What is settled about a model's inputs beyond their declarations, by name.
struct FixedInputs {
  Feed elements;
  std::map<std::string, std::vector<int64_t>> shapes;
};

enum class Values : uint8_t {
  ordinary,
  positive,
  whole,
  small,
  large,
  /// In ascending order, so that the last of a long axis is the one that counts.
  rising,
  /// NaN, infinities, signed zeros and ties.
  special,
  /// The limits of each type, and numbers that a narrower type rounds up, down or away.
  extreme,
  /// Next to each other, where a narrower type cannot tell them apart.
  adjacent,
  // These go to the ends of the range that `close` covers.
  huge,
  tiny,
  /// Of one sign and not small, so that a long sum gets large.
  heavy,
  /// Far from 0, and near each other.
  offset,
  /// One input that can be a mask holds the lowest numbers.
  masked,
};

inline bool is_far_out(Values kind) { return kind >= Values::huge; }

/// The largest activation that a `close` rule must get right.
double close_range(ElementType type);

/// `shrunk` gives one symbolic dimension that size. Throws RuntimeError.
Feed draw_feed(const Graph& graph, Values kind, std::optional<int64_t> shrunk,
               const FixedInputs& fixed, Random& random);

/// With its reals times `factor`.
Feed scaled_feed(Feed feed, double factor);

/// Whether a mask in this value stays one: nothing multiplies it or sums it up on its way to an
/// output, or to an operator that turns it into 0.
bool can_be_mask(const Value& value);

/// Every value of the one 16-bit input, or every pair of values of up to two 8-bit ones, as
/// vectors. Reals are within `limit`, and not NaN. Empty for other inputs.
std::optional<Feed> exhaustive_feed(const Graph& graph, double limit);

}  // namespace rewrite
