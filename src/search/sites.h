#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <vector>

#include "interpreter/engine/rule_pass.h"

// The places at which a search decides which rule fires.
namespace rewrite {

struct RuleSite {
  Node* node = nullptr;
  /// Those that match there, in the order in which they would run.
  std::vector<const Rule*> rules;

  /// It outlasts the node, and is the same in a snapshot.
  uint32_t key() const;
  /// Equal for sites that differ only in their weights and their place.
  std::string kind() const;
};

/// The id of a node's first output.
uint32_t site_key(const Node& node);

/// In the order of the graph.
std::vector<RuleSite> find_sites(std::span<const Rule* const> rules, Catalog& catalog);

/// Which rule may fire at each site; null for none.
using Plan = HashMap<uint32_t, const Rule*>;

/// The rules of the sites keep to the plan. Of the others, only those that are no choice fire.
Permit permit_for(Plan plan, std::span<const RuleSite> sites);

}  // namespace rewrite
