#pragma once

#include "rewrite/rewrite.h"

namespace rewrite {

/// The bytes that new constants may add to a model of this size. Throws InputError for a
/// `max_growth` that is no amount.
int64_t growth_limit(const Options& options, int64_t input_bytes, bool is_external);

}  // namespace rewrite
