#pragma once

#include <set>
#include <string>

#include "interpreter/language/definitions.h"
#include "interpreter/language/rule.h"
#include "interpreter/language/yaml_fields.h"

// The parts of a pack that name things for its rules.
namespace rewrite {

/// Reads `parameters`, `define` and `patterns` on top of what `definitions` has imported. Adds the
/// names of its parameters to `parameters`. Throws InputError for a setting of the wrong type.
void load_definitions(const Fields& pack, const Settings& settings, Definitions& definitions,
                      std::set<std::string>& parameters, Faults& faults);

}  // namespace rewrite
