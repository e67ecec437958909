#pragma once

#include <optional>
#include <set>
#include <string>

#include "interpreter/graph/operator.h"

namespace rewrite {

/// Something that runs models, as a pack declares it.
struct Target {
  std::string name;
  std::string doc;
  std::set<const Operator*> lacked;
  /// All that it runs, where that is the shorter list.
  std::optional<std::set<const Operator*>> had;

  bool lacks(const Operator* op) const {
    return lacked.contains(op) || (had && !had->contains(op) && !op->is("Constant"));
  }
  bool is_restricted() const { return had || !lacked.empty(); }
};

}  // namespace rewrite
