#pragma once

#include <set>

#include "interpreter/language/rule.h"

// The shape of a checked pattern as a whole, which the matcher and lint's generator both follow.
// All of these throw PackError.
namespace rewrite {

/// The variables that every match of a line binds, its outputs included.
std::set<int> certain_slots(const Rule& rule, int line);

/// Finds the roots, how each is reached from those before it, and the size of the pattern.
void connect_roots(Rule& rule);

/// The ways from some variables down to a line. Each of them must be certain there.
std::vector<Link> links_to(const Rule& rule, int line, const std::set<int>& slots);

/// Sets `Rule::splice` if the rule has that form.
void find_splice(Rule& rule);

}  // namespace rewrite
