#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "src/pipeline/summary.h"

namespace rewrite {

std::string text_report(const Summary& summary, bool colour);
std::string json_report(const Summary& summary);
/// One page that needs nothing else.
std::string html_report(const Summary& summary);

struct OperatorRow {
  std::string name;
  int64_t before = 0;
  int64_t after = 0;
};

/// The operators that changed most come first.
std::vector<OperatorRow> operator_rows(const OperatorCounts& before, const OperatorCounts& after);

/// Replaces control characters but for line ends, so that names cannot drive a terminal.
std::string printable(std::string_view text);
/// Wraps text in an ANSI style, such as "1;31", if `colour` is on.
std::string styled(std::string_view text, std::string_view style, bool colour);
/// What the text and the HTML both say below the counts, a sentence each.
std::vector<std::string> remarks(const Summary& summary);

/// "12 bytes", "1.5 MiB".
std::string size_text(int64_t bytes);

/// The operators whose count differs, and the totals, under these two headings.
std::string changed_operators(const OperatorCounts& before, const OperatorCounts& after,
                              std::string_view first, std::string_view second, bool colour);

/// "1 node", "2 nodes".
std::string counted(int64_t count, std::string_view noun);

}  // namespace rewrite
