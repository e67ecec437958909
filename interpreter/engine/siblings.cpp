// The part of matcher.h that gathers all the siblings of one form into one match.
#include <algorithm>
#include <cmath>

#include "interpreter/engine/guards.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/engine/partners.h"

namespace rewrite {
namespace {

constexpr size_t smallest_remembered_group = 16;

/// The match of all of them. `lists` holds the tensors that its bindings point to.
Match gather(const std::vector<const Match*>& members, std::vector<std::vector<Value*>>& lists) {
  Match all{.rule = members[0]->rule, .root = members[0]->root, .bindings = members[0]->bindings};
  for (const Match* member : members) {
    all.roots.push_back(member->root);
    std::ranges::copy(member->nodes, std::back_inserter(all.nodes));
    std::ranges::copy(member->calls, std::back_inserter(all.calls));
  }
  lists.resize(all.bindings.size());
  for (size_t slot = 0; slot < all.bindings.size(); ++slot) {
    const Variable& variable = all.rule->variables[slot];
    if (!variable.gathered) continue;
    Datum::List items;
    for (const Match* member : members) {
      if (variable.kind == Variable::Kind::tensors) {
        lists[slot].push_back(member->bindings[slot].value);
      } else {
        items.push_back(member->bindings[slot].read());
      }
    }
    all.bindings[slot] = {.bound = true, .values = lists[slot], .datum = std::move(items)};
    if (variable.kind == Variable::Kind::tensors)
      all.bindings[slot].reads = Binding::Reads::tensors;
  }
  return all;
}

}  // namespace

std::optional<Matcher::Sibling> Matcher::match_sibling(const Rule& rule, Node& node,
                                                       const Match* first,
                                                       std::vector<Miss>* misses) {
  start(rule, node, misses);
  for (size_t slot = 0; first && slot < rule.variables.size(); ++slot) {
    if (!rule.variables[slot].gathered) match_.bindings[slot] = first->bindings[slot];
  }
  std::optional<Sibling> sibling;
  roots(0, [&] {
    if (probe_) return (probe_ = true, false);
    if (!passes(check_operands(match_, misses != nullptr)) ||
        !passes(check_where(match_, rule.siblings->where, model_, misses != nullptr)))
      return false;
    const std::optional<Expression>& order = rule.siblings->order;
    const double key =
        order ? evaluate(*order, match_.environment(model_)).number().value_or(NAN) : 0;
    if (std::isnan(key))
      return miss(order->span, [] { return "this sibling has no place in the order"; });
    sibling = {key, match_};
    return true;
  });
  return sibling;
}

bool Matcher::match_siblings(const Rule& rule, Node& root, Accept accept,
                             std::vector<Miss>* misses) {
  if (const auto refused = refused_siblings_.find({&rule, &root});
      refused != refused_siblings_.end() && model_.node_id_bound() < refused->second)
    return false;
  const std::optional<Sibling> first = match_sibling(rule, root, nullptr, misses);
  if (!first) return false;
  std::vector<Sibling> siblings{*first};
  for (Node* node : find_partners(first->match, rule.siblings->links, Reach::all)) {
    if (auto sibling = match_sibling(rule, *node, &first->match, nullptr))
      siblings.push_back(std::move(*sibling));
  }
  misses_ = misses;
  if (siblings.size() < 2)
    return passes(Miss{Miss::Stage::readers, 0, rule.root().term.span, "it has no siblings"});
  std::ranges::sort(siblings, {}, [](const Sibling& each) {
    return std::tuple(each.key, each.match.root->order, each.match.root->id);
  });
  std::vector<const Match*> members;
  members.reserve(siblings.size());
  for (const Sibling& sibling : siblings) members.push_back(&sibling.match);
  std::vector<std::vector<Value*>> lists;
  Match all = gather(members, lists);
  if (passes(check_conditions(all, model_, misses != nullptr)) && accept(all)) return true;
  // Each member would otherwise gather all the others again.
  for (size_t i = 0; i < all.roots.size() && all.roots.size() >= smallest_remembered_group; ++i)
    refused_siblings_[{&rule, all.roots[i]}] = model_.node_id_bound() + all.roots.size();
  return false;
}

}  // namespace rewrite
