#include "interpreter/engine/rule_pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "interpreter/engine/builder.h"
#include "interpreter/engine/guards.h"
#include "interpreter/engine/objections.h"
#include "interpreter/engine/partners.h"
#include "interpreter/engine/splicing.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {

namespace {

/// Visits each node, in order, with each of the rules that might match there, until one says stop.
void for_each_place(std::span<const Rule* const> rules, const Model& model,
                    absl::FunctionRef<bool(const Rule&, Node&)> visit) {
  if (rules.empty()) return;
  HashMap<const Operator*, std::vector<std::pair<const Rule*, std::vector<Signature>>>> by_root;
  for (Node* node : all_sorted_nodes(*model.graph)) {
    const auto [entry, fresh] = by_root.try_emplace(node->op);
    for (size_t i = 0; fresh && i < rules.size(); ++i) {
      if (auto required = Signature::required_by(*rules[i], node->op); !required.empty())
        entry->second.emplace_back(rules[i], std::move(required));
    }
    if (entry->second.empty()) continue;
    const Signature signature = Signature::of(*node);
    for (const auto& [rule, required] : entry->second) {
      if (std::ranges::any_of(required,
                              [&](const Signature& each) { return signature.covers(each); }) &&
          visit(*rule, *node))
        break;
    }
  }
}

std::vector<Node*> roots_in_graph_order(const Match& match) {
  std::vector<Node*> sorted = match.roots;
  std::ranges::sort(sorted, {}, [](const Node* node) { return std::pair(node->order, node->id); });
  std::vector<Node*> ordered;
  for (const Root& root : match.rule->roots) {
    const auto is_earlier = [&](const Root& other) { return other.line < root.line; };
    ordered.push_back(sorted[std::ranges::count_if(match.rule->roots, is_earlier)]);
  }
  return ordered;
}

bool matches(Matcher& matcher, const Rule& rule, Node& node) {
  return matcher.match(rule, node, [](const Match& /*match*/) { return true; });
}

}  // namespace

std::vector<Signature> RulePass::requirements(const Operator* op) const {
  if (fallbacks_ && !may_refuse(op, catalog_)) return {};
  const Rule& rule = whole_ ? *whole_ : rule_;
  std::vector<Signature> required = Signature::required_by(rule, op);
  if (!required.empty() && !rule.read_whole && !may_have_form(rule, catalog_)) required.clear();
  return required;
}

const Rule& RulePass::whole() { return *(whole_ = whole_ ? whole_ : &rule_.whole()); }

/// Asks of an outline what `requirements` could not.
bool RulePass::may_apply(Node& node) {
  if (!rule_.read_whole) return true;
  if (!whole_ && !matches(matcher_, rule_, node)) return false;
  whole();
  const auto [entry, fresh] = admitted_.try_emplace(node.op);
  if (fresh) entry->second = !requirements(node.op).empty();
  return entry->second;
}

/// In a chain of nodes that each take in the one before, the last can take them all in one step.
bool RulePass::defers(Node& node) {
  const auto is_wide_twin = [&](const Value* input) {
    return input && input->producer && input->producer->op == node.op &&
           input->producer->inputs.size() > wide_inputs;
  };
  return (!whole_ || whole_->splice) && std::ranges::any_of(node.inputs, is_wide_twin) &&
         whole().splice;
}

bool RulePass::wants(Node& node) {
  // Gathering siblings costs as much as rewriting them.
  return rule_.siblings || (may_apply(node) && matches(matcher_, whole(), node));
}

bool RulePass::run(Node& node, Editor& editor) {
  if (fallbacks_ && fallbacks_->first_step(node) != &rule_) return false;
  if (permit_ && !(*permit_ && (*permit_)(rule_, node))) return false;
  if (!rule_.siblings && !may_apply(node)) return false;
  const Rule& rule = whole();
  if (rule.splice && node.inputs.size() > wide_inputs && node.outputs.size() == 1 && wants(node)) {
    if (const auto spliced = splice_inputs(rule, node, matcher_, catalog_, folder_))
      return editor.replace(*spliced);
  }
  const auto rewrite = [&](const Match& match) {
    std::variant<Replacement, Miss> built = build_replacement(match, catalog_, folder_);
    if (const auto* replacement = std::get_if<Replacement>(&built)) {
      const bool relies =
          rule.reads_by_name && !has_relied_on_names_ && relies_on_names(match, catalog_.model());
      const bool is_made = editor.replace(*replacement, match.nodes);
      has_relied_on_names_ |= is_made && relies;
      return is_made;
    }
    Miss& miss = std::get<Miss>(built);
    if (miss.stage == Miss::Stage::contradiction && !dropped_)
      dropped_ = {node.describe(), std::move(miss)};
    return false;
  };
  if (rule.roots.size() < 2) return matcher_.match(rule, node, rewrite);
  // Where the lines could take each other's nodes, earlier lines get earlier nodes.
  return matcher_.match(rule, node, [&](const Match& match) {
    const std::vector<Node*> ordered = roots_in_graph_order(match);
    return (ordered != match.roots && Matcher(catalog_).match_roots(rule, ordered, rewrite)) ||
           rewrite(match);
  });
}

std::vector<Diagnostic> run_analyses(std::span<const Rule* const> rules, Catalog& catalog) {
  std::vector<Diagnostic> found;
  Matcher matcher(catalog);
  std::unordered_map<const Rule*, Location> locations;
  HashSet<std::pair<const Rule*, const Node*>> reported;
  for_each_place(rules, catalog.model(), [&](const Rule& rule, Node& node) {
    if (reported.contains({&rule, &node})) return false;
    matcher.match(rule, node, [&](const Match& match) {
      if (!locations.contains(&rule)) locations[&rule] = rule.root().term.span.in_rule().location();
      for (const Node* root : std::span(match.roots)) reported.emplace(&rule, root);
      found.push_back({rule.message ? rule.message->severity : Severity::note, rule.id,
                       fmt::format("{}: {}", node.describe(), match.message(catalog.model())),
                       locations[&rule], rule.id});
      return true;
    });
    return false;
  });
  return found;
}

MatchCount count_matches(std::span<const Rule* const> rules, Catalog& catalog) {
  Matcher matcher(catalog);
  HashSet<const Node*> taken;
  MatchCount count;
  matcher.ignore_opsets();
  for_each_place(rules, catalog.model(), [&](const Rule& rule, Node& node) {
    if (taken.contains(&node)) return true;
    if (rule.read_whole && !matches(matcher, rule, node)) return false;
    return matcher.match(rule.whole(), node, [&](const Match& match) {
      if (std::ranges::any_of(match.nodes, [&](const Node* each) { return taken.contains(each); }))
        return false;
      taken.insert(match.nodes.begin(), match.nodes.end());
      ++count.places;
      return true;
    });
  });
  count.saved_nodes = std::ssize(taken) - count.places;
  return count;
}

Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder) {
  Matcher matcher(catalog);
  return attempt_rule(rule, node, catalog, folder, matcher);
}

Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder,
                     Matcher& matcher) {
  Attempt attempt;
  attempt.fires = matcher.match(
      rule, node,
      [&](const Match& match) {
        attempt.message = match.message(catalog.model());
        attempt.nodes = match.nodes;
        if (rule.message) return true;
        std::variant<Replacement, Miss> built = build_replacement(match, catalog, folder);
        const auto* replacement = std::get_if<Replacement>(&built);
        if (!replacement) {
          attempt.misses.push_back(std::move(std::get<Miss>(built)));
          return false;
        }
        if (auto objection = find_new_objection(*replacement, catalog)) {
          attempt.misses.push_back(
              {Miss::Stage::no_form, 0, rule.replace.back().term.span, std::move(objection->text)});
          return false;
        }
        const bool makes_cycle = Placement(*replacement).makes_cycle();
        if (!makes_cycle && !changes_nothing(*replacement)) return true;
        attempt.misses.push_back(
            {Miss::Stage::no_form, 0, rule.root().term.span,
             makes_cycle ? "the replacement would read what depends on it, which is a cycle"
                         : "the interface is frozen, and two of its names would merge"});
        return false;
      },
      &attempt.misses);
  std::ranges::stable_sort(attempt.misses,
                           [](const Miss& a, const Miss& b) { return a.is_nearer_than(b); });
  return attempt;
}

}  // namespace rewrite
