#pragma once

#include "src/measure/reference.h"
#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Runs the result in the runtime that each target names, or says that it could not. Throws Error
/// if one refuses it, or gives other outputs than ONNX Runtime does.
void check_in_other_runtimes(const Task& task, Rewriting& rewriting, const Reference& reference,
                             Summary& summary);

}  // namespace rewrite
