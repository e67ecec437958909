#pragma once

#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Adds what the `warning` rules say of the rewritten model to the summary. Throws Error for what
/// an `error` rule reports, and for nodes that a target refuses.
void require_acceptable(const Task& task, Rewriting& rewriting, Summary& summary);

/// Adds what else is to be said of the finished model to the summary's warnings.
void review_result(const Task& task, Rewriting& rewriting, Summary& summary);

}  // namespace rewrite
