#pragma once

#include "src/measure/part.h"
#include "src/search/sites.h"

// The parts of a model that `--tune` times.
namespace rewrite {

/// Some places of one rule, with the cheap nodes around them: the runtime may fuse those in, and a
/// change of layout may cancel through them.
struct Region {
  const Rule* rule = nullptr;
  /// Where the rule would fire.
  std::vector<Node*> sites;
  /// What it would replace.
  std::vector<Node*> matched;
  /// Those and their surroundings, in order.
  std::vector<Node*> nodes;

  /// What the rest of the model reads of it.
  std::vector<Value*> results() const;
  /// Equal for regions that differ only in their weights and their place.
  std::string kind(const Recording& recording) const;
};

/// Places of one rule whose surroundings touch.
struct Chain {
  Region whole;
  /// Each place alone.
  std::vector<Region> links;
};

/// Those of the main graph.
std::vector<Chain> find_chains(std::span<const Rule* const> rules, Catalog& catalog);

}  // namespace rewrite
