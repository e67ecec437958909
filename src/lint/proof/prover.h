#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "interpreter/language/rule.h"
#include "src/lint/search/instance.h"

namespace rewrite {

struct Proof {
  bool is_proved = false;
  /// What was covered, or why there is no proof.
  std::string account;
};

/// Tries to prove that wherever the rule's original is defined, its replacement is, and gives the
/// same. `refutes` runs a graph that the solver proposes, and says whether the rule is wrong there.
/// `depth` multiplies the solver's effort.
Proof prove(const Rule& rule, const Declarations& declarations, int64_t newest_opset, int depth,
            absl::FunctionRef<bool(const Instance&)> refutes);

}  // namespace rewrite
