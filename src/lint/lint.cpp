#include "src/lint/lint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "interpreter/codec/wire.h"
#include "interpreter/language/glob.h"
#include "src/lint/isolation.h"
#include "src/lint/search/search.h"
#include "src/lint/static/rule_checks.h"
#include "src/lint/tests/inline_tests.h"

namespace rewrite {
namespace {

constexpr int seconds_per_rule = 120;
/// A lossy result that is typically this far off has little to do with the original.
constexpr double unrelated_error = 0.5;

/// What a worker found out about a rule, and how it crosses to the main process.
struct Findings {
  int64_t instances = 0;
  std::vector<Diagnostic> diagnostics;
  std::string remark;
  Proof proof{false, "it was not tried"};

  template <class D, class Number, class Text>
  static void each_field(D& found, const Number& number, const Text& text) {
    number(found.location.line);
    number(found.location.column);
    for (auto* field : {&found.code, &found.message, &found.location.path,
                        &found.location.line_text, &found.rule, &found.detail})
      text(*field);
  }

  std::string encode() const {
    wire::Writer out;
    out.integer(1, instances);
    out.bytes(1, remark);
    out.integer(1, int64_t{proof.is_proved});
    out.bytes(1, proof.account);
    for (const Diagnostic& found : diagnostics) {
      out.integer(1, static_cast<int64_t>(found.severity));
      each_field(
          found, [&](int number) { out.integer(1, number); },
          [&](const std::string& text) { out.bytes(1, text); });
    }
    return out.flatten();
  }

  static Findings decode(std::string_view bytes) {
    wire::Reader field(bytes);
    Findings findings{field.next() ? field.integer() : 0};
    findings.remark = field.next() ? field.bytes() : "";
    findings.proof.is_proved = field.next() && field.integer() != 0;
    findings.proof.account = field.next() ? field.bytes() : "";
    while (field.next()) {
      Diagnostic& found = findings.diagnostics.emplace_back(static_cast<Severity>(field.integer()));
      each_field(
          found,
          [&](int& number) { number = field.next() ? static_cast<int>(field.integer()) : 0; },
          [&](std::string& text) { text = field.next() ? field.bytes() : ""; });
    }
    return findings;
  }
};

Diagnostic unverified(const Rule& rule, const std::string& cause) {
  return {Severity::warning, "unverified", fmt::format("rule {} is unverified: {}", rule.id, cause),
          rule.id_span.location(), rule.id};
}

/// A rule as it is with a test's values for its parameters.
class Variant {
 public:
  /// Throws InputError and PackError.
  Variant(const Rule& rule, const RuleSet& rules, Settings settings)
      : rule_(&rule), rules_(&rules) {
    if (settings.empty()) return;
    settings.insert(rules.settings.begin(), rules.settings.end());
    rules_ = &reloaded_.emplace(load_packs(rules.sources, settings));
    const auto same =
        std::ranges::find(rules_->rules, rule.id, [](const auto& each) { return each->id; });
    if (same == rules_->rules.end()) throw PackError(rules_->diagnostics.at(0));
    rule_ = same->get();
  }

  const Rule& rule() const { return *rule_; }
  const RuleSet& rules() const { return *rules_; }

 private:
  std::optional<RuleSet> reloaded_;
  const Rule* rule_;
  const RuleSet* rules_;
};

std::optional<Diagnostic> run_test(const Rule& rule, const RuleSet& rules, const InlineTest& test,
                                   NodeRunner& runner, std::vector<Instance>& seeds) {
  try {
    const Variant variant(rule, rules, test.set);
    return run_inline_test(variant.rule(), test, declarations_for(rule, rules), runner, seeds);
  } catch (const std::runtime_error& error) {
    return Diagnostic{Severity::error, "bad-test",
                      fmt::format("a test of {} fails: {}", rule.id, error.what()),
                      Span::of(*test.given).location(), rule.id};
  }
}

/// Says how far a lossy rule without a tolerance moves results.
void weigh_errors(const Rule& rule, std::vector<double> errors, Findings& findings) {
  if (errors.empty() || rule.tolerance || !rule.assumes.empty()) return;
  std::ranges::sort(errors);
  const double median = errors[errors.size() / 2];
  findings.remark =
      fmt::format("relative error {:.2g} in the median, and at most {:.2g}", median, errors.back());
  if (median <= unrelated_error) return;
  findings.diagnostics.push_back(
      {Severity::warning, "far-off",
       fmt::format("the result of {} has little to do with the original: its relative error is "
                   "{:.2g} in the median",
                   rule.id, median),
       rule.id_span.location(), rule.id});
}

/// Those of the run, unless they switch the rule off: then those of a test in which it fires.
Settings settings_to_search(const Rule& rule) {
  const auto firing =
      std::ranges::find_if(rule.tests, [](const InlineTest& test) { return test.expect; });
  return rule.closed_by() && firing != rule.tests.end() ? firing->set : Settings{};
}

Findings examine(const Rule& written, const RuleSet& all, const LintOptions& options,
                 MayRun may_run) {
  const Declarations declarations = declarations_for(written, all);
  Findings findings{.diagnostics = check_statically(written, declarations, all.settings.empty())};
  std::vector<Diagnostic>& found = findings.diagnostics;
  TensorSource memory;
  NodeRunner runner(memory, options.runtime);
  std::vector<Instance> seeds;
  for (const InlineTest& test : written.tests) {
    if (!may_run()) {
      found.push_back({Severity::error, "bad-test", "this graph crashes ONNX or its runtime",
                       Span::of(*test.given).location(), written.id});
    } else if (auto failure = run_test(written, all, test, runner, seeds)) {
      found.push_back(std::move(*failure));
    }
  }
  const auto has = [&](std::string_view code) {
    return std::ranges::count(found, code, &Diagnostic::code) > 0;
  };
  if (written.message) findings.proof.account = "it rewrites nothing";
  if (written.message || options.tests_only || has("never-ends")) return findings;
  const Variant variant(written, all, has("bad-test") ? Settings{} : settings_to_search(written));
  const Rule& rule = variant.rule();
  const RuleSet& rules = variant.rules();
  try {
    const SearchResult result = search(rule, declarations, seeds, options, runner, may_run);
    findings.instances = result.tried;
    findings.proof = result.counterexample ? Proof{false, "it has a counterexample"} : result.proof;
    if (findings.proof.is_proved && result.tried == 0)
      findings.proof = {false, "no graph was found in which it fires"};
    const size_t line_end = std::min(result.obstacle.find('\n'), result.obstacle.size());
    if (result.counterexample) found.push_back(*result.counterexample);
    if (result.runtime_fault) found.push_back(*result.runtime_fault);
    weigh_errors(rule, result.errors, findings);
    if (!result.exhausted_types.empty() && !result.counterexample)
      findings.remark = fmt::format("some instances ran on every value of {}",
                                    fmt::join(result.exhausted_types, ", "));
    if (options.coverage)
      found.push_back({Severity::note, "coverage",
                       fmt::format("what the search for {} has reached", rule.id),
                       rule.id_span.location(), rule.id, result.coverage});
    if (result.changes_sign_of_zero) {
      found.push_back(
          {Severity::note, "signed-zero",
           fmt::format("rule {} can change the sign of a zero, which a division turns into "
                       "the sign of an infinity; consider numerics: close",
                       rule.id),
           rule.id_span.location(), rule.id});
    }
    if (result.tried == 0) found.push_back(unverified(rule, result.obstacle.substr(0, line_end)));
    if (result.tried > 0 && !result.obstacle.empty()) {
      found.push_back(
          {Severity::note, "no-kernel",
           fmt::format("ONNX Runtime runs an instance of {}, but {}", rule.id,
                       result.obstacle.substr(0, line_end)),
           rule.id_span.location(), rule.id,
           result.obstacle.substr(line_end + 1, result.obstacle.size() - line_end - 2)});
    }
    if (may_run())
      std::ranges::move(check_against_others(rule, rules, result.accepted, runner),
                        std::back_inserter(found));
  } catch (const PackError& error) {
    found.push_back(error.diagnostic);
    found.back().rule = rule.id;
  }
  return findings;
}

std::string status_of(const Rule& rule, const Findings& findings) {
  if (std::ranges::count(findings.diagnostics, Severity::error, &Diagnostic::severity) > 0)
    return "failed";
  if (std::ranges::count(findings.diagnostics, "unverified", &Diagnostic::code) > 0)
    return "unverified";
  return rule.message ? "reports" : "passed";
}

}  // namespace

LintReport lint(const RuleSet& rules, const LintOptions& options) {
  std::vector<const Rule*> chosen;
  for (const auto& rule : rules.rules) {
    const auto selects = [&](const std::string& glob) { return fits_glob(glob, rule->id); };
    if (options.only.empty() || std::ranges::any_of(options.only, selects))
      chosen.push_back(rule.get());
  }
  if (chosen.empty() && !options.only.empty() && rules.diagnostics.empty())
    throw InputError("no rule matches --only");
  std::ranges::sort(chosen, {}, [](const Rule* rule) {
    return std::tie(rule->id_span.text->file->path, rule->id_span.text->line);
  });
  // Once here, and not in every worker.
  onnx_operators();
  const Runtime& runtime = Runtime::open(options.runtime);
  warm_up(runtime);
  runtime.newest_opset();
  const auto results = run_isolated(
      chosen.size(), seconds_per_rule * options.depth,
      [&](size_t i, MayRun may_run) {
        return examine(*chosen[i], rules, options, may_run).encode();
      },
      [&](size_t done) {
        if (options.progress) options.progress(done, chosen.size());
      });
  LintReport report{rules.diagnostics};
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Rule& rule = *chosen[i];
    const std::optional<std::string>& result = results[i];
    Findings findings = result ? Findings::decode(*result) : Findings{};
    if (!result) {
      findings.diagnostics.push_back(
          {Severity::error, "limit",
           fmt::format("checking {} crashed, or passed the limit of {} s", rule.id,
                       seconds_per_rule * options.depth),
           rule.id_span.location(), rule.id});
    }
    if (options.require_proof && !rule.message && !findings.proof.is_proved)
      findings.diagnostics.push_back(
          {Severity::error, "unproved",
           fmt::format("rule {} is not proved: {}", rule.id, findings.proof.account),
           rule.id_span.location(), rule.id});
    report.rules.push_back({rule.id, status_of(rule, findings), std::ssize(rule.tests),
                            findings.instances, findings.remark, findings.proof.is_proved,
                            findings.proof.account});
    std::ranges::move(findings.diagnostics, std::back_inserter(report.diagnostics));
  }
  for (Diagnostic& found : report.diagnostics) {
    if (options.strict && found.severity == Severity::warning) found.severity = Severity::error;
  }
  std::ranges::stable_sort(report.diagnostics, {}, [](const Diagnostic& found) {
    return std::tie(found.location.path, found.location.line);
  });
  return report;
}

}  // namespace rewrite
