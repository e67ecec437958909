#include "src/lint/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/graph/traversal.h"
#include "src/job/rewriting.h"
#include "src/passes/passes.h"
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

bool has_root(const Term& term, const Operator* op) {
  return term.kind == Term::Kind::choice
             ? std::ranges::any_of(term.operands,
                                   [&](const Term& each) { return has_root(each, op); })
             : !term.op || term.op == op;
}

struct Survey {
  std::vector<std::string> matches;
  std::vector<std::pair<Miss, std::string>> misses;

  Survey(const Rule& rule, Rewriting& rewriting) {
    for (Node* node : all_sorted_nodes(*rewriting.model().graph)) {
      if (!has_root(rule.root().term, node->op)) continue;
      Attempt attempt = attempt_rule(rule, *node, rewriting.catalog(), rewriting.folder());
      if (attempt.fires) {
        matches.push_back(node->describe() +
                          (attempt.message.empty() ? "" : ": " + attempt.message));
      } else if (!attempt.misses.empty()) {
        misses.emplace_back(std::move(attempt.misses.front()), node->describe());
      }
    }
    std::ranges::stable_sort(
        misses, [](const auto& a, const auto& b) { return a.first.is_nearer_than(b.first); });
  }

  std::string text(size_t most) const {
    const auto more = [&](size_t count) {
      return count > most ? fmt::format("  and {} more\n", count - most) : "";
    };
    std::string out = matches.empty()
                          ? "No match.\n"
                          : fmt::format("Matches at {}:\n", counted(std::ssize(matches), "node"));
    for (const std::string& match : std::span(matches).first(std::min(most, matches.size())))
      out += "  " + match + "\n";
    out += more(matches.size());
    if (matches.empty() && misses.empty())
      return out + "The model has no node of the operator at the root of the pattern.\n";
    if (!misses.empty()) out += "Nearest misses:\n";
    for (const auto& [miss, node] : std::span(misses).first(std::min(most, misses.size()))) {
      out += Diagnostic{Severity::note, "", fmt::format("{}: {}", node, miss.reason),
                        miss.span.location()}
                 .text() +
             "\n";
    }
    return out + more(misses.size());
  }
};

}  // namespace

std::string explain(const std::string& id, const RuleSet& rules, ModelSource& source,
                    const Options& options, size_t most) {
  const Rule& rule = rule_named(id, rules);
  const Selection selection(options, rules);
  Rewriting rewriting(prepare_model(source, options, rules), rules, selection, options,
                      source.store(), std::nullopt);
  const Survey before(rule, rewriting);
  std::string out = fmt::format("Rule {} in {}\n{}", id, source.name(), before.text(most));
  if (!rule.target.empty() && options.target.empty())
    out += fmt::format("The rule runs only with --target {}.\n", rule.target);
  if (rule.numerics > selection.numerics())
    out += fmt::format("The rule runs only with --numerics {}.\n",
                       numerics_names[static_cast<size_t>(rule.numerics)]);
  if (rule.message) return out;
  // Other rules may make or take its matches, so say what a real run does too.
  try {
    rewriting.run(!options.target.empty());
  } catch (const Error& error) {
    return out + "A full run fails:\n" + error.what() + "\n";
  }
  int64_t fired = 0;
  for (const Tally& tally : rewriting.driver().tallies())
    fired += tally.description == &rule ? tally.count : 0;
  out += fmt::format("In a full run, with the other rules and passes, it fires {}.\n",
                     counted(fired, "time"));
  const Survey after(rule, rewriting);
  const bool got_nearer =
      !after.misses.empty() &&
      (before.misses.empty() || after.misses[0].first.is_nearer_than(before.misses[0].first));
  return got_nearer ? out + "\nIn the rewritten model:\n" + after.text(most) : out;
}

}  // namespace rewrite
