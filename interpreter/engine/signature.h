#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "interpreter/language/rule.h"

namespace rewrite {

/// A hash set of the operators, constants and numbers a few steps above a node. It rules out nearly
/// every rule that cannot match there at the cost of a few instructions.
struct Signature {
  std::array<uint64_t, 8> words{};

  static Signature of(const Node& node);

  /// Every match of the rule at a node of this operator has one of these. Empty if it has no such
  /// root.
  static std::vector<Signature> required_by(const Rule& rule, const Operator* root);

  bool covers(const Signature& required) const {
    uint64_t missing = 0;
    for (size_t i = 0; i < words.size(); ++i) missing |= required.words[i] & ~words[i];
    return missing == 0;
  }
};

/// Whether the guards that read nothing but this `@op` let it be that operator.
bool admits_operator(const Rule& rule, int slot, const Operator* op);

}  // namespace rewrite
