#pragma once

#include <vector>

#include "interpreter/language/rule.h"
#include "interpreter/language/yaml.h"

namespace rewrite {

/// Turns a rule's `shapes` into conditions, and a `let` for each name. Throws PackError.
std::vector<Statement> read_shapes(const YamlNode& shapes, Rule& rule);

}  // namespace rewrite
