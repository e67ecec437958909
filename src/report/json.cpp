#include "src/report/json.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <set>

#include "src/report/diagnostics.h"
#include "src/report/report.h"

namespace rewrite {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json diagnostics_json(const std::vector<Diagnostic>& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& found : diagnostics) {
    list.push_back({{"severity", name_of(found.severity)},
                    {"code", found.code},
                    {"message", found.message},
                    {"detail", text_or_null(found.detail)},
                    {"rule", text_or_null(found.rule)},
                    {"file", found.location.path},
                    {"line", found.location.line},
                    {"column", found.location.column}});
  }
  return list;
}

Json bench_json(const Summary::Bench& bench) {
  const auto side = [](const Summary::Timing& timing) {
    return Json{{"median_ms", timing.median},
                {"quartiles_ms", {timing.lower_quartile, timing.upper_quartile}},
                {"operators_ms", timing.by_operator}};
  };
  return {{"sample", bench.sample},
          {"threads", bench.threads},
          {"runs", bench.runs},
          {"before", side(bench.before)},
          {"after", side(bench.after)}};
}

Json narrowing_json(const Summary::Narrowing& narrowing) {
  Json wide = Json::array();
  for (const auto& [reason, nodes] : narrowing.wide) {
    for (const std::string& node : nodes) wide.push_back({{"node", node}, {"reason", reason}});
  }
  const auto number = [](std::optional<double> each) { return each ? Json(*each) : Json(); };
  Json layers = Json::array();
  for (const Summary::Narrowing::Layer& layer : narrowing.layers)
    layers.push_back({{"node", layer.node},
                      {"scheme", text_or_null(layer.scheme)},
                      {"time", layer.time},
                      {"error", number(layer.error)}});
  return {{"narrowed", narrowing.narrowed},
          {"layers", layers},
          {"output", text_or_null(narrowing.worst_output)},
          {"kl_divergence", number(narrowing.divergence)},
          {"top1_agreement", number(narrowing.agreement)},
          {"wide", wide},
          {"error", number(narrowing.error)},
          {"budget", number(narrowing.budget)},
          {"trials", narrowing.trials}};
}

Json tuning_json(const Summary::Tuning& tuning) {
  Json choices = Json::array();
  for (const Summary::Tuning::Choice& choice : tuning.choices)
    choices.push_back(
        {{"rule", choice.rule}, {"nodes", choice.nodes}, {"time_share", choice.share}});
  return {{"choices", choices},
          {"timed", tuning.timed},
          {"replayed", tuning.is_replayed},
          {"ran_out_of_time", tuning.ran_out_of_time}};
}

std::string uri_of(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool is_plain =
        (c < 0x80 && std::isalnum(c) != 0) ||
        std::string_view("/-_.~").find(static_cast<char>(c)) != std::string_view::npos;
    uri += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

}  // namespace

std::string json_report(const Summary& summary) {
  Json rules = Json::array();
  for (const Summary::Fired& fired : summary.fired) {
    const Description& rule = fired.description;
    rules.push_back({{"id", rule.id},
                     {"count", fired.count},
                     {"kind", rule.kind},
                     {"optimizes", rule.optimizes},
                     {"assumes", text_or_null(rule.assumes)},
                     {"numerics", numerics_names[static_cast<size_t>(rule.numerics)]}});
  }
  Json check;
  if (summary.check)
    check = {{"passed", true},
             {"samples", summary.check->samples},
             {"seeded_operators", summary.check->seeded_operators},
             {"largest_error", summary.check->largest_error},
             {"tolerance", summary.check->tolerance}};
  Json oversize = Json::array();
  for (const Oversize& each : summary.oversize)
    oversize.push_back({{"id", each.id}, {"node", each.node}, {"bytes", each.bytes}});
  const auto side = [](int64_t opset, const OperatorCounts& counts, int64_t bytes) {
    return Json{
        {"opset", opset}, {"nodes", total(counts)}, {"operators", counts}, {"bytes", bytes}};
  };
  return dump(
      {{"version", 1},
       {"input", summary.input},
       {"output", text_or_null(summary.output)},
       {"data_file", text_or_null(summary.data_file)},
       {"before", side(summary.opset_before, summary.operators_before, summary.bytes_before)},
       {"after", side(summary.opset_after, summary.operators_after, summary.bytes_after)},
       {"rules", rules},
       {"held_back", total(summary.held_back)},
       {"held_back_by_target", summary.held_back},
       {"held_back_by_growth", oversize},
       {"parameters", summary.parameters},
       {"trades", summary.trades()},
       {"tuning", summary.tuning ? tuning_json(*summary.tuning) : Json()},
       {"other_checks", summary.other_checks},
       {"runtime", text_or_null(summary.runtime)},
       {"stopped_early", summary.stopped_early},
       {"check", check},
       {"precision", summary.narrowing ? narrowing_json(*summary.narrowing) : Json()},
       {"overridable_weights", summary.overridable_weights},
       {"bench", summary.bench ? bench_json(*summary.bench) : Json()},
       {"hint", summary.hint ? Json(summary.hint->flag) : Json()},
       {"warnings", diagnostics_json(summary.warnings)}});
}

std::string lint_json(const LintReport& report) {
  Json rules = Json::array();
  for (const RuleVerdict& rule : report.rules)
    rules.push_back({{"id", rule.id},
                     {"status", rule.status},
                     {"tests", rule.tests},
                     {"instances", rule.instances},
                     {"remark", text_or_null(rule.remark)},
                     {"proved", rule.is_proved},
                     {"proof", rule.proof}});
  return dump({{"version", 1},
               {"diagnostics", diagnostics_json(report.diagnostics)},
               {"rules", rules},
               {"errors", report.count(Severity::error)},
               {"warnings", report.count(Severity::warning)}});
}

std::string lint_sarif(const LintReport& report, std::string_view version) {
  std::set<std::string> codes;
  Json results = Json::array();
  for (const Diagnostic& found : report.diagnostics) {
    codes.insert(found.code);
    Json place;
    place["physicalLocation"]["artifactLocation"]["uri"] = uri_of(found.location.path);
    place["physicalLocation"]["region"] = {{"startLine", std::max(found.location.line, 1)},
                                           {"startColumn", std::max(found.location.column, 1)}};
    Json result{{"ruleId", found.code},
                {"level", name_of(found.severity)},
                {"locations", Json::array({place})}};
    // SARIF reads single braces as placeholders.
    result["message"]["text"] = absl::StrReplaceAll(
        found.detail.empty() ? found.message : found.message + "\n" + found.detail,
        {{"{", "{{"}, {"}", "}}"}});
    results.push_back(result);
  }
  Json run{{"results", results}, {"columnKind", "unicodeCodePoints"}};
  run["tool"]["driver"] = {{"name", "rewrite"}, {"version", version}, {"rules", Json::array()}};
  for (const std::string& code : codes)
    run["tool"]["driver"]["rules"].push_back(Json::object({{"id", code}}));
  return dump({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
               {"version", "2.1.0"},
               {"runs", Json::array({run})}});
}

}  // namespace rewrite
