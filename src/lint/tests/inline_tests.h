#pragma once

#include <optional>
#include <vector>

#include "interpreter/language/rule.h"
#include "src/lint/search/instance.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

/// Runs one of a rule's tests, and adds its graph to `seeds`. Returns its failure, if any.
std::optional<Diagnostic> run_inline_test(const Rule& rule, const InlineTest& test,
                                          const Declarations& declarations, NodeRunner& runner,
                                          std::vector<Instance>& seeds);

}  // namespace rewrite
