#pragma once

#include <vector>

#include "interpreter/language/pack.h"
#include "rewrite/rewrite.h"

namespace rewrite {

/// Which rules, passes and targets the options leave on.
class Selection {
 public:
  /// Throws InputError for an option that is no choice, or a pattern that selects nothing.
  Selection(const Options& options, const RuleSet& rules);

  bool includes(const Description& description) const;
  /// Whether it is off only because its target was not asked for.
  bool holds_back(const Description& description) const;
  Numerics numerics() const { return numerics_; }
  const std::vector<const Target*>& targets() const { return targets_; }
  bool has_target(std::string_view name) const;
  /// Whether it is one of the rules of `--quantize`, which run after all others.
  bool quantizes(const Description& description) const {
    return !quantizer_.empty() && description.target == quantizer_;
  }
  /// Whether some target lacks operators.
  bool is_restricted() const;
  /// Those that hold with the targets.
  const Declarations& declarations() const { return declarations_; }

 private:
  bool allows(const Description& description) const;

  const Options& options_;
  Numerics numerics_;
  std::vector<const Target*> targets_;
  Declarations declarations_;
  std::string quantizer_;
};

}  // namespace rewrite
