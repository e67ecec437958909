#include "interpreter/engine/rule_pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "interpreter/engine/builder.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {

std::vector<Signature> RulePass::requirements(const Operator* op) const {
  std::vector<Signature> required = Signature::required_by(rule_, op);
  if (!required.empty() && !may_have_form(rule_, catalog_)) required.clear();
  return required;
}

bool RulePass::wants(Node& node) {
  return matcher_.match(rule_, node, [](const Match& /*match*/) { return true; });
}

bool RulePass::run(Node& node, Editor& editor) {
  return matcher_.match(rule_, node, [&](const Match& match) {
    const std::variant<Patch, Miss> built = build_replacement(match, catalog_, folder_);
    if (const auto* patch = std::get_if<Patch>(&built))
      return editor.replace(node, *patch, match.nodes);
    const auto& miss = std::get<Miss>(built);
    if (miss.stage == Miss::Stage::contradiction && !dropped_) {
      dropped_ = {
          Severity::warning, "dropped-rewrite",
          fmt::format("rule {} was dropped at {}: {}", rule_.id, node.describe(), miss.reason),
          miss.span.location(), rule_.id};
    }
    return false;
  });
}

std::string format_message(const Match& match, int64_t opset) {
  if (!match.rule->message) return {};
  const Message& message = *match.rule->message;
  std::string text = message.texts[0];
  for (size_t i = 0; i < message.values.size(); ++i)
    text += evaluate(message.values[i], {match.bindings, opset}).text() + message.texts[i + 1];
  return text;
}

std::vector<Diagnostic> run_analyses(std::span<const Rule* const> rules, Catalog& catalog) {
  std::vector<Diagnostic> found;
  Matcher matcher(catalog);
  std::unordered_map<const Operator*, std::vector<const Rule*>> by_root;
  std::unordered_map<const Rule*, Location> locations;
  for (Node* node :
       rules.empty() ? std::vector<Node*>{} : all_sorted_nodes(*catalog.model().graph)) {
    const auto [entry, fresh] = by_root.try_emplace(node->op);
    if (fresh)
      std::ranges::copy_if(rules, std::back_inserter(entry->second), [&](const Rule* rule) {
        return !Signature::required_by(*rule, node->op).empty();
      });
    for (const Rule* rule : entry->second) {
      matcher.match(*rule, *node, [&](const Match& match) {
        if (!locations.contains(rule)) locations[rule] = rule->root().term.span.location();
        found.push_back({rule->message ? rule->message->severity : Severity::note, rule->id,
                         fmt::format("{}: {}", node->describe(),
                                     format_message(match, catalog.model().opset())),
                         locations[rule], rule->id});
        return true;
      });
    }
  }
  return found;
}

Attempt attempt_rule(const Rule& rule, Node& node, Catalog& catalog, Folder& folder) {
  Attempt attempt;
  attempt.fires = Matcher(catalog).match(
      rule, node,
      [&](const Match& match) {
        attempt.message = format_message(match, catalog.model().opset());
        if (rule.message) return true;
        std::variant<Patch, Miss> built = build_replacement(match, catalog, folder);
        const auto* patch = std::get_if<Patch>(&built);
        if (patch && !changes_nothing(node, *patch)) return true;
        attempt.misses.push_back(
            patch ? Miss{Miss::Stage::no_form, 0, rule.root().term.name,
                         "the interface is frozen, and two of its names would merge"}
                  : std::move(std::get<Miss>(built)));
        return false;
      },
      &attempt.misses);
  std::ranges::stable_sort(attempt.misses,
                           [](const Miss& a, const Miss& b) { return a.is_nearer_than(b); });
  return attempt;
}

}  // namespace rewrite
