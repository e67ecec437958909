#pragma once

#include "src/measure/feeds.h"
#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Times the original and the rewritten model in the runtime, as a user would run them. Throws
/// Error if one cannot run. Without a sample, one is made up.
Summary::Bench bench_result(const Task& task, Rewriting& rewriting, const Sample* given);

/// That of `--bench-threads`; 0 for all cores.
int timing_threads(const Options& options);

/// Made-up inputs at the sizes of `--bench-dim`. Throws InputError or RuntimeError.
Sample make_timing_sample(const Task& task, const Runtime& runtime);

}  // namespace rewrite
