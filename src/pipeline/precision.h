#pragma once

#include "src/pipeline/gauge.h"

namespace rewrite {

/// Does what `--quantize` and `--float16` ask for to a rewritten model, and measures the error.
/// Throws Error if that is gross under `--check`, or the budget cannot be met.
void reduce_precision(const Task& task, Rewriting& rewriting, const Gauge& gauge, Summary& summary);

/// Measures what that has done to the outputs. Throws Error.
void report_precision(const Task& task, const Rewriting& rewriting, const Gauge& gauge,
                      Summary& summary);

}  // namespace rewrite
