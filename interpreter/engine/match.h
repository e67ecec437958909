#pragma once

#include <string>
#include <vector>

#include "interpreter/language/evaluate.h"
#include "interpreter/language/rule.h"

namespace rewrite {

struct Match {
  const Rule* rule = nullptr;
  Node* root = nullptr;
  /// The root comes first. A node that two calls matched is there twice.
  std::vector<Node*> nodes;
  /// For each node, the call that matched it.
  std::vector<const Term*> calls;
  /// One for each of the rule's variables.
  std::vector<Binding> bindings;
};

/// Why a rule did not fire at a node.
struct Miss {
  /// In the order in which they are tried, so a later one is a nearer miss.
  enum class Stage : uint8_t { pattern, types, readers, where, opset, no_form, contradiction };

  Stage stage = Stage::pattern;
  /// How far it got within the stage.
  size_t progress = 0;
  /// The part of the rule that refused.
  Span span;
  std::string reason;

  bool is_nearer_than(const Miss& other) const {
    return std::pair(stage, progress) > std::pair(other.stage, other.progress);
  }
};

}  // namespace rewrite
