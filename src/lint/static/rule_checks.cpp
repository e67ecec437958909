#include "src/lint/static/rule_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "interpreter/codec/print.h"
#include "interpreter/engine/builder.h"
#include "interpreter/engine/driver.h"
#include "interpreter/engine/rule_pass.h"
#include "interpreter/facts/operators.h"
#include "interpreter/language/call_check.h"
#include "interpreter/language/target_loader.h"
#include "src/lint/search/search.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr size_t instances_run_to_the_end = 24;

Diagnostic finding(const Rule& rule, Severity severity, const std::string& code, const Span& span,
                   const std::string& message) {
  return {severity, code, message, span.location(), rule.id};
}

void check_variables(const Rule& rule, std::vector<Diagnostic>& found) {
  for (const Variable& variable : rule.variables) {
    if (variable.used || variable.name().starts_with('_')) continue;
    // A name can serve to document an input, so that is only remarked on.
    if (variable.span.text->used_in || variable.replaced) continue;
    const bool is_input = variable.type.base == Type::Base::tensor &&
                          variable.span.text == rule.root().term.span.in_rule().text;
    if (is_input && rule.message) continue;
    found.push_back(finding(rule, is_input ? Severity::note : Severity::warning, "unused-variable",
                            variable.span,
                            fmt::format("{} is unused in {}; remove it, or start its name with _",
                                        variable.name(), rule.id)));
  }
}

bool reads(const Pattern& pattern, int slot) {
  bool found = false;
  for_each_term(pattern, [&](const Term& term) {
    found |= term.slot == slot || std::ranges::count(term.reads, slot) > 0;
  });
  return found;
}

/// Whether the replacement starts from the operands of this line, in an operator of its own.
bool redoes(const Rule& rule, const Term& call) {
  const Trait work = Trait::broadcasts | Trait::sums | Trait::approximates | Trait::elementwise;
  if (call.kind != Term::Kind::call || !call.op || !has_trait(call.op, work) ||
      has_trait(call.op, Trait::casts | Trait::reshapes))
    return false;
  std::set<const Operator*> matched;
  for_each_term(rule.match, [&](const Term& term) { matched.insert(term.op); });
  bool fuses = false;
  for_each_term(rule.replace, [&](const Term& term) {
    fuses |=
        term.op && !matched.contains(term.op) && (rule.kind == "fuse" || !term.op->domain.empty());
  });
  return fuses && std::ranges::all_of(call.operands, [&](const Term& operand) {
           return operand.kind != Term::Kind::tensor || reads(rule.replace, operand.slot);
         });
}

void check_shared(const Rule& rule, std::vector<Diagnostic>& found) {
  for (int slot = 0; slot < std::ssize(rule.variables) && !rule.message; ++slot) {
    const Variable& variable = rule.variables[slot];
    if (!variable.shared || variable.replaced || variable.line < 0 || reads(rule.replace, slot) ||
        !redoes(rule, rule.match[variable.line].term))
      continue;
    found.push_back(finding(
        rule, Severity::warning, "computed-twice", variable.span,
        fmt::format("where {0} has another reader, {1} computes it twice; list it under roots: and "
                    "define it in replace, or take it out of shared:",
                    variable.name(), rule.id)));
  }
}

bool has_attributes(const Term& term, Catalog& catalog) {
  const auto inner = [&](const Term& each) { return has_attributes(each, catalog); };
  if (term.kind == Term::Kind::choice) return std::ranges::any_of(term.operands, inner);
  if (term.kind == Term::Kind::call && term.optional) return inner(term.operands[0]);
  const Schema* schema = term.op ? catalog.schema(term.op) : nullptr;
  return std::ranges::all_of(term.operands, inner) &&
         std::ranges::all_of(term.attributes, [&](const AttributeTerm& attribute) {
           const Attribute* original =
               schema ? original_default(term.op, attribute.name.view()) : nullptr;
           return !schema || schema->open || schema->attribute(attribute.name.view()) ||
                  attribute.value.kind != Term::Kind::literal ||
                  (original && are_equal(Datum::of(*original), attribute.value.literal) == true);
         });
}

void check_form(const Rule& rule, const Declarations& declarations,
                std::vector<Diagnostic>& found) {
  for (int64_t opset = newest_opset(); opset > 0; --opset) {
    Built empty(opset, declarations);
    if (may_have_form(rule, empty.catalog) &&
        std::ranges::all_of(rule.replace, [&](const Line& line) {
          return has_attributes(line.term, empty.catalog);
        }))
      return;
  }
  found.push_back(finding(
      rule, Severity::error, "no-form", rule.opset_span.text ? rule.opset_span : rule.id_span,
      fmt::format("the replacement of {} has no form in any opset that the rule allows", rule.id)));
}

/// Whether `other` runs whenever `rule` does.
bool accompanies(const Rule& other, const Rule& rule, Numerics at_least) {
  return !other.message && !other.fallback && !rule.fallback &&
         (!other.is_tuned() || &other == &rule) &&
         other.numerics <= std::max(rule.numerics, at_least) &&
         (other.target.empty() || other.target == rule.target);
}

const Rule* find_shadow(const Rule& rule, const RuleSet& rules, std::span<const Instance> instances,
                        NodeRunner& runner) {
  std::vector<const Rule*> suspects;
  for (const auto& other : rules.rules) {
    if (other.get() == &rule) break;
    // A rule that applies once mostly wraps what it matches, and leaves that to the others.
    if (!other->once && !other->needs_permit() && accompanies(*other, rule, Numerics::exact))
      suspects.push_back(other.get());
  }
  for (size_t i = 0; i < instances.size() && !suspects.empty(); ++i) {
    Built built(instances[i], declarations_for(rule, rules));
    Folder folder(built.catalog, runner);
    Node* root = find_match(rule, built.catalog);
    // A rule for certain names or surroundings leaves the other places to this one.
    built.model.anonymous = built.model.ignores_when = false;
    std::erase_if(suspects, [&](const Rule* other) {
      return !root || !attempt_rule(*other, *root, built.catalog, folder).fires;
    });
  }
  return instances.empty() || suspects.empty() ? nullptr : suspects.front();
}

/// Throws NeverEnds.
void run_to_the_end(const Rule& rule, const RuleSet& rules, const Instance& instance,
                    NodeRunner& runner) {
  Built built(instance, declarations_for(rule, rules));
  built.model.anonymous = built.model.ignores_when = false;
  const auto target = rules.targets.find(rule.target);
  Catalog catalog(
      built.model, declarations_for(rule, rules),
      target == rules.targets.end() ? std::vector<const Target*>() : std::vector{&target->second});
  Matcher matcher(catalog);
  Folder folder(catalog, runner);
  std::deque<RulePass> rule_passes;
  std::vector<Pass*> passes;
  const auto built_in = make_passes(folder);
  passes.reserve(built_in.size() + rules.rules.size());
  for (const auto& pass : built_in) {
    if (!pass->description().fallback || catalog.targets().size() == 1)
      passes.push_back(pass.get());
  }
  for (const auto& other : rules.rules) {
    if (accompanies(*other, rule, Numerics::close))
      passes.push_back(&rule_passes.emplace_back(*other, catalog, matcher, folder));
  }
  Driver(catalog, passes, {.patience = 100}).run();
}

}  // namespace

std::vector<Diagnostic> check_statically(const Rule& rule, const Declarations& declarations,
                                         bool with_defaults) {
  std::vector<Diagnostic> found;
  check_variables(rule, found);
  check_shared(rule, found);
  if (!rule.assumes.empty() && !rule.closed_by() && with_defaults)
    found.push_back(finding(
        rule, Severity::warning, "unasked-assumption", rule.id_span,
        fmt::format(
            "rule {} has an assumption, so a parameter that is off by default should guard it",
            rule.id)));
  if (rule.tests.empty())
    found.push_back(finding(rule, Severity::warning, "no-tests", rule.id_span,
                            fmt::format("rule {} has no tests", rule.id)));
  for_each_term(rule.replace, [&](const Term& term) {
    if (!term.op || !versions_of(term.op, declarations).empty()) return;
    std::vector<std::string> declared;
    for (const auto& each : declarations) declared.push_back(each->schema.op->full_name());
    found.push_back(
        finding(rule, Severity::warning, "undeclared-operator", term.name,
                fmt::format("{} is not declared under ops:, so its name is not checked{}",
                            term.name.view(), suggestion(term.name.view(), declared))));
  });
  check_form(rule, declarations, found);
  return found;
}

std::vector<Diagnostic> check_against_others(const Rule& rule, const RuleSet& rules,
                                             std::span<const Instance> instances,
                                             NodeRunner& runner) {
  std::vector<Diagnostic> found;
  if (const Rule* shadow = find_shadow(rule, rules, instances, runner)) {
    found.push_back(
        finding(rule, Severity::warning, "shadowed", rule.id_span,
                fmt::format("rule {} is shadowed: {} runs first, and fires at every instance tried",
                            rule.id, shadow->id)));
  }
  for (size_t i = 0; i < instances.size(); i += instances.size() / instances_run_to_the_end + 1) {
    try {
      run_to_the_end(rule, rules, instances[i], runner);
    } catch (const NeverEnds& error) {
      if (std::ranges::count(error.ids, rule.id) == 0) continue;
      found.push_back(finding(rule, Severity::error, "never-ends", rule.id_span, error.what()));
      found.back().detail = print_model(Built(instances[i], declarations_for(rule, rules)).model);
      found.back().detail.pop_back();
      break;
    }
  }
  return found;
}

}  // namespace rewrite
