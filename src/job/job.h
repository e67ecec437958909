#pragma once

#include "interpreter/graph/function_ref.h"
#include "interpreter/language/pack.h"
#include "rewrite/rewrite.h"
#include "src/job/summary.h"
#include "src/model/load.h"

namespace rewrite {

/// The main job: rewrites a model, reports on it, checks it if asked to, and hands it to `write`.
/// Throws Error for a finding, and InputError.
Summary run_job(const RuleSet& rules, ModelSource& source, const Options& options,
                FunctionRef<void(const Model&)> write);

/// For a process that ends after its job: freeing a graph node by node takes a tenth of the time.
void leave_graphs_to_exit();

}  // namespace rewrite
