#include "src/lint/explain/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "interpreter/graph/traversal.h"
#include "src/passes/function_bodies.h"
#include "src/passes/passes.h"
#include "src/pipeline/rewriting.h"
#include "src/report/report.h"

namespace rewrite {
namespace {

const Rule& rule_named(const std::string& id, const RuleSet& rules) {
  std::vector<std::string> ids;
  for (const auto& rule : rules.rules) {
    if (rule->id == id) return *rule;
    ids.push_back(rule->id);
  }
  if (std::ranges::count(describe_passes(), id, &Description::id) > 0)
    throw InputError(id + " is a pass, which has no pattern to explain");
  const std::string hint = suggestion(id, ids);
  throw InputError(
      fmt::format("there is no rule {}{}", id,
                  hint.empty() ? "; if it is your own, name its pack with --rules" : hint));
}

struct Survey {
  struct Place {
    std::string text;
    std::vector<Node*> nodes;
  };
  std::vector<Place> matches;
  std::vector<std::pair<Miss, std::string>> misses;

  Survey(const Rule& rule, Rewriting& rewriting) {
    look(rule, rewriting);
    visit_function_bodies(rewriting.catalog(), [&] { look(rule, rewriting); });
    std::ranges::stable_sort(
        misses, [](const auto& a, const auto& b) { return a.first.is_nearer_than(b.first); });
  }

  void look(const Rule& rule, Rewriting& rewriting) {
    std::set<std::set<Node*>> seen;
    std::set<const Node*> gathered;
    Matcher matcher(rewriting.catalog());
    for (Node* node : all_sorted_nodes(*rewriting.model().graph)) {
      if (!rule.may_start_at(node->op) || gathered.contains(node)) continue;
      Attempt attempt = attempt_rule(rule, *node, rewriting.catalog(), rewriting.folder(), matcher);
      if (attempt.fires) {
        if (rule.siblings) gathered.insert(attempt.nodes.begin(), attempt.nodes.end());
        // A match with several roots may be found from each of them.
        if (!seen.emplace(attempt.nodes.begin(), attempt.nodes.end()).second) continue;
        matches.push_back(
            {node->describe() + (attempt.message.empty() ? "" : ": " + attempt.message),
             attempt.nodes});
      } else if (!attempt.misses.empty()) {
        misses.emplace_back(std::move(attempt.misses.front()), node->describe());
      }
    }
  }

  std::string text(size_t most) const {
    const auto more = [&](size_t count) {
      return count > most ? fmt::format("  and {} more\n", count - most) : "";
    };
    std::string out = matches.empty()
                          ? "No match.\n"
                          : fmt::format("Matches at {}:\n", counted(std::ssize(matches), "node"));
    for (const Place& match : std::span(matches).first(std::min(most, matches.size())))
      out += "  " + match.text + "\n";
    out += more(matches.size());
    if (matches.empty() && misses.empty())
      return out + "The model has no node of the operator at the root of the pattern.\n";
    if (!misses.empty()) out += "Nearest misses:\n";
    for (const auto& [miss, node] : std::span(misses).first(std::min(most, misses.size()))) {
      out += Diagnostic{Severity::note,       "", fmt::format("{}: {}", node, miss.reason),
                        miss.span.location(), "", miss.span.uses()}
                 .text() +
             "\n";
    }
    return out + more(misses.size());
  }
};

/// Follows a run, to tell which rule is the first to take the nodes of each match.
class Rivalry {
 public:
  Rivalry(const Rule& rule, const Survey& survey)
      : rule_(rule), survey_(survey), takers_(survey.matches.size()) {
    for (size_t i = 0; i < survey.matches.size(); ++i) {
      for (const Node* node : survey.matches[i].nodes) places_.emplace(node, i);
    }
  }

  void note(const Description& taker, const Replacement& replacement,
            std::span<Node* const> matched) {
    for (const auto nodes : {std::span<Node* const>(replacement.roots), matched}) {
      for (const Node* node : nodes) {
        for (auto [place, end] = places_.equal_range(node); place != end; ++place) {
          // The rule may still fire where another has left what it needs.
          if (!takers_[place->second] || &taker == &rule_) takers_[place->second] = &taker;
        }
      }
    }
  }

  std::string text(size_t most) const {
    std::string out;
    for (size_t i = 0; i < takers_.size() && most > 0; ++i) {
      if (!takers_[i] || takers_[i] == &rule_) continue;
      out += fmt::format("  At {}, {} takes the nodes first.\n", survey_.matches[i].text,
                         takers_[i]->id);
      --most;
    }
    return out;
  }

 private:
  const Rule& rule_;
  const Survey& survey_;
  std::multimap<const Node*, size_t> places_;
  std::vector<const Description*> takers_;
};

}  // namespace

std::string explain(const std::string& id, const RuleSet& rules, ModelSource& source,
                    const Options& options, size_t most) {
  const Rule& rule = rule_named(id, rules);
  const Task task{rules, source, options};
  const Selection& selection = task.selection;
  Rewriting rewriting(task, std::nullopt);
  rewriting.run_passes();
  const Survey before(rule, rewriting);
  std::string out = fmt::format("Rule {} in {}\n{}", id, source.name(), before.text(most));
  if (!selection.has_target(rule.target)) {
    const std::vector<std::string> flags = selection.flags_for(rule.target);
    out += flags.empty() ? fmt::format("The rule runs only with the target {}: {}\n", rule.target,
                                       rules.targets.at(rule.target).doc)
                         : fmt::format("The rule runs only with {}.\n", fmt::join(flags, " or "));
  }
  if (rule.fallback) out += "The rule fires only at a node that the target refuses.\n";
  if (rule.numerics > selection.numerics() && (rule.stage != Stage::narrow || rule.target.empty()))
    out += fmt::format("The rule runs only with --numerics {}.\n",
                       numerics_names[static_cast<size_t>(rule.numerics)]);
  if (rule.message) return out;
  // Other rules may make or take its matches, so say what a real run does too.
  Rivalry rivalry(rule, before);
  try {
    rewriting.run(Stage::narrow, std::bind_front(&Rivalry::note, &rivalry));
  } catch (const Error& error) {
    return out + "A full run fails:\n" + error.what() + "\n";
  }
  int64_t fired = 0;
  for (const Tally& tally : rewriting.driver().tallies())
    fired += tally.description == &rule ? tally.count : 0;
  out += fmt::format("In a full run, with the other rules and passes, it fires {}.\n",
                     counted(fired, "time"));
  if (selection.includes(rule)) out += rivalry.text(most);
  const Survey after(rule, rewriting);
  const bool got_nearer =
      !after.misses.empty() &&
      (before.misses.empty() || after.misses[0].first.is_nearer_than(before.misses[0].first));
  return got_nearer ? out + "\nIn the rewritten model:\n" + after.text(most) : out;
}

}  // namespace rewrite
