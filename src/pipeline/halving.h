#pragma once

#include "src/pipeline/gauge.h"

namespace rewrite {

/// Does what `--float16` asks for, and leaves wide the nodes that would break the budget.
void convert_to_halves(const Task& task, Rewriting& rewriting, const Gauge& gauge,
                       Summary::Narrowing& result);

}  // namespace rewrite
