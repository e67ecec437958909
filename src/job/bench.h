#pragma once

#include "src/job/rewriting.h"

namespace rewrite {

/// Times the original and the rewritten model in the runtime, as a user would run them. Throws
/// Error if one cannot run.
Summary::Bench bench_result(const Task& task, Rewriting& rewriting);

}  // namespace rewrite
