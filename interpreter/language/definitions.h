#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/language/datum.h"
#include "interpreter/language/source.h"

namespace rewrite {

/// Owns the copies of bodies that the terms and expressions of a rule point into.
using Expansions = std::deque<Text>;

/// A named pattern or function. Each use is written out when the pack loads, so the matcher, lint
/// and the reports see only the core language.
struct Macro {
  /// `name(a, @b)`.
  Span heading;
  Span name;
  std::vector<Span> parameters;
  const Text* body = nullptr;
  /// Those of its own pack.
  const Definitions* definitions = nullptr;

  /// Throws PackError.
  static Macro parse(const Text& heading, const Text& body, const Definitions& definitions);

  /// The body for one use. Throws PackError for recursion, a wrong count and past the limits.
  const Text& instantiate(const Span& use, size_t argument_count, Expansions& expansions) const;
  std::optional<size_t> position_of(std::string_view parameter) const;
  /// A line for a diagnostic at a use.
  std::string note() const;
};

/// What a pack names for its rules: its own `define`, `parameters` and `patterns`, over those that
/// it imports.
struct Definitions {
  std::map<std::string, Datum, std::less<>> values;
  std::map<std::string, Macro, std::less<>> functions;
  std::map<std::string, Macro, std::less<>> patterns;

  /// Those that hold at a place: these, unless it is in the body of a macro.
  const Definitions& at(const Span& place) const {
    return place.text->definitions ? *place.text->definitions : *this;
  }
  /// Hides its own with those of the same names.
  void take(const Definitions& other);
};

}  // namespace rewrite
