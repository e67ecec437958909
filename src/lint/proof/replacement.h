#pragma once

#include "src/lint/proof/bindings.h"

namespace rewrite::proof {

/// Builds a rule's `replace` as the engine would, proving that each new node can run. Returns the
/// old and the new tensor of each result. Throws DeadEnd where the engine makes no rewrite.
std::vector<std::pair<Array*, Array*>> build_results(World& world, const Rule& rule,
                                                     Semantics& semantics, Bindings& bindings);

}  // namespace rewrite::proof
