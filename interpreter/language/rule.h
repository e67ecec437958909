#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/language/pattern.h"

namespace rewrite {

enum class Numerics : uint8_t { exact, close, lossy };

constexpr std::array<std::string_view, 3> numerics_names{"exact", "close", "lossy"};
constexpr std::array<std::string_view, 5> kind_names{"fuse", "eliminate", "separate", "analysis",
                                                     "other"};
constexpr std::array<std::string_view, 3> goal_names{"compute", "memory", "stability"};
constexpr std::array<std::string_view, 1> target_names{"cuda"};

/// What rules and passes have in common.
struct Description {
  std::string id;
  std::string doc;
  std::string kind = "other";
  std::vector<std::string> optimizes;
  Numerics numerics = Numerics::exact;
  /// Empty for every target.
  std::string target;
  int64_t priority = 0;
};

/// The text of a `warning` or `error`: `texts[0]`, `values[0]`, `texts[1]` and so on.
struct Message {
  Severity severity = Severity::error;
  std::vector<std::string> texts;
  std::vector<Expression> values;
};

struct InlineTest {
  const Text* given = nullptr;
  const Text* expect = nullptr;
  const Text* blocked_by = nullptr;
};

/// A checked rule. It points into the pack that it came from.
struct Rule : Description {
  Span id_span;
  int64_t min_opset = 1;
  int64_t max_opset = std::numeric_limits<int64_t>::max();
  Span opset_span;

  std::vector<Variable> variables;
  Pattern match;
  std::vector<Statement> where;
  Pattern replace;
  /// For each output of the root, the slot that `replace` defines for it, or -1.
  std::vector<int> results;
  std::optional<Message> message;
  std::vector<InlineTest> tests;
  /// The number of calls in its largest alternative.
  int size = 0;

  const Line& root() const { return match.back(); }
  bool allows_opset(int64_t opset) const { return opset >= min_opset && opset <= max_opset; }
};

/// Whether `a` gets its turn before `b`. Rules for a target come after all others.
bool runs_before(const Description& a, int size_a, const Description& b, int size_b);

}  // namespace rewrite
