#pragma once

#include <string>

#include "interpreter/language/pack.h"
#include "rewrite/rewrite.h"
#include "src/model/load.h"

namespace rewrite {

/// Where a rule matches in a model, and its nearest misses with their reasons.
std::string explain(const std::string& id, const RuleSet& rules, ModelSource& source,
                    const Options& options, size_t most);

}  // namespace rewrite
