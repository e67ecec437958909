#pragma once

#include <vector>

#include "interpreter/language/pack.h"
#include "src/lint/search/instance.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

/// Unused variables, missing tests, undeclared operators, and a replacement with no form.
std::vector<Diagnostic> check_statically(const Rule& rule, const Declarations& declarations,
                                         bool with_defaults);

/// Whether another rule always goes first, and whether the rules end, judged on instances at which
/// this one fires.
std::vector<Diagnostic> check_against_others(const Rule& rule, const RuleSet& rules,
                                             std::span<const Instance> instances,
                                             NodeRunner& runner);

}  // namespace rewrite
