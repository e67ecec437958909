#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <queue>
#include <stdexcept>
#include <string>
#include <vector>

#include "interpreter/engine/pass.h"
#include "interpreter/engine/sketch.h"

namespace rewrite {

/// Rules that undo each other or grow the graph without bound.
class NeverEnds : public std::runtime_error {
 public:
  NeverEnds(const std::string& message, std::vector<std::string> culprits)
      : std::runtime_error(message), ids(std::move(culprits)) {}
  std::vector<std::string> ids;
};

/// Sees each change before it is made, with the nodes that it matched.
using ChangeWatcher =
    std::function<void(const Description&, const Replacement&, std::span<Node* const>)>;

struct DriverOptions {
  int64_t max_changes = std::numeric_limits<int64_t>::max();
  /// How often one place may be rewritten without the graph getting smaller.
  uint32_t patience = 1000;
  GrowthBudget growth;
  bool keep_examples = false;
  /// Called now and then with the number of changes so far.
  std::function<void(int64_t)> progress;
  ChangeWatcher watch;
};

struct Tally {
  const Description* description = nullptr;
  int64_t count = 0;
  std::optional<Example> example;
};

/// A change that was not made because the file would have grown too much.
struct Oversize {
  std::string id;
  std::string node;
  int64_t bytes = 0;
};

/// Runs passes to a fixed point. Of all the places where a rule applies, the one whose rule runs
/// first is rewritten, and then only its neighbours are looked at again.
class Driver final : private EditListener {
 public:
  /// The model must have its facts. Passes that run at once do so in the order given.
  Driver(Catalog& catalog, std::vector<Pass*> passes, DriverOptions options = {});

  /// Runs the passes of the stages up to this one. Throws NeverEnds.
  void run(Stage last = Stage::narrow);

  /// One for each pass.
  const std::vector<Tally>& tallies() const { return tallies_; }
  int64_t change_count() const { return changes_; }
  struct Change {
    const Description* description = nullptr;
    /// Empty for a change to constants only.
    std::string node;
  };
  /// The change that reached `max_changes`, if one did.
  const Change& last_change() const { return last_change_; }
  /// Those whose nodes are still there, largest first.
  std::vector<Oversize> oversize() const;

 private:
  struct Option {
    uint32_t rank;
    Signature required;
  };
  struct Candidate {
    uint32_t rank;
    /// Decides within a rank: the node's order, unless its pass wants another.
    uint64_t order;
    uint32_t id;
    Node* node;
    bool operator<(const Candidate& other) const {
      return std::tie(rank, order, id) > std::tie(other.rank, other.order, other.id);
    }
  };

  bool before_change(const Replacement& replacement, std::span<Node* const> matched) override;
  void too_large(const Node& root, int64_t bytes) override;
  bool exhausted() const { return changes_ >= options_.max_changes; }
  void drain();
  void visit(const Worklist::Item& item);
  /// Queues the node for the first pass from `first_rank` on that wants it.
  void offer(Node& node, uint32_t first_rank);
  bool run_pass(uint32_t rank, Node& node);
  const std::vector<Option>& options_for(const Operator* op);
  [[noreturn]] void fail_endless(const Node& node) const;

  Model& model_;
  std::vector<Pass*> passes_;
  DriverOptions options_;
  Worklist worklist_;
  Editor editor_;
  std::vector<Tally> tallies_;
  uint32_t first_queued_rank_ = 0;
  /// The first pass that does not simplify, and the first whose stage has not come.
  uint32_t first_late_rank_ = 0;
  uint32_t rank_limit_ = 0;
  /// For each rank, the first that has a lower priority.
  std::vector<uint32_t> level_ends_;
  /// Passes from this rank on wait for their turn before they are even asked.
  uint32_t level_end_ = 0;
  std::deque<std::optional<std::vector<Option>>> by_operator_;
  std::priority_queue<Candidate> candidates_;
  /// For each node, the best rank with which it is queued.
  std::vector<uint32_t> queued_ranks_;
  /// For each `Node::order`, its rewrites that did not shrink the graph.
  std::vector<uint32_t> idle_rewrites_;
  std::deque<uint32_t> recent_;
  uint32_t current_rank_ = 0;
  Change last_change_;
  std::map<const Node*, Oversize> oversize_;
  int64_t changes_ = 0;
  size_t node_limit_;
};

}  // namespace rewrite
