#pragma once

#include <memory>
#include <string>
#include <vector>

#include "interpreter/language/pack.h"
#include "interpreter/language/yaml_fields.h"

namespace rewrite {

/// One entry of a pack's `targets`, without its forms. Throws PackError.
Target load_target(const YamlNode& key, const YamlNode& node, const Definitions& definitions,
                   Faults& faults);

/// Completes a target once all are declared. Unless `is_trusted`, its forms are read at once.
void load_forms(Target& target, const YamlNode& node, const Definitions& definitions,
                const RuleSet& set, bool is_trusted, Faults& faults);

/// These targets, with all that they include and all that then choose themselves.
std::vector<std::string> with_implied_targets(const RuleSet& set, std::vector<std::string> chosen,
                                              int64_t asked_opset = 0);

}  // namespace rewrite
