#pragma once

#include "src/measure/reference.h"
#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Does what `--quantize` or `--float16` asks for to a rewritten model. With a reference it
/// measures the error. Throws Error if that is gross, or the budget cannot be met.
void reduce_precision(const Task& task, Rewriting& rewriting, const Reference* reference,
                      Summary& summary);

}  // namespace rewrite
