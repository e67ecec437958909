#pragma once

#include "interpreter/facts/catalog.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {

/// What the float values of a model are, by where they come from and what they are used for. Only
/// a measurement bears rounding.
struct FloatRoles {
  using Values = HashSet<const Value*>;

  /// The model needs its facts.
  explicit FloatRoles(Catalog& catalog);

  /// Made of integers, sizes and loop counters, and of no measurement.
  Values counts;
  /// Constants, spread out or not, that a count is computed with.
  Values coefficients;
  /// They become an integer or a size, where the last digit decides.
  Values deciding;
  /// Inputs of the model that are added to scores before a Softmax.
  Values given_masks;
  /// The model computes in float16 before or after them, and so means them to be float.
  Values widened;
};

/// Whether each element of its result is one of its inputs'.
bool moves_data(const Node& node);

/// Whether an input of a fused operator is a mask, which it adds to scores before a Softmax.
bool is_mask_input(const Node& node, size_t index, Catalog& catalog);

}  // namespace rewrite
