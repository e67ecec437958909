#pragma once

#include "interpreter/graph/model.h"

namespace rewrite {

/// Whether a node that reads the result of a Transpose should work in the layout from before it.
///
/// The nodes around the Transpose that could work in either layout form a region. Each gets the
/// layout with which the region needs the fewest Transposes, and stays as it is in a tie.
bool lifting_pays(const Value& transposed, const Node& reader, int64_t opset);

}  // namespace rewrite
