#include "src/report/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>

#include "src/report/report.h"

namespace rewrite {
namespace {

std::string escape_command(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text)
    out +=
        special.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  return out;
}

}  // namespace

int64_t LintReport::count(Severity severity) const {
  return std::ranges::count(diagnostics, severity, &Diagnostic::severity);
}

std::string lint_summary(const LintReport& report, bool colour) {
  size_t width = 0;
  for (const RuleVerdict& rule : report.rules) width = std::max(width, rule.id.size());
  std::string out;
  for (const RuleVerdict& rule : report.rules) {
    const char* style = rule.status == "failed" ? "31" : "33";
    out += fmt::format(
        "{:<{}}  {}  {}, {}{}{}\n", rule.id, width,
        styled(fmt::format("{:<10}", rule.status),
               rule.status == "passed" || rule.status == "reports" ? "32" : style, colour),
        counted(rule.tests, "test"), counted(rule.instances, "instance"),
        rule.remark.empty() ? "" : "; " + rule.remark,
        rule.is_proved                                  ? "; proved " + rule.proof
        : rule.status == "passed" && rule.instances > 0 ? "; no proof: " + rule.proof
                                                        : "");
  }
  const auto proved = std::ranges::count_if(report.rules, &RuleVerdict::is_proved);
  return out + fmt::format("{}: {}, {}{}\n", counted(std::ssize(report.rules), "rule"),
                           counted(report.count(Severity::error), "error"),
                           counted(report.count(Severity::warning), "warning"),
                           proved > 0 ? fmt::format("; {} proved", proved) : "");
}

std::string lint_annotations(const LintReport& report) {
  std::string out;
  for (const Diagnostic& found : report.diagnostics) {
    const auto property = [](std::string_view text) { return escape_command(text, "%\r\n:,"); };
    out += fmt::format(
        "::{} file={},line={},col={},title={}::{}\n",
        found.severity == Severity::note ? "notice" : name_of(found.severity),
        property(found.location.path), found.location.line, found.location.column,
        property(found.code),
        escape_command(found.detail.empty() ? found.message : found.message + "\n" + found.detail,
                       "%\r\n"));
  }
  return out;
}

}  // namespace rewrite
