#pragma once

#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Adds what is to be said of the rewritten model to the summary's warnings. Throws Error for what
/// an `error` rule reports, and for operators that a target lacks.
void review_result(const Task& task, Rewriting& rewriting, Summary& summary);

}  // namespace rewrite
