#pragma once

#include <memory>

#include "interpreter/language/pack.h"
#include "interpreter/language/yaml_fields.h"

namespace rewrite {

/// Reads one item of a pack's `rules`, with the operators and targets of `set`. What is wrong with
/// it goes to `faults`, and the rule is then incomplete. Throws PackError if it is no map.
std::unique_ptr<Rule> load_rule(const YamlNode& node, const std::optional<Fields>& defaults,
                                const Definitions& definitions, const RuleSet& set, Faults& faults);

/// The same as an outline, where that is possible. `set` must outlive it.
std::unique_ptr<Rule> outline_rule(const YamlNode& node, const std::optional<Fields>& defaults,
                                   const Definitions& definitions,
                                   const std::shared_ptr<const RuleSet>& set, Faults& faults);

/// Reads one item of a target's `refuses` or `avoids`, as a rule whose message is its `why`.
std::unique_ptr<Rule> load_form(const YamlNode& node, const Definitions& definitions,
                                const Declarations& declarations, Faults& faults);

/// Throws PackError unless a loaded pack declares the target that this node names.
void require_target(const YamlNode& node, const RuleSet& set);

}  // namespace rewrite
