#include "interpreter/engine/partners.h"

#include <algorithm>

namespace rewrite {
namespace {

constexpr size_t most_scanned = 32;
/// Trying every pair of more readers of one operator would take quadratic time.
constexpr size_t most_tried = 256;
constexpr size_t tried_on_each_side = 8;

void add_readers(Value& value, const Operator* op, uint32_t near, Reach reach,
                 std::vector<Node*>& found) {
  if (value.uses.size() <= most_scanned) {
    for (const Use& use : value.uses) {
      if (!op || use.node->op == op) found.push_back(use.node);
    }
    return;
  }
  std::map<uint32_t, Node*>& readers = Model::readers_of(value, op);
  const size_t each_side =
      reach == Reach::all || readers.size() <= most_tried ? readers.size() : tried_on_each_side;
  auto next = readers.lower_bound(near);
  const size_t first = found.size();
  for (auto after = next; found.size() - first < each_side && after != readers.begin();) {
    const auto previous = std::prev(after);
    if (previous->second->linked) {
      found.push_back((after = previous)->second);
    } else {
      readers.erase(previous);
    }
  }
  for (size_t taken = 0; taken <= each_side && next != readers.end();) {
    if (next->second->linked) {
      found.push_back((next++)->second);
      ++taken;
    } else {
      next = readers.erase(next);
    }
  }
}

void keep_each_once(std::vector<Node*>& nodes) {
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
}

}  // namespace

std::vector<Node*> find_partners(const Match& match, std::span<const Link> links, Reach reach) {
  const auto reader_count = [&](const Link& link) {
    const Value* value = match.bindings[link.slot].value;
    return value ? value->uses.size() : SIZE_MAX;
  };
  const Link& link = *std::ranges::min_element(links, {}, reader_count);
  Value* start = match.bindings[link.slot].value;
  std::vector<Node*> partners;
  if (!start) return partners;
  for (const std::vector<const Operator*>& path : link.paths) {
    std::vector<Node*> level;
    if (path.empty() && start->producer) level.push_back(start->producer);
    if (!path.empty()) add_readers(*start, path[0], match.root->id, reach, level);
    for (size_t step = 1; step < path.size(); ++step) {
      keep_each_once(level);
      for (const Node* node : std::exchange(level, {})) {
        for (Value* output : node->outputs) {
          if (output) add_readers(*output, path[step], match.root->id, reach, level);
        }
      }
    }
    std::ranges::copy_if(level, std::back_inserter(partners), [&](const Node* node) {
      return node->scope == match.root->scope && std::ranges::count(match.nodes, node) == 0;
    });
  }
  keep_each_once(partners);
  return partners;
}

}  // namespace rewrite
