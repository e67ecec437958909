#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "src/report/report.h"

namespace rewrite {
namespace {

std::string operator_table(const Summary& summary, bool colour) {
  std::vector<OperatorRow> rows = operator_rows(summary);
  rows.push_back({"total", total(summary.operators_before), total(summary.operators_after)});
  size_t width = 8;
  for (const OperatorRow& row : rows)
    width = std::max(width, std::min<size_t>(row.name.size(), 60));
  std::string out =
      styled(fmt::format("{:<{}} {:>8} {:>8}", "operator", width, "before", "after"), "1", colour) +
      "\n";
  for (const OperatorRow& row : rows) {
    const std::string line =
        fmt::format("{:<{}} {:>8} {:>8}", printable(row.name), width, row.before, row.after);
    const char* style = row.after < row.before ? "32" : "36";
    out += styled(line, &row == &rows.back() ? "1" : style,
                  colour && (row.after != row.before || &row == &rows.back())) +
           "\n";
  }
  return out;
}

std::string rule_table(const Summary& summary, bool colour) {
  if (summary.fired.empty()) return "No rule fired.\n";
  size_t width = 4;
  for (const Summary::Fired& fired : summary.fired)
    width = std::max(width, fired.description.id.size());
  std::string out = styled(fmt::format("{:<{}} {:>8}", "rule", width, "fired"), "1", colour) + "\n";
  for (const Summary::Fired& fired : summary.fired)
    out += fmt::format("{:<{}} {:>8}\n", fired.description.id, width, fired.count);
  return out;
}

}  // namespace

std::vector<OperatorRow> operator_rows(const Summary& summary) {
  std::map<std::string, OperatorRow> by_name;
  for (const auto& [name, count] : summary.operators_before) by_name[name] = {name, count, 0};
  for (const auto& [name, count] : summary.operators_after)
    by_name[name] = {name, by_name[name].before, count};
  std::vector<OperatorRow> rows;
  rows.reserve(by_name.size());
  for (const auto& entry : by_name) rows.push_back(entry.second);
  std::ranges::sort(rows, {}, [](const OperatorRow& row) {
    return std::pair(-std::abs(row.before - row.after), std::string_view(row.name));
  });
  return rows;
}

std::string printable(std::string_view text) {
  std::string out(text);
  std::ranges::replace_if(
      out, [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; }, '?');
  return out;
}

std::string styled(std::string_view text, std::string_view style, bool colour) {
  return colour ? fmt::format("\033[{}m{}\033[0m", style, text) : std::string(text);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string text_report(const Summary& summary, bool colour) {
  std::string out = operator_table(summary, colour) + "\n" + rule_table(summary, colour) + "\n";
  if (summary.opset_after != summary.opset_before)
    out +=
        fmt::format("Converted from opset {} to {}.\n", summary.opset_before, summary.opset_after);
  if (summary.held_back > 0)
    out += fmt::format("With --target cuda, {} would have fired as well.\n",
                       counted(summary.held_back, "rewrite"));
  if (summary.stopped_early) out += "Stopped at --max-rewrites.\n";
  if (summary.check) {
    out += styled("Check passed", "32", colour) +
           printable(fmt::format(": the outputs agree at {}.\n",
                                 fmt::join(summary.check->samples, "; ")));
    if (summary.check->seeded_operators > 0) {
      out +=
          fmt::format("The model draws random numbers: its {} had the same seeds in both runs.\n",
                      counted(summary.check->seeded_operators, "random operator"));
    }
  }
  if (summary.output.empty()) return out + "Dry run: nothing was written.\n";
  return out + printable(fmt::format("Wrote {}{}\n", summary.output,
                                     summary.data_file.empty() ? "" : " and " + summary.data_file));
}

}  // namespace rewrite
