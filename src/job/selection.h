#pragma once

#include <vector>

#include "interpreter/language/pack.h"
#include "rewrite/rewrite.h"

namespace rewrite {

/// Which rules and passes the options leave on. The target is a matter for the driver.
class Selection {
 public:
  /// Throws InputError for an option that is no choice, or a pattern that selects nothing.
  Selection(const Options& options, const RuleSet& rules);

  bool includes(const Description& description) const;
  Numerics numerics() const { return numerics_; }

 private:
  const Options& options_;
  Numerics numerics_;
};

}  // namespace rewrite
