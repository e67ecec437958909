#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

struct SourceFile {
  std::string path;
  std::string text;
};

/// Text without a BOM and with plain line ends, so that places are those of a clean file.
std::string without_saving_habits(std::string_view text);

/// A place in a file, counted from 1. Columns count characters.
struct Location {
  std::string path;
  int line = 0;
  int column = 0;
  std::string line_text;
};

Location locate(const SourceFile& file, size_t offset);

struct Definitions;

/// A YAML scalar, which remembers where its text was written.
struct Text {
  std::shared_ptr<const SourceFile> file;
  std::string value;
  /// Where it starts in the file, counted from 0; the column in characters.
  int line = 0;
  int column = 0;
  bool plain = true;

  // Each use of a named pattern or function reads a copy of its body, which says where it is used.
  const Text* used_in = nullptr;
  size_t used_at = 0;
  /// What the pack that the body is written in defines.
  const Definitions* definitions = nullptr;
};

/// A part of a scalar.
struct Span {
  const Text* text = nullptr;
  size_t begin = 0;
  size_t end = 0;

  static Span of(const Text& text) { return {&text, 0, text.value.size()}; }
  std::string_view view() const { return std::string_view(text->value).substr(begin, end - begin); }
  Span to(const Span& last) const { return {text, begin, last.end}; }
  Location location() const;
  /// Whether both name one thing. Names in the body of a pattern or function are local to its use.
  bool same_name(const Span& other) const {
    return view() == other.view() &&
           (text == other.text || (!text->used_in && !other.text->used_in));
  }
  /// The place in the rule itself: for a part of a named pattern or function, its outermost use.
  Span in_rule() const;
  /// A note for each use that has led to this place.
  std::string uses() const;
};

enum class Severity : uint8_t { note, warning, error };

std::string_view name_of(Severity severity);

struct Diagnostic {
  Severity severity = Severity::error;
  /// Stable, for programs; docs/lint.md lists them.
  std::string code;
  std::string message;
  Location location;
  std::string rule;
  /// Further lines, such as a counterexample.
  std::string detail;

  /// `file:line:column: error: message`, the line, and a caret.
  std::string text() const;
};

/// A fault in a rule pack.
class PackError : public std::runtime_error {
 public:
  PackError(const Span& span, const std::string& code, const std::string& message);
  explicit PackError(Diagnostic found)
      : std::runtime_error(found.message), diagnostic(std::move(found)) {}
  Diagnostic diagnostic;
};

/// "; did you mean X?" for the nearest candidate, or nothing if none is near.
std::string suggestion(std::string_view word, std::span<const std::string> candidates);

}  // namespace rewrite
