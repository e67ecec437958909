#include "interpreter/engine/driver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr uint32_t not_queued = std::numeric_limits<uint32_t>::max();
constexpr size_t remembered_changes = 64;
constexpr int64_t changes_per_progress = 1024;

template <class T>
T& grown(std::vector<T>& table, size_t index, T filler) {
  if (index >= table.size()) table.resize(index + 1, filler);
  return table[index];
}

}  // namespace

Driver::Driver(Catalog& catalog, std::vector<Pass*> passes, DriverOptions options)
    : model_(catalog.model()),
      passes_(std::move(passes)),
      options_(std::move(options)),
      editor_(catalog, worklist_, *this),
      node_limit_(100'000 + 100 * model_.linked_count()) {
  const auto queued = std::ranges::stable_partition(passes_, [](const Pass* pass) {
    return pass->description().priority == Pass::at_once && pass->size() == 0;
  });
  std::ranges::sort(queued, [](const Pass* a, const Pass* b) {
    return runs_before(a->description(), a->size(), b->description(), b->size());
  });
  first_queued_rank_ = static_cast<uint32_t>(passes_.size() - queued.size());
  for (const Pass* pass : passes_) {
    tallies_.push_back({&pass->description()});
    first_target_rank_ += pass->description().target.empty();
  }
  level_ends_.resize(passes_.size());
  for (auto rank = static_cast<uint32_t>(passes_.size()), end = rank; rank-- > 0;) {
    level_ends_[rank] = end;
    if (rank == first_target_rank_ || (rank > 0 && passes_[rank - 1]->description().priority !=
                                                       passes_[rank]->description().priority))
      end = rank;
  }
}

void Driver::run(bool with_targets, bool confirm) {
  const auto rank_limit = with_targets ? static_cast<uint32_t>(passes_.size()) : first_target_rank_;
  if (!std::exchange(started_, true)) {
    for (current_rank_ = 0; current_rank_ < passes_.size(); ++current_rank_)
      passes_[current_rank_]->start(editor_);
    worklist_.fill(all_sorted_nodes(*model_.graph));
  }
  int64_t settled_at = changes_;
  drain(rank_limit);
  // Neighbours are revisited as far as matches looked. One more look at all proves the fixed point.
  while (confirm && changes_ != settled_at && !exhausted()) {
    settled_at = changes_;
    worklist_.fill(all_sorted_nodes(*model_.graph));
    drain(rank_limit);
  }
}

void Driver::drain(uint32_t rank_limit) {
  while (!exhausted()) {
    const bool has_candidate = !candidates_.empty() && candidates_.top().rank < rank_limit;
    if (const Worklist::Item item =
            worklist_.next(!has_candidate || candidates_.top().rank >= first_target_rank_);
        item.node) {
      visit(item);
      continue;
    }
    if (!has_candidate) return;
    const Candidate candidate = candidates_.top();
    candidates_.pop();
    if (!candidate.node->linked || queued_ranks_[candidate.id] != candidate.rank) continue;
    queued_ranks_[candidate.id] = not_queued;
    level_end_ = level_ends_[candidate.rank];
    if (!run_pass(candidate.rank, *candidate.node)) offer(*candidate.node, candidate.rank + 1);
  }
}

void Driver::visit(const Worklist::Item& item) {
  Node& node = *item.node;
  if (item.stale) editor_.refresh(node);
  for (uint32_t rank = 0; rank < first_queued_rank_ && node.linked; ++rank) run_pass(rank, node);
  if (node.linked && !node.kept) offer(node, first_queued_rank_);
}

void Driver::offer(Node& node, uint32_t first_rank) {
  const std::vector<Option>& options = options_for(node.op);
  uint32_t& queued = grown(queued_ranks_, node.id, not_queued);
  if (options.empty()) return;
  const Signature signature = Signature::of(node);
  uint32_t asked = not_queued;
  for (auto option = std::ranges::lower_bound(options, first_rank, {}, &Option::rank);
       option != options.end() && option->rank < queued; ++option) {
    if (!signature.covers(option->required) || std::exchange(asked, option->rank) == option->rank)
      continue;
    // By the time a lower priority has its turn, most nodes are gone or have changed.
    if (option->rank < level_end_ && !passes_[option->rank]->wants(node)) continue;
    queued = option->rank;
    candidates_.push({option->rank, node.order, node.id, &node});
  }
}

bool Driver::run_pass(uint32_t rank, Node& node) {
  current_rank_ = rank;
  const size_t nodes_before = model_.linked_count();
  if (!passes_[rank]->run(node, editor_)) return false;
  if (model_.linked_count() >= nodes_before && rank >= first_queued_rank_) {
    // Every endless run has endlessly many of these, and there are only so many places.
    if (++grown(idle_rewrites_, node.order, 0U) > options_.patience ||
        model_.linked_count() > node_limit_)
      fail_endless(node);
  }
  if (node.linked) worklist_.add(node);
  return true;
}

const std::vector<Driver::Option>& Driver::options_for(const Operator* op) {
  if (op->index >= by_operator_.size()) by_operator_.resize(op->index + 1);
  std::optional<std::vector<Option>>& cached = by_operator_[op->index];
  if (cached) return *cached;
  std::vector<Option>& options = cached.emplace();
  for (uint32_t rank = first_queued_rank_; rank < passes_.size(); ++rank) {
    for (const Signature& required : passes_[rank]->requirements(op))
      options.push_back({rank, required});
  }
  return options;
}

bool Driver::before_change(const Node* root, std::span<Node* const> matched, const Patch& patch) {
  if (exhausted()) return false;
  Tally& tally = tallies_[current_rank_];
  if (root && options_.keep_examples && !tally.example)
    tally.example = Example::of(*root, matched, patch);
  ++tally.count;
  ++changes_;
  if (exhausted()) last_change_ = tally.description->id + (root ? " at " + root->describe() : "");
  recent_.push_back(current_rank_);
  if (recent_.size() > remembered_changes) recent_.pop_front();
  if (options_.progress && changes_ % changes_per_progress == 0) options_.progress(changes_);
  return true;
}

void Driver::fail_endless(const Node& node) const {
  std::set<std::string> ids;
  for (const uint32_t rank : recent_) {
    if (std::ranges::count(recent_, rank) > 1 || rank == current_rank_)
      ids.insert(passes_[rank]->description().id);
  }
  throw NeverEnds(fmt::format("these rules never end, as they undo each other or grow the graph "
                              "without bound: {} (at a {} node)",
                              fmt::join(ids, ", "), node.op->full_name()),
                  {ids.begin(), ids.end()});
}

}  // namespace rewrite
