#pragma once

#include <cstdint>
#include <queue>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// The nodes that wait to be looked at, earliest in the graph first.
class Worklist {
 public:
  struct Item {
    Node* node = nullptr;
    /// The facts of its inputs have changed since it was inferred.
    bool stale = false;
  };

  /// Starts a pass over nodes that are in order.
  void fill(std::vector<Node*> sorted);
  void add(Node& node, bool stale = false);
  /// Adds the readers of a value, and theirs as far down as any match looked at it from.
  void add_readers(const Value& value, bool stale);

  /// No node once there is none left. A node with very many inputs comes back only with
  /// `wide_too`, as looking at it after each change to an input would take quadratic time.
  Item next(bool wide_too);

 private:
  struct State {
    bool queued = false;
    bool stale = false;
    uint16_t walked_depth = 0;
    uint32_t walk = 0;
  };
  struct Entry {
    uint64_t key;
    Node* node;
    bool operator<(const Entry& other) const { return key > other.key; }
  };

  State& state(const Node& node);
  void walk(const Value& value, int depth, bool stale);

  std::vector<State> states_;
  std::vector<Node*> sweep_;
  size_t swept_ = 0;
  std::priority_queue<Entry> again_;
  std::vector<Node*> wide_;
  uint32_t walks_ = 0;
};

}  // namespace rewrite
