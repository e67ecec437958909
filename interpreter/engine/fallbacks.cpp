#include "interpreter/engine/fallbacks.h"

#include <algorithm>

#include "interpreter/engine/builder.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/engine/objections.h"

namespace rewrite {
namespace {

constexpr int longest_way = 4;

}  // namespace

const Rule* Fallbacks::first_step(Node& node) {
  if (!find_refusal(node, catalog_)) return nullptr;
  // Always on the shortest way, two lowerings can never undo each other.
  for (int steps = 1; steps <= longest_way; ++steps) {
    if (const Rule* rule = step_within(node, steps)) return rule;
  }
  return nullptr;
}

const Rule* Fallbacks::step_within(Node& node, int steps) {
  const auto leads_there = [&](const Match& match) {
    const auto built = build_replacement(match, catalog_, folder_);
    const auto* replacement = std::get_if<Replacement>(&built);
    return replacement && are_within(replacement->nodes, steps - 1);
  };
  const auto found = std::ranges::find_if(rules_, [&](const Rule* rule) {
    return rule->may_start_at(node.op) && Matcher(catalog_).match(rule->whole(), node, leads_there);
  });
  return found == rules_.end() ? nullptr : *found;
}

bool Fallbacks::are_within(const std::vector<Node*>& nodes, int steps) {
  return std::ranges::all_of(nodes, [&](Node* node) {
    if (!find_refusal(*node, catalog_)) return true;
    if (steps == 0) return false;
    if (step_within(*node, steps)) return true;
    const auto body = expand_(*node);
    return body && are_within(*body, steps - 1);
  });
}

}  // namespace rewrite
