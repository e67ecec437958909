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
/// Counted down from here, deferred candidates come after all others of their rank, last first.
constexpr uint64_t deferred_order = uint64_t{1} << 33;
constexpr size_t remembered_changes = 64;
constexpr int64_t changes_per_progress = 128;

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
      editor_(catalog, worklist_, *this, options_.growth),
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
    first_late_rank_ += pass->description().phase() == 0;
  }
  level_ends_.resize(passes_.size());
  for (auto rank = static_cast<uint32_t>(passes_.size()), end = rank; rank-- > 0;) {
    level_ends_[rank] = end;
    const auto level = [&](uint32_t at) {
      return std::pair(passes_[at]->description().phase(), passes_[at]->description().priority);
    };
    if (rank > 0 && level(rank - 1) != level(rank)) end = rank;
  }
}

void Driver::run(Stage last) {
  rank_limit_ = static_cast<uint32_t>(std::ranges::count_if(passes_, [&](const Pass* pass) {
    return pass->description().phase() <= 2 * static_cast<int>(last) + 1;
  }));
  for (current_rank_ = 0; current_rank_ < passes_.size(); ++current_rank_)
    passes_[current_rank_]->start(editor_);
  // Neighbours are revisited as far as matches looked. One more look at all proves the fixed point.
  for (int64_t settled_at = -1; changes_ != settled_at && !exhausted();) {
    settled_at = changes_;
    for (Pass* pass : passes_) pass->forget();
    worklist_.fill(all_sorted_nodes(*model_.graph));
    drain();
  }
}

void Driver::drain() {
  while (!exhausted()) {
    const bool has_candidate = !candidates_.empty();
    if (const Worklist::Item item =
            worklist_.next(!has_candidate || candidates_.top().rank >= first_late_rank_);
        item.node) {
      visit(item);
      continue;
    }
    if (!has_candidate) return;
    const Candidate candidate = candidates_.top();
    candidates_.pop();
    if (!candidate.node->linked || queued_ranks_[candidate.id] != candidate.rank) continue;
    if (candidate.order <= UINT32_MAX && passes_[candidate.rank]->defers(*candidate.node)) {
      candidates_.push(
          {candidate.rank, deferred_order - candidate.order, candidate.id, candidate.node});
      continue;
    }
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
       option != options.end() && option->rank < std::min(queued, rank_limit_); ++option) {
    if (!signature.covers(option->required) || std::exchange(asked, option->rank) == option->rank)
      continue;
    // By the time a lower priority has its turn, most nodes are gone or have changed.
    if (option->rank < level_end_ && !passes_[option->rank]->wants(node)) continue;
    queued = option->rank;
    const uint32_t order = passes_[queued]->prefers_old_nodes() ? 0 : node.order;
    candidates_.push({queued, order, node.id, &node});
  }
}

bool Driver::run_pass(uint32_t rank, Node& node) {
  current_rank_ = rank;
  const size_t nodes_before = model_.linked_count();
  // A shared weight goes only with its last reader, so narrowing the first makes the file grow.
  editor_.allow_overdraft(passes_[rank]->description().phase() > 2 * static_cast<int>(Stage::fuse));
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

void Driver::too_large(const Node& root, int64_t bytes) {
  oversize_[&root] = {passes_[current_rank_]->description().id, root.describe(), bytes};
}

std::vector<Oversize> Driver::oversize() const {
  std::vector<Oversize> all;
  for (const auto& [node, entry] : oversize_) {
    if (node->linked) all.push_back(entry);
  }
  std::ranges::sort(all, {}, [](const Oversize& each) {
    return std::tuple(-each.bytes, std::string_view(each.node), std::string_view(each.id));
  });
  return all;
}

bool Driver::before_change(const Replacement& replacement, std::span<Node* const> matched) {
  const Node* root = replacement.roots.empty() ? nullptr : replacement.roots[0];
  if (exhausted()) return false;
  Tally& tally = tallies_[current_rank_];
  if (root && options_.keep_examples && !tally.example)
    tally.example = Example::of(replacement, matched);
  if (options_.watch) options_.watch(*tally.description, replacement, matched);
  ++tally.count;
  ++changes_;
  if (exhausted()) last_change_ = {tally.description, root ? root->describe() : ""};
  recent_.push_back(current_rank_);
  if (recent_.size() > remembered_changes) recent_.pop_front();
  if (options_.progress && changes_ % changes_per_progress == 0) options_.progress(changes_);
  return true;
}

void Driver::fail_endless(const Node& node) const {
  std::set<std::string> ids;
  for (const uint32_t rank : recent_) {
    // The cleaning passes only follow what the rules do.
    if ((std::ranges::count(recent_, rank) > 1 && rank >= first_queued_rank_) ||
        rank == current_rank_)
      ids.insert(passes_[rank]->description().id);
  }

  if (ids.size() == 1) {
    throw NeverEnds(fmt::format("this rule never ends, as it matches its own result or grows the "
                                "graph without bound: {} (at a node of {}); "
                                "if it wraps what it matches, give it \"once: true\"",
                                *ids.begin(), node.op->full_name()),
                    {*ids.begin()});
  }
  throw NeverEnds(fmt::format("these rules never end, as they undo each other or grow the graph "
                              "without bound: {} (at a node of {})",
                              fmt::join(ids, ", "), node.op->full_name()),
                  {ids.begin(), ids.end()});
}

}  // namespace rewrite
