#include "src/search/sites.h"

#include <algorithm>

#include "interpreter/codec/print.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {

uint32_t site_key(const Node& node) {
  const auto first =
      std::ranges::find_if(node.outputs, [](const Value* each) { return each != nullptr; });
  return first == node.outputs.end() ? 0 : (*first)->id;
}

uint32_t RuleSite::key() const { return site_key(*node); }

std::string RuleSite::kind() const {
  std::string text = node->op->name + print_attributes(*node);
  for (const Value* input : node->inputs) {
    if (input && input->constant) text += input->facts.text();
  }
  for (const Rule* rule : rules) text += " " + rule->id;
  return text;
}

std::vector<RuleSite> find_sites(std::span<const Rule* const> rules, Catalog& catalog) {
  std::vector<RuleSite> sites;
  Matcher matcher(catalog);
  for (Node* node : all_sorted_nodes(*catalog.model().graph)) {
    RuleSite site{node};
    std::ranges::copy_if(rules, std::back_inserter(site.rules), [&](const Rule* rule) {
      return rule->may_start_at(node->op) && rule->allows_opset(catalog.opset()) &&
             matcher.match(rule->whole(), *node, [](const Match& /*match*/) { return true; });
    });
    if (!site.rules.empty()) sites.push_back(std::move(site));
  }
  return sites;
}

Permit permit_for(Plan plan, std::span<const RuleSite> sites) {
  HashSet<const Rule*> planned;
  for (const RuleSite& site : sites) planned.insert(site.rules.begin(), site.rules.end());
  return [plan = std::move(plan), planned = std::move(planned)](const Rule& rule, Node& node) {
    const auto found = plan.find(site_key(node));
    return found != plan.end() && planned.contains(&rule) ? found->second == &rule : !rule.choice;
  };
}

}  // namespace rewrite
