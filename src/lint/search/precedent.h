#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "interpreter/engine/match.h"
#include "src/lint/search/instance.h"

namespace rewrite {

/// An instance that a rule matched, filed by the parts of the pattern. The generator copies from
/// it, and so gets far into patterns that random draws would never fit.
struct Precedent {
  struct Call {
    const Operator* op;
    std::vector<Attribute> attributes;
    /// Empty for those that are omitted.
    std::vector<std::optional<Instance::Slot>> inputs;
  };

  int64_t opset = 0;
  std::map<const Term*, Call> calls;
  /// The tensors and constants of each variable that has some.
  std::map<int, std::vector<Instance::Slot>> variables;
  /// Which calls and variables it has, and which variables are different tensors.
  std::set<std::pair<uintptr_t, int64_t>> traits;

  /// The match is in a model that was built from the instance.
  Precedent(const Match& match, const Instance& instance);
};

}  // namespace rewrite
