#pragma once

#include <cstdint>

#include "interpreter/graph/model.h"

namespace rewrite {

/// Whether every element of an integer tensor provably fits int32. Sizes are taken to.
bool fits_int32(const Value& value);

}  // namespace rewrite
