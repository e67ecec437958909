#include "src/lint/tests/inline_tests.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/codec/print.h"
#include "interpreter/engine/builder.h"
#include "interpreter/engine/driver.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/lint/search/trial.h"
#include "src/lint/tests/expectation.h"
#include "src/model/load.h"

namespace rewrite {
namespace {

struct Given {
  Given(const std::string& bytes, const Declarations& declarations)
      : model(decode_model(bytes)), catalog(model, declarations) {
    infer_model(catalog);
    calibration.attach(model);
  }
  OrdinaryCalibration calibration;
  Model model;
  Catalog catalog;
};

/// Spaces and the like do not count.
bool mentions(std::string text, std::string part) {
  for (std::string* each : {&text, &part})
    std::erase_if(*each, [](char c) { return c == ' ' || c == '\n'; });
  return text.find(part) != std::string::npos;
}

std::string guard_text(const Miss& miss) {
  std::string written(miss.span.view());
  // A test may name the pattern or function, or the part of its body that refused.
  if (miss.span.text->used_in) written += fmt::format(" in {}", miss.span.in_rule().view());
  switch (miss.stage) {
    case Miss::Stage::where:
      if (miss.key == Statement::Key::shapes) return "shapes: " + written;
      return miss.key == Statement::Key::when ? "when: " + written : written;
    case Miss::Stage::types: return fmt::format("types: {{{}: {}}}", written, miss.reason);
    case Miss::Stage::opset: return "opset: " + miss.reason;
    default: return written + ": " + miss.reason;
  }
}

class TestRun {
 public:
  TestRun(const Rule& rule, const InlineTest& test, const Declarations& declarations,
          NodeRunner& runner)
      : rule_(rule), test_(test), declarations_(declarations), runner_(runner) {}

  std::optional<Diagnostic> run(std::vector<Instance>& seeds) {
    const Text* reading = test_.given;
    try {
      const std::string bytes = read_given();
      Given given(bytes, declarations_);
      if (std::optional<Instance> instance = Instance::of(given.model))
        seeds.push_back(std::move(*instance));
      reading = test_.expect ? test_.expect : test_.blocked_by;
      survey(given);
      return test_.expect ? check_expect(given, bytes) : check_blocked();
    } catch (const TextError& error) {
      return failure({reading, error.offset, error.offset}, "bad-test",
                     fmt::format("this is not ONNX text: {}", error.what()));
    } catch (const InputError& error) {
      return failure(Span::of(*reading), "bad-test", error.what());
    } catch (const NeverEnds& error) {
      return failure(Span::of(*test_.given), "never-ends", error.what());
    } catch (const PackError& error) {
      Diagnostic diagnostic = error.diagnostic;
      diagnostic.rule = rule_.id;
      return diagnostic;
    }
  }

 private:
  PackContext context() const { return {*rule_.definitions, declarations_}; }

  Diagnostic failure(const Span& span, const std::string& code, const std::string& message,
                     const std::string& detail = "") const {
    return {Severity::error, code,     fmt::format("a test of {} fails: {}", rule_.id, message),
            span.location(), rule_.id, detail};
  }

  /// Without a header, at the opset nearest to the default at which the test makes sense.
  std::string read_given() const {
    const bool tests_opset = test_.blocked_by && mentions(test_.blocked_by->value, "opset");
    std::string first = parse_model_text(test_.given->value, default_text_opset);
    for (int64_t distance = 0; distance < default_text_opset && !tests_opset; ++distance) {
      for (const int64_t opset : {default_text_opset + distance, default_text_opset - distance}) {
        const std::string bytes =
            distance == 0 ? first : parse_model_text(test_.given->value, opset);
        Given given(bytes, declarations_);
        bool fits = may_have_form(rule_, given.catalog);
        for_each_node(*given.model.graph, [&](const Node& node) {
          const Schema* schema = given.catalog.schema(node.op);
          fits = fits && (schema ? find_misfit(node, *schema).empty() : !node.op->domain.empty());
        });
        if (fits || given.model.opset() != opset) return bytes;
      }
    }
    return first;
  }

  void survey(Given& given) {
    Folder folder(given.catalog, runner_);
    for (Node* node : all_sorted_nodes(*given.model.graph)) {
      Attempt attempt = attempt_rule(rule_, *node, given.catalog, folder);
      if (attempt.fires) messages_.push_back(attempt.message);
      std::ranges::move(attempt.misses, std::back_inserter(misses_));
    }
    std::ranges::stable_sort(misses_,
                             [](const Miss& a, const Miss& b) { return a.is_nearer_than(b); });
  }

  std::string nearest_miss() const {
    if (misses_.empty()) return "no node has the operator at the root of its pattern";
    return fmt::format("it is refused by \"{}\": {}",
                       misses_[0].stage == Miss::Stage::types ? "types" : misses_[0].span.view(),
                       misses_[0].reason);
  }

  std::optional<Diagnostic> check_blocked() const {
    const Span span = Span::of(*test_.blocked_by);
    if (!messages_.empty())
      return failure(span, "test-failed", "the rule fires, and should be blocked");
    // A part of the pattern counts only if no match got as far as the guards.
    const bool reached_guards = !misses_.empty() && misses_[0].stage != Miss::Stage::pattern;
    const bool named = std::ranges::any_of(misses_, [&](const Miss& miss) {
      return (miss.stage != Miss::Stage::pattern || !reached_guards) &&
             mentions(guard_text(miss), test_.blocked_by->value);
    });
    if (named) return std::nullopt;
    return failure(span, "test-failed",
                   "blocked_by does not name the guard that refused; " + nearest_miss());
  }

  std::optional<Diagnostic> check_report(Given& given) const {
    if (std::ranges::any_of(messages_, [&](const std::string& message) {
          return mentions(message, test_.expect->value);
        }))
      return std::nullopt;
    if (test_.expect->value.find('=') != std::string::npos &&
        meets_expectation(given.catalog, *test_.expect, context()))
      return std::nullopt;
    return failure(Span::of(*test_.expect), "test-failed", "the message is another",
                   line_diff(test_.expect->value, messages_[0]));
  }

  std::optional<Diagnostic> check_expect(Given& given, const std::string& bytes) const {
    const Span span = Span::of(*test_.expect);
    if (messages_.empty())
      return failure(span, "test-failed", "the rule does not fire; " + nearest_miss());
    if (rule_.message) return check_report(given);
    Given result(bytes, declarations_);
    apply_rule(rule_, result.catalog, runner_, std::numeric_limits<int64_t>::max());
    if (!meets_expectation(result.catalog, *test_.expect, context())) {
      const bool as_model = test_.expect->value.find("=>") != std::string::npos;
      return failure(span, "test-failed", "the result is not what it expects",
                     line_diff(test_.expect->value,
                               as_model ? print_model(result.model) : print_nodes(result.model)));
    }
    const Outcome outcome =
        compare_runs(given.catalog, &result.catalog, Claim::of(rule_), {}, runner_, {});
    if (outcome.kind != Outcome::Kind::differs) return std::nullopt;
    return failure(Span::of(*test_.given), "test-failed",
                   "its graph is a counterexample: " + outcome.reason, outcome.detail);
  }

  const Rule& rule_;
  const InlineTest& test_;
  const Declarations& declarations_;
  NodeRunner& runner_;
  /// One for each node at which the rule fires.
  std::vector<std::string> messages_;
  std::vector<Miss> misses_;
};

}  // namespace

std::optional<Diagnostic> run_inline_test(const Rule& rule, const InlineTest& test,
                                          const Declarations& declarations, NodeRunner& runner,
                                          std::vector<Instance>& seeds) {
  return TestRun(rule, test, declarations, runner).run(seeds);
}

}  // namespace rewrite
