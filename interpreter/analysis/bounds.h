#pragma once

#include "interpreter/graph/model.h"

// Whether a value is sure to be finite, as far as a bounded search up the graph tells.
namespace rewrite {

/// Whether the product of `q` and `k` is finite whenever `v` is: they are made of bounded numbers,
/// and of normalised ones that `v` is made of too.
bool scores_follow_values(const Value& q, const Value& k, const Value& v);

/// Whether ordinary inputs may make it NaN or infinite: it comes of a division by what may be 0, or
/// of a constant that is huge or not finite.
bool may_be_nan(const Value& value);

/// The largest absolute value of a constant; NaN if it has one.
double magnitude_of(const Tensor& tensor);

}  // namespace rewrite
