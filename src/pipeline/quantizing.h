#pragma once

#include "src/pipeline/gauge.h"

namespace rewrite {

/// Runs the rules of `--quantize`, with a scheme for each weighted node that a search has chosen.
void quantize(const Task& task, Rewriting& rewriting, const Gauge& gauge,
              Summary::Narrowing& result);

}  // namespace rewrite
