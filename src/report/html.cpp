#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "src/report/drawing.h"
#include "src/report/layer_plot.h"
#include "src/report/report.h"

namespace rewrite {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8886; --old: #c9763a; --new: #2f8f6b; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1280px; margin: 2em auto; padding: 0 1em; }
h1 { overflow-wrap: anywhere; margin-bottom: 0; } h3 { margin: 0; } h3 small { font-weight: normal; opacity: .7; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(340px, 1fr)); gap: 0 3em; align-items: start; }
table { border-collapse: collapse; width: 100%; } td, th { padding: 2px 8px; text-align: right; border-bottom: 1px solid var(--line); }
td:first-child, th:first-child { text-align: left; overflow-wrap: anywhere; } td.bars { width: 30%; }
.bar { height: 5px; margin: 2px 0; background: var(--new); } .bar.old { background: var(--old); }
section { border-top: 1px solid var(--line); padding: 1em 0; } section p { margin: .3em 0 1em; }
figure { margin: 0; overflow-x: auto; text-align: center; } figcaption, .nothing { opacity: .7; margin-bottom: .5em; }
pre { white-space: pre-wrap; } svg { max-width: 100%; height: auto; }
svg path { fill: none; stroke: #888; } svg rect { fill: Canvas; stroke: #888; }
svg text { font: 11.5px ui-monospace, monospace; text-anchor: middle; fill: CanvasText; }
svg .line0 { font-weight: bold; } svg .line1 { opacity: .65; } .constant rect { stroke-dasharray: 3 2; }
.old .op rect { stroke: var(--old); stroke-width: 2; } .new .op rect { stroke: var(--new); stroke-width: 2; }
</style>
)";

std::string bar(int64_t count, int64_t most, std::string_view style) {
  return fmt::format(R"(<div class="bar {}" style="width:{}%"></div>)", style,
                     (100 * count + most - 1) / most);
}

std::string operator_table(const Summary& summary) {
  const std::vector<OperatorRow> rows =
      operator_rows(summary.operators_before, summary.operators_after);
  int64_t most = 1;
  for (const OperatorRow& row : rows) most = std::max({most, row.before, row.after});
  std::string out = "<div><h2>Operators</h2><table><tr><th>Operator<th>Before<th>After<th>\n";
  for (const OperatorRow& row : rows) {
    out += fmt::format("<tr><td>{}<td>{}<td>{}<td class=\"bars\">{}{}\n", escape_markup(row.name),
                       row.before, row.after, bar(row.before, most, "old"),
                       bar(row.after, most, "new"));
  }
  return out + "</table></div>\n";
}

std::string time_table(const Summary::Bench& bench) {
  std::map<std::string, std::pair<double, double>> by_name;
  for (const auto& [name, time] : bench.before.by_operator) by_name[name].first = time;
  for (const auto& [name, time] : bench.after.by_operator) by_name[name].second = time;
  std::vector<std::pair<std::string, std::pair<double, double>>> rows(by_name.begin(),
                                                                      by_name.end());
  const auto longest = [](const auto& row) {
    return std::max(row.second.first, row.second.second);
  };
  std::ranges::stable_sort(rows, std::greater(), longest);
  const auto width = [](double time) { return static_cast<int64_t>(time * 1e6); };
  std::string out =
      "<div><h2>Time by operator, in ms</h2><table><tr><th>Kernel<th>Before<th>After<th>\n";
  for (const auto& [name, times] : rows) {
    const int64_t most = std::max<int64_t>(1, width(longest(rows[0])));
    out += fmt::format("<tr><td>{}<td>{:.3f}<td>{:.3f}<td class=\"bars\">{}{}\n",
                       escape_markup(name), times.first, times.second,
                       bar(width(times.first), most, "old"), bar(width(times.second), most, "new"));
  }
  return out + "</table></div>\n";
}

std::string html_rule_table(const Summary& summary) {
  if (summary.fired.empty()) return "<div><h2>Rules</h2><p>No rule fired.</p></div>\n";
  std::string out = "<div><h2>Rules</h2><table><tr><th>Rule<th>Fired<th>\n";
  for (const Summary::Fired& fired : summary.fired) {
    out += fmt::format("<tr><td><a href=\"#{0}\">{0}</a><td>{1}<td class=\"bars\">{2}\n",
                       escape_markup(fired.description.id), fired.count,
                       bar(fired.count, summary.fired[0].count, "new"));
  }
  return out + "</table></div>\n";
}

std::string rule_section(const Summary::Fired& fired) {
  const Description& rule = fired.description;
  std::string out =
      fmt::format("<section id=\"{0}\"><h3>{0} <small>{1}, {2}, {3}</small></h3><p>{4}</p>\n",
                  escape_markup(rule.id), counted(fired.count, "time"), rule.kind,
                  numerics_names[static_cast<size_t>(rule.numerics)], escape_markup(rule.doc));
  if (fired.example) {
    out += fmt::format(
        "<div class=\"pair\"><figure class=\"old\"><figcaption>First "
        "match</figcaption>{}</figure>\n"
        "<figure class=\"new\"><figcaption>Replaced by</figcaption>{}</figure></div>\n",
        draw(fired.example->before), draw(fired.example->after));
  }
  return out + "</section>\n";
}

}  // namespace

std::string html_report(const Summary& summary) {
  std::string out(head);
  out += fmt::format(
      "<title>{0}: rewrite report</title></head><body>\n<h1>{0}</h1>\n<p><b>{1}</b> before and "
      "<b>{2}</b> after, at opset {3}.",
      escape_markup(summary.input), counted(total(summary.operators_before), "node"),
      total(summary.operators_after), summary.opset_after);
  for (const std::string& remark : remarks(summary)) out += "<br>\n" + escape_markup(remark);
  out += "</p>\n";
  if (!summary.warnings.empty()) {
    out += fmt::format("<details><summary>{}</summary><pre>",
                       counted(std::ssize(summary.warnings), "warning"));
    for (const Diagnostic& warning : summary.warnings) out += escape_markup(warning.text()) + "\n";
    out += "</pre></details>\n";
  }
  out += "<div class=\"pair\">\n" + operator_table(summary) + html_rule_table(summary) +
         (summary.bench ? time_table(*summary.bench) : "") + "</div>\n";
  if (summary.narrowing) out += plot_layers(summary.narrowing->layers);
  if (!summary.fired.empty()) out += "<h2>What each rule did</h2>\n";
  for (const Summary::Fired& fired : summary.fired) out += rule_section(fired);
  return out + "</body></html>\n";
}

}  // namespace rewrite
