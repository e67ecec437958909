#include "interpreter/language/source.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace rewrite {
namespace {

constexpr size_t max_excerpt = 400;

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n'; }
bool starts_character(char c) { return (static_cast<unsigned char>(c) & 0xc0) != 0x80; }

/// Edits, swaps of neighbours included, that turn one word into the other. Case is free.
size_t distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) ==
           std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + !same(i - 1, j - 1)});
      if (i > 1 && j > 1 && same(i - 1, j - 2) && same(i - 2, j - 1))
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

}  // namespace

std::string without_saving_habits(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

Location locate(const SourceFile& file, size_t offset) {
  const std::string_view text = file.text;
  const std::string_view before = text.substr(0, std::min(offset, text.size()));
  const size_t start = before.rfind('\n') + 1;
  return {file.path, static_cast<int>(std::ranges::count(before, '\n')) + 1,
          static_cast<int>(std::ranges::count_if(before.substr(start), starts_character)) + 1,
          std::string(text.substr(start, std::min(text.find('\n', start) - start, max_excerpt)))};
}

Location Span::location() const {
  const std::string& source = text->file->text;
  size_t at = 0;
  for (int line = 0; line < text->line && at < source.size(); ++line)
    at = std::min(source.find('\n', at), source.size()) + 1;
  for (int column = 0; at < source.size(); ++at) {
    if (starts_character(source[at]) && column++ == text->column) break;
  }
  at = std::min(at, source.size());
  if (!text->plain && !text->value.empty() && at < source.size() &&
      (source[at] == '|' || source[at] == '>')) {
    at = std::min(source.find('\n', at), source.size());
  }
  // YAML only adds quotes and white space, so the other characters appear in order.
  size_t found = at;
  const std::string& value = text->value;
  for (size_t i = 0; i < value.size(); ++i) {
    if (is_space(value[i])) continue;
    const size_t next = source.find(value[i], at);
    if (next == std::string::npos) break;
    at = next + 1;
    found = i >= begin ? next : at;
    if (i >= begin) break;
  }
  return locate(*text->file, found);
}

Span Span::in_rule() const {
  if (!text || !text->used_in) return *this;
  const size_t end_of_name =
      std::min(text->used_in->value.find('(', text->used_at), text->used_in->value.size());
  return Span{text->used_in, text->used_at, end_of_name}.in_rule();
}

std::string Span::uses() const {
  std::string notes;
  for (const Text* body = text; body->used_in; body = body->used_in) {
    const Span use{body->used_in, body->used_at, body->used_at};
    notes += (notes.empty() ? "" : "\n") +
             Diagnostic{Severity::note, "", "it is used here", use.location()}.text();
  }
  return notes;
}

std::string_view name_of(Severity severity) {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

std::string Diagnostic::text() const {
  std::string out = location.path;
  if (location.line > 0) out += fmt::format(":{}:{}", location.line, location.column);
  out += fmt::format("{}{}: {}", out.empty() ? "" : ": ", name_of(severity), message);
  if (!code.empty()) out += fmt::format(" [{}]", code);
  if (location.line > 0 && location.column <= std::ssize(location.line_text) + 1) {
    out += fmt::format("\n  {}\n  {}^", location.line_text, std::string(location.column - 1, ' '));
  }
  return detail.empty() ? out : out + "\n" + detail;
}

PackError::PackError(const Span& span, const std::string& code, const std::string& message)
    : PackError(Diagnostic{Severity::error, code, message, span.location(), "", span.uses()}) {}

std::string suggestion(std::string_view word, std::span<const std::string> candidates) {
  const std::string* best = nullptr;
  size_t best_distance = std::min<size_t>(word.size() / 3 + 2, 4);
  for (const std::string& candidate : candidates) {
    if (word.size() > 200 || candidate.size() > word.size() + 3 || candidate == word) continue;
    if (const size_t found = distance(word, candidate); found < best_distance) {
      best = &candidate;
      best_distance = found;
    }
  }
  return best ? "; did you mean " + *best + "?" : "";
}

}  // namespace rewrite
