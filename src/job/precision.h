#pragma once

#include "src/job/rewriting.h"
#include "src/runtime/reference.h"

namespace rewrite {

/// Does what `--quantize` or `--float16` asks for to a rewritten model. With a reference it
/// measures the error, and to meet a budget it may put another run in the place of this one. Throws
/// Error if the error is gross, or the budget cannot be met.
Summary::Narrowing reduce_precision(const Task& task, std::unique_ptr<Rewriting>& rewriting,
                                    const Reference* reference);

}  // namespace rewrite
