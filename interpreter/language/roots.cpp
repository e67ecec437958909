#include "interpreter/language/roots.h"

#include <algorithm>
#include <map>

namespace rewrite {
namespace {

using Slots = std::set<int>;
using Paths = std::set<std::vector<const Operator*>>;

constexpr size_t max_roots = 16;
constexpr size_t max_paths = 256;

class Certainty {
 public:
  explicit Certainty(const Rule& rule) : rule_(rule) {}

  const Slots& of(const Line& line) {
    if (const auto found = known_.find(&line); found != known_.end()) return found->second;
    Slots slots = of(line.term);
    for (const Term& output : line.outputs) {
      if (!output.optional) slots.insert(output.slot);
    }
    slots.erase(-1);
    return known_[&line] = std::move(slots);
  }

 private:
  Slots of(const Term& term) {
    Slots slots;
    if (term.optional) return slots;
    if (term.kind == Term::Kind::choice) {
      slots = of(term.operands[0]);
      for (const Term& each : std::span(term.operands).subspan(1)) {
        const Slots other = of(each);
        std::erase_if(slots, [&](int slot) { return !other.contains(slot); });
      }
      return slots;
    }
    slots = {term.slot, term.rest_slot};
    for (const AttributeTerm& attribute : term.attributes) slots.insert(attribute.value.slot);
    for (const Term& operand : term.operands) slots.merge(of(operand));
    if (const Line* line = rule_.definition_of(term))
      slots.insert(of(*line).begin(), of(*line).end());
    return slots;
  }

  const Rule& rule_;
  std::map<const Line*, Slots> known_;
};

/// The operators that lie between one variable and a term.
class PathFinder {
 public:
  PathFinder(const Rule& rule, int slot) : rule_(rule), slot_(slot) {}

  Paths to(const Term& term) {
    if (term.kind != Term::Kind::call && term.slot == slot_)
      return {std::vector<const Operator*>{}};
    if (const Line* line = rule_.definition_of(term)) {
      if (!known_.contains(line)) known_[line] = to(line->term);
      return known_[line];
    }
    Paths paths;
    for (const Term& operand : term.operands) {
      for (std::vector<const Operator*> path : to(operand)) {
        if (term.kind == Term::Kind::call) path.push_back(term.op);
        paths.insert(std::move(path));
      }
    }
    if (paths.size() > max_paths)
      throw PackError(term.span, "limit",
                      "the roots are joined in more ways than the limit of 256");
    return paths;
  }

 private:
  const Rule& rule_;
  int slot_;
  std::map<const Line*, Paths> known_;
};

/// Collects the lines that a term leads to, and counts the calls of its largest alternative.
int reach(const Rule& rule, const Term& term, std::set<const Line*>& lines) {
  if (const Line* line = rule.definition_of(term); line && lines.insert(line).second)
    return reach(rule, line->term, lines);
  int size = term.kind == Term::Kind::call ? 1 : 0;
  for (const Term& operand : term.operands) {
    const int inner = reach(rule, operand, lines);
    size = term.kind == Term::Kind::choice ? std::max(size, inner) : size + inner;
  }
  return size;
}

int mentions(const Pattern& pattern, int slot) {
  int count = 0;
  for_each_term(pattern, [&](const Term& term) { count += term.slot == slot; });
  return count;
}

bool same_attribute(const AttributeTerm& a, const AttributeTerm& b) {
  const Term& x = a.value;
  const Term& y = b.value;
  return a.name.view() == b.name.view() && x.kind == y.kind &&
         (x.kind == Term::Kind::known ? x.slot == y.slot : are_equal(x.literal, y.literal) == true);
}

}  // namespace

Slots certain_slots(const Rule& rule, int line) { return Certainty(rule).of(rule.match[line]); }

std::vector<Link> links_to(const Rule& rule, int line, const Slots& slots) {
  std::vector<Link> links;
  for (const int slot : certain_slots(rule, line)) {
    const Variable& variable = rule.variables[slot];
    if (!slots.contains(slot) || (variable.kind != Variable::Kind::tensor && !variable.is_constant))
      continue;
    const Paths paths = PathFinder(rule, slot).to(rule.match[line].term);
    if (!paths.empty()) links.push_back({slot, {paths.begin(), paths.end()}});
  }
  // A constant may be an attribute in the model's opset, and an equal one may be another value.
  const auto is_constant = [&](const Link& link) { return rule.variables[link.slot].is_constant; };
  if (!std::ranges::all_of(links, is_constant)) std::erase_if(links, is_constant);
  return links;
}

void connect_roots(Rule& rule) {
  std::vector<int> open;
  std::set<const Line*> reached;
  for (int line = static_cast<int>(rule.match.size()); line-- > 0;) {
    if (reached.contains(&rule.match[line])) continue;
    open.push_back(line);
    rule.size += reach(rule, rule.match[line].term, reached);
  }
  if (open.size() > max_roots)
    throw PackError(rule.root().term.span, "limit",
                    "this pattern has more roots than the limit of 16");
  Slots bound;
  while (!open.empty()) {
    const auto next = std::ranges::find_if(
        open, [&](int line) { return rule.roots.empty() || !links_to(rule, line, bound).empty(); });
    if (next == open.end()) {
      throw PackError(rule.match[open.back()].outputs[0].span, "unreachable-line",
                      "no later line reads this one, so it is a root; but roots must be connected "
                      "through a value that every match has");
    }
    rule.roots.push_back({*next, links_to(rule, *next, bound)});
    bound.merge(certain_slots(rule, *next));
    open.erase(next);
  }
  for (size_t slot = 0; slot < rule.variables.size(); ++slot)
    rule.variables[slot].certain = bound.contains(static_cast<int>(slot));
}

void find_splice(Rule& rule) {
  const Term& old = rule.root().term;
  const Term& fresh = rule.replace.back().term;
  const auto is_framed = [](const Term& call) {
    return call.kind == Term::Kind::call && !call.optional && call.operands.size() >= 2 &&
           call.operands.front().is_spread() && call.operands.back().is_spread();
  };
  if (rule.has_several_roots() || rule.once || rule.results.size() != 1 ||
      rule.root().outputs.size() != 1 ||
      rule.replace.back().outputs[0].slot != rule.results[0].second || !is_framed(old) ||
      !is_framed(fresh) || old.operands.size() == 2 || old.op != fresh.op ||
      old.slot != fresh.slot || old.has_rest() != fresh.has_rest() ||
      old.rest_slot != fresh.rest_slot ||
      !std::ranges::is_permutation(old.attributes, fresh.attributes, same_attribute))
    return;
  // An expression would see only the nearest of the inputs on either side.
  const auto is_computed_from = [&](int slot) {
    bool found = false;
    for_each_term(rule.replace,
                  [&](const Term& term) { found |= std::ranges::count(term.reads, slot) > 0; });
    return found;
  };
  const auto stays = [&](const Term& before, const Term& after) {
    return before.slot >= 0 && before.slot == after.slot && !rule.definition_of(before) &&
           !is_computed_from(before.slot) && mentions(rule.match, before.slot) == 1 &&
           mentions(rule.replace, before.slot) == 1;
  };
  if (stays(old.operands.front(), fresh.operands.front()) &&
      stays(old.operands.back(), fresh.operands.back()))
    rule.splice = Splice{old.operands.front().slot, old.operands.back().slot};
}

}  // namespace rewrite
