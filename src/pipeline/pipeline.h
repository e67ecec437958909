#pragma once

#include <absl/functional/function_ref.h>

#include "interpreter/language/pack.h"
#include "rewrite/rewrite.h"
#include "src/model/load.h"
#include "src/pipeline/summary.h"

namespace rewrite {

/// The main job: rewrites a model, reports on it, checks it if asked to, and hands it to `write`,
/// which returns its size. Throws Error for a finding, and InputError.
Summary run_pipeline(const RuleSet& rules, ModelSource& source, const Options& options,
                     absl::FunctionRef<int64_t(const Model&)> write);

}  // namespace rewrite
