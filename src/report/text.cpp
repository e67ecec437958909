#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "src/report/report.h"

namespace rewrite {
namespace {

std::vector<std::string> narrowing_remarks(const Summary::Narrowing& narrowing) {
  constexpr size_t most = 4;
  std::vector<std::string> all{fmt::format("Narrowed {}.", counted(narrowing.narrowed, "node"))};
  std::map<std::string, int64_t> by_scheme;
  for (const Summary::Narrowing::Layer& layer : narrowing.layers) ++by_scheme[layer.scheme];
  by_scheme.erase("");
  for (const auto& [scheme, count] : by_scheme)
    all.push_back(fmt::format("  {} by {}", count, scheme));
  for (const auto& [reason, nodes] : narrowing.wide) {
    all.push_back(fmt::format("  {} stayed wide, as {}: {}{}", nodes.size(), reason,
                              fmt::join(std::span(nodes).first(std::min(nodes.size(), most)), ", "),
                              nodes.size() > most ? ", ..." : ""));
  }
  if (narrowing.error) {
    all.push_back(fmt::format(
        "With smaller numbers the error is {:.3g}{}{}.", *narrowing.error,
        narrowing.worst_output.empty() ? "" : fmt::format(" in \"{}\"", narrowing.worst_output),
        narrowing.budget ? fmt::format(", within the budget of {} after {}", *narrowing.budget,
                                       counted(narrowing.trials, "trial"))
                         : ""));
    if (!narrowing.basis.empty()) all.push_back(fmt::format("  Measured on {}.", narrowing.basis));
  }
  if (narrowing.divergence && narrowing.agreement) {
    all.push_back(fmt::format("  As logits: KL divergence {:.3g}, top-1 agreement {:.1f}%.",
                              *narrowing.divergence, 100 * *narrowing.agreement));
  }
  return all;
}

std::vector<std::string> tuning_remarks(const Summary::Tuning& tuning) {
  const std::string made = counted(std::ssize(tuning.choices), "choice");
  std::vector<std::string> all{
      tuning.is_replayed
          ? fmt::format("Replayed {}, without timing.", made)
          : fmt::format("Timed {} at {}, and kept {}.{}", counted(tuning.timed, "form"),
                        tuning.sample, made,
                        tuning.ran_out_of_time ? " --tune-time ended the search." : "")};
  for (const Summary::Tuning::Choice& choice : tuning.choices)
    all.push_back(fmt::format("  {} at {}: {:.1f}% faster", choice.rule,
                              counted(std::ssize(choice.nodes), "node"), 100 * (1 - choice.share)));
  return all;
}

std::string timing_text(const Summary::Timing& timing) {
  return fmt::format("{:.4g} ms ({:.4g} to {:.4g})", timing.median, timing.lower_quartile,
                     timing.upper_quartile);
}

std::string oversize_text(const std::vector<Oversize>& all) {
  constexpr size_t most = 5;
  std::string out = fmt::format("The limit on growth held back {}; --max-growth lifts it:",
                                counted(std::ssize(all), "fold"));
  for (const Oversize& each : std::span(all).first(std::min(all.size(), most)))
    out += fmt::format("\n  {} at {} would add {}", each.id, each.node, size_text(each.bytes));
  return all.size() > most ? fmt::format("{}\n  and {} more", out, all.size() - most) : out;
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

std::string size_text(int64_t bytes) {
  if (bytes < 10 << 10) return counted(bytes, "byte");
  const auto size = static_cast<double>(bytes);
  return bytes < 1 << 20 ? fmt::format("{:.1f} KiB", size / 1024)
                         : fmt::format("{:.1f} MiB", size / (1 << 20));
}

std::string changed_operators(const OperatorCounts& before, const OperatorCounts& after,
                              std::string_view first, std::string_view second, bool colour) {
  std::vector<OperatorRow> rows = operator_rows(before, after);
  std::erase_if(rows, [](const OperatorRow& row) { return row.before == row.after; });
  rows.push_back({"total", total(before), total(after)});
  size_t width = 8;
  for (const OperatorRow& row : rows)
    width = std::max(width, std::min<size_t>(row.name.size(), 60));
  std::string out =
      styled(fmt::format("{:<{}} {:>8} {:>8}", "operator", width, first, second), "1", colour) +
      "\n";
  for (const OperatorRow& row : rows) {
    const std::string line =
        fmt::format("{:<{}} {:>8} {:>8}", printable(row.name), width, row.before, row.after);
    const char* style = row.after < row.before ? "32" : "36";
    out += styled(line, &row == &rows.back() ? "1" : style, colour) + "\n";
  }
  return out;
}

std::vector<OperatorRow> operator_rows(const OperatorCounts& before, const OperatorCounts& after) {
  std::map<std::string, OperatorRow> by_name;
  for (const auto& [name, count] : before) by_name[name] = {name, count, 0};
  for (const auto& [name, count] : after) by_name[name] = {name, by_name[name].before, count};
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

std::vector<std::string> remarks(const Summary& summary) {
  std::vector<std::string> all{fmt::format("The size was {} and is {}.",
                                           size_text(summary.bytes_before),
                                           size_text(summary.bytes_after))};
  if (!summary.oversize.empty()) all.push_back(oversize_text(summary.oversize));
  if (summary.opset_after != summary.opset_before)
    all.push_back(
        fmt::format("Converted from opset {} to {}.", summary.opset_before, summary.opset_after));
  for (const auto& [name, value] : summary.parameters)
    all.push_back(fmt::format("The parameter {} is {}.", name, value));
  std::set<std::string> assumptions;
  for (const Summary::Fired& fired : summary.fired) {
    const std::string& text = fired.description.assumes;
    if (!text.empty() && assumptions.insert(text).second)
      all.push_back("The result is right only if this holds: " + text);
  }
  for (const std::string& text : summary.trades()) all.push_back("Traded for this: " + text);
  if (const auto& hint = summary.hint)
    all.push_back(fmt::format("With {}, {} would have fired as well.", hint->flag,
                              counted(hint->places, "rewrite")));
  if (summary.overridable_weights > 0)
    all.push_back(
        fmt::format("With an initializer and yet listed as inputs, {} cannot be folded; try "
                    "--freeze-initializers.",
                    counted(summary.overridable_weights, "weight")));
  if (summary.stopped_early) all.emplace_back("Stopped at --max-rewrites.");
  if (const auto& check = summary.check) {
    all.push_back(fmt::format("{} the outputs agree at {}.",
                              summary.narrowing ? "Before the narrowing" : "Check passed:",
                              fmt::join(check->samples, "; ")));
    all.push_back(fmt::format(
        "In ONNX Runtime {}, with its optimisations off and on, the largest error {} {:.2g}, and "
        "{:.2g} is allowed.",
        summary.runtime, summary.narrowing ? "was" : "is", check->largest_error, check->tolerance));
    if (check->seeded_operators > 0)
      all.push_back(
          fmt::format("The model draws random numbers: its {} had the same seeds in both runs.",
                      counted(check->seeded_operators, "random operator")));
  }
  std::ranges::copy(summary.other_checks, std::back_inserter(all));
  if (summary.tuning) std::ranges::move(tuning_remarks(*summary.tuning), std::back_inserter(all));
  if (summary.narrowing)
    std::ranges::move(narrowing_remarks(*summary.narrowing), std::back_inserter(all));
  if (const auto& bench = summary.bench) {
    all.push_back(fmt::format(
        "Timed in ONNX Runtime {} at {}, on {}; the median of {} runs, and their middle half:\n"
        "  before  {}\n  after   {}, {:.2f} of the original's time",
        summary.runtime, bench->sample,
        bench->threads == 0 ? "all cores" : counted(bench->threads, "thread"), bench->runs,
        timing_text(bench->before), timing_text(bench->after),
        bench->after.median / bench->before.median));
  }
  return all;
}

std::string text_report(const Summary& summary, bool colour) {
  std::string out = changed_operators(summary.operators_before, summary.operators_after, "before",
                                      "after", colour) +
                    "\n" + rule_table(summary, colour) + "\n";
  for (const std::string& remark : remarks(summary)) out += printable(remark) + "\n";
  if (summary.is_in_memory) return out;
  if (summary.output.empty()) return out + "Dry run: nothing was written.\n";
  return out + printable(fmt::format("Wrote {}{}\n", summary.output,
                                     summary.data_file.empty() ? "" : " and " + summary.data_file));
}

}  // namespace rewrite
