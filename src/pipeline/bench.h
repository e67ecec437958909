#pragma once

#include "src/measure/feeds.h"
#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Times the original and the rewritten model in the runtime, as a user would run them. Throws
/// Error if one cannot run. Without a sample, one is made up.
Summary::Bench bench_result(const Task& task, Rewriting& rewriting, const Sample* given);

}  // namespace rewrite
