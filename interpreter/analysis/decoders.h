#pragma once

#include "interpreter/graph/model.h"

// What tells a language model's weights and use apart.
namespace rewrite {

/// Whether the graph of a value extends a cache, and so mostly runs on one token at a time.
bool extends_cache(const Value& value);

/// Whether a matrix is both a table that is looked up and the weight of a product, as one constant
/// or as two that are equal or each other's transpose. `reader` is an output of a node that reads
/// it.
bool is_tied(const Value& matrix, const Value& reader);

}  // namespace rewrite
