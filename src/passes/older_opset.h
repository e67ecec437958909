#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/facts/catalog.h"

// Converting down. The rules run at the model's own opset, with a target that refuses every node
// which has no form in the older one. What is left then differs only in its spelling.
namespace rewrite {

/// Whether `--opset` asks for that.
bool is_lowered_by_rules(const Model& model, std::optional<int64_t> opset);

Target older_opset_target(int64_t opset);

/// Respells the nodes, none of which that target may refuse. Returns what this has cost, in words.
/// Throws InputError.
std::vector<std::string> lower_opset(Catalog& catalog, int64_t opset,
                                     const Declarations& declarations);

/// Whether converting the node up needs an input to be constant, which the model still computes.
bool waits_for_constant(const Node& node, int64_t opset);

}  // namespace rewrite
