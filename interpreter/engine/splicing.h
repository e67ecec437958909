#pragma once

#include <optional>

#include "interpreter/engine/folder.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/engine/replacement.h"

namespace rewrite {

/// Applies a rule that has a `Splice` all along the inputs of a wide node, and builds the node
/// once. Empty if nothing matches, or if the new node would not fit.
std::optional<Replacement> splice_inputs(const Rule& rule, Node& root, Matcher& matcher,
                                         Catalog& catalog, Folder& folder);

}  // namespace rewrite
