#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <optional>
#include <vector>

#include "interpreter/engine/folder.h"
#include "interpreter/language/rule.h"

namespace rewrite {

/// Finds the lowerings that lead from a node that a target refuses to nodes that it accepts.
class Fallbacks {
 public:
  /// The nodes by which a function defines a node, or nothing.
  using Expand = std::function<std::optional<std::vector<Node*>>(Node&)>;

  Fallbacks(Catalog& catalog, Folder& folder, Expand expand)
      : catalog_(catalog), folder_(folder), expand_(std::move(expand)) {}

  /// In the order in which they are preferred.
  void add(const Rule& rule) { rules_.push_back(&rule); }

  /// The rule that starts the shortest way for a node. Null if it is not refused, or has no way.
  const Rule* first_step(Node& node);

 private:
  const Rule* step_within(Node& node, int steps);
  bool are_within(const std::vector<Node*>& nodes, int steps);

  Catalog& catalog_;
  Folder& folder_;
  Expand expand_;
  std::vector<const Rule*> rules_;
};

}  // namespace rewrite
