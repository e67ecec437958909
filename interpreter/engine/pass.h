#pragma once

#include <limits>
#include <vector>

#include "interpreter/engine/editor.h"
#include "interpreter/engine/signature.h"

namespace rewrite {

/// A way of changing the graph: a rule, or code for what no pattern can say.
class Pass {
 public:
  /// A pass of this priority runs as soon as a node is looked at, without asking `wants`.
  static constexpr int64_t at_once = std::numeric_limits<int64_t>::max();

  virtual ~Pass() = default;
  virtual const Description& description() const = 0;
  /// Of its pattern, which decides between equal priorities.
  virtual int size() const { return 0; }
  /// It needs to see one of these above a node of this operator. Empty if it never applies to one.
  virtual std::vector<Signature> requirements(const Operator* /*op*/) const {
    return {Signature{}};
  }

  virtual void start(Editor& /*editor*/) {}
  /// Called before every node is looked at once more.
  virtual void forget() {}
  /// Whether its places are taken oldest node first, and not in the order of the graph. What merges
  /// siblings in pairs then builds a balanced tree.
  virtual bool prefers_old_nodes() const { return false; }
  /// Whether it had better wait at this node until later ones have had their turn.
  virtual bool defers(Node& /*node*/) { return false; }
  /// Whether `run` is worth a turn at this node.
  virtual bool wants(Node& /*node*/) { return true; }
  /// Returns whether it changed anything.
  virtual bool run(Node& node, Editor& editor) = 0;
};

}  // namespace rewrite
