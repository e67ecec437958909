#pragma once

#include <variant>

#include "interpreter/engine/folder.h"
#include "interpreter/engine/match.h"
#include "interpreter/engine/replacement.h"

namespace rewrite {

/// Builds the replacement for a match aside, in the form of the model's opset. Constant parts are
/// folded, and every node and result is type-checked. The graph is not touched.
std::variant<Replacement, Miss> build_replacement(const Match& match, Catalog& catalog,
                                                  Folder& folder);

/// For a rule with a `Splice`: only the inputs that take the place of the middle, as the results.
std::optional<Patch> build_middle(const Match& match, Catalog& catalog, Folder& folder);

/// False if the replacement certainly has no form in this model's opsets.
bool may_have_form(const Rule& rule, Catalog& catalog);

}  // namespace rewrite
