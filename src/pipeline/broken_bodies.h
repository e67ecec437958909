#pragma once

#include <set>

#include "src/pipeline/rewriting.h"

// A branch that is never taken may hold a node that cannot run. A runtime loads such a model only
// as long as it cannot work out the shapes there.
namespace rewrite {

/// A node in a subgraph that can never run, or null.
const Node* find_broken_node(const Model& model);

/// If the original loads and the result does not: the nodes with such bodies, by their bytes in the
/// model's file.
std::set<const char*> owners_to_shelter(const Task& task, Rewriting& rewriting);

/// Keeps these nodes as they are, with their bodies and all that feeds them.
void shelter(Model& model, const std::set<const char*>& owners);

}  // namespace rewrite
