#include "interpreter/language/definitions.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/language/lexer.h"

namespace rewrite {
namespace {

constexpr int max_use_depth = 16;
constexpr size_t max_expansions = 1000;
constexpr size_t max_body_bytes = 16 << 10;

}  // namespace

Macro Macro::parse(const Text& heading, const Text& body, const Definitions& definitions) {
  TokenStream tokens(Span::of(heading));
  Macro macro{Span::of(heading), tokens.expect_name("a name").span, {}, &body, &definitions};
  if (!tokens.accept("(")) tokens.fail("\"(\" and its parameters, as in silu(x)");
  while (!tokens.at(")")) {
    tokens.accept("@");
    const Span parameter = tokens.expect_name("the name of a parameter").span;
    if (macro.position_of(parameter.view()))
      throw PackError(parameter, "defined-twice",
                      fmt::format("{} is a parameter twice", parameter.view()));
    macro.parameters.push_back(parameter);
    if (!tokens.accept(",")) break;
  }
  tokens.expect(")");
  if (!tokens.at_end()) tokens.fail("a colon");
  if (body.value.size() > max_body_bytes)
    throw PackError(Span::of(body), "limit", "this body is longer than the limit of 16 KiB");
  return macro;
}

const Text& Macro::instantiate(const Span& use, size_t argument_count,
                               Expansions& expansions) const {
  const auto fail = [&](const char* code, const std::string& message) {
    PackError error(use, code, message);
    error.diagnostic.detail = note() + (use.text->used_in ? "\n" + use.uses() : "");
    throw PackError(std::move(error.diagnostic));
  };
  if (argument_count != parameters.size()) {
    fail("wrong-arity",
         fmt::format("{} takes {} argument{}, not {}", name.view(), parameters.size(),
                     parameters.size() == 1 ? "" : "s", argument_count));
  }
  int depth = 0;
  for (const Text* outer = use.text; outer->used_in; outer = outer->used_in, ++depth) {
    if (outer->file == body->file && outer->line == body->line && outer->column == body->column)
      fail("recursive",
           fmt::format("{} uses itself, and neither patterns nor functions recurse", name.view()));
  }
  if (depth >= max_use_depth || expansions.size() >= max_expansions)
    fail("limit",
         "this passes the limit of 1,000 uses of patterns and functions in a rule, 16 deep");
  Text& copy = expansions.emplace_back(*body);
  copy.used_in = use.text;
  copy.used_at = use.begin;
  copy.definitions = definitions;
  return copy;
}

std::optional<size_t> Macro::position_of(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Span::view);
  return found == parameters.end() ? std::nullopt
                                   : std::optional<size_t>(found - parameters.begin());
}

std::string Macro::note() const {
  return Diagnostic{Severity::note, "", fmt::format("{} is defined here", name.view()),
                    heading.location()}
      .text();
}

void Definitions::take(const Definitions& other) {
  for (const auto& [name, value] : other.values) values.insert_or_assign(name, value);
  for (const auto& [name, macro] : other.functions) functions.insert_or_assign(name, macro);
  for (const auto& [name, macro] : other.patterns) patterns.insert_or_assign(name, macro);
}

}  // namespace rewrite
