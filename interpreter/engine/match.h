#pragma once

#include <string>
#include <vector>

#include "interpreter/graph/hash_map.h"
#include "interpreter/language/evaluate.h"
#include "interpreter/language/rule.h"

namespace rewrite {

struct Match {
  const Rule* rule = nullptr;
  /// Where the match started: the node of the last line.
  Node* root = nullptr;
  /// That one, and those of the other lines that no later line reads.
  std::vector<Node*> roots;
  /// The root comes first. A node that two calls matched is there twice.
  std::vector<Node*> nodes;
  /// For each node, the call that matched it.
  std::vector<const Term*> calls;
  /// One for each of the rule's variables.
  std::vector<Binding> bindings;
  /// Nodes that earlier matches of the same step have taken, and that no longer count as readers.
  const HashSet<const Node*>* absorbed = nullptr;

  /// The rule's `opset` is not held against it.
  bool at_any_opset = false;

  /// The text of its rule's `warning`, `error` or `why`; empty if it has none.
  std::string message(const Model& model) const {
    if (!rule->message) return {};
    std::string text = rule->message->texts[0];
    for (size_t i = 0; i < rule->message->values.size(); ++i)
      text += evaluate(rule->message->values[i], environment(model)).text() +
              rule->message->texts[i + 1];
    return text;
  }

  Environment environment(const Model& model) const {
    return {bindings, model.opset(), model.anonymous, model.targets, model.calibration};
  }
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
  /// Of the stage `where`: the key under which the condition stands.
  Statement::Key key = Statement::Key::where;

  bool is_nearer_than(const Miss& other) const {
    return std::pair(stage, progress) > std::pair(other.stage, other.progress);
  }
};

}  // namespace rewrite
