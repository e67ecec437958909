#pragma once

#include <string>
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
  /// The same, whatever its target.
  bool allows(const Description& description) const;
  /// Whether it includes a rule of this stage.
  bool has_stage(Stage stage) const;
  Numerics numerics() const { return numerics_; }

  const std::vector<const Target*>& targets() const { return targets_; }
  bool has_target(std::string_view name) const;
  /// Whether it is one of the rules of `--quantize`.
  bool quantizes(const Description& description) const;
  /// Whether some target cannot run all of ONNX.
  bool is_restricted() const;
  /// Those that hold with the targets.
  const Declarations& declarations() const { return declarations_; }

  /// A flag that was not given, and the targets that it would add.
  struct Prospect {
    std::string flag;
    /// What `--target` calls it; empty for another flag.
    std::string target;
    std::vector<std::string> added;
  };
  /// For each `--target`, and for `--opset` with this number.
  std::vector<Prospect> prospects(int64_t opset) const;
  /// The flags of which one turns a target on.
  std::vector<std::string> flags_for(const std::string& target) const;

 private:
  const Options& options_;
  const RuleSet& rules_;
  Numerics numerics_;
  /// Those that the flags name.
  std::vector<std::string> asked_;
  std::vector<const Target*> targets_;
  /// That of `--quantize`, and those that it includes.
  std::vector<std::string> quantizers_;
  Declarations declarations_;
};

/// The opset with which every built-in fusion can be made, and that the supported runtimes all run.
constexpr int64_t fusing_opset = 23;

}  // namespace rewrite
