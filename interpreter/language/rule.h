#pragma once

#include <array>
#include <functional>
#include <limits>
#include <map>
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
/// A rule gets its turn only when none of an earlier stage has a match.
enum class Stage : uint8_t { simplify, lower, fuse, narrow };
constexpr std::array<std::string_view, 4> stage_names{"simplify", "lower", "fuse", "narrow"};

/// `--quantize NAME` chooses the target of this name with NAME behind it.
constexpr std::string_view quantizer_prefix = "quantize-";

/// Values for parameters, as text, by name.
using Settings = std::map<std::string, std::string>;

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
  /// What must be true of the model's inputs for it to hold, in words; or empty.
  std::string assumes;
  Stage stage = Stage::simplify;
  /// What the result no longer does that the original did, in words; or empty.
  std::string trades;
  /// It fires only at a node that a target refuses, and that no other rule has removed.
  bool fallback = false;

  /// It is right but may not pay, so it fires only where a search has chosen it.
  bool choice = false;

  /// Whether `--tune` decides where it fires.
  bool is_tuned() const { return choice && stage != Stage::narrow; }
  /// Whether a search decides where it fires.
  bool needs_permit() const {
    return choice || (stage == Stage::narrow && numerics == Numerics::lossy);
  }
  /// Its place among the stages. Fallbacks come between `fuse` and `narrow`.
  int phase() const {
    return fallback ? 2 * static_cast<int>(Stage::fuse) + 1 : 2 * static_cast<int>(stage);
  }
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
  Settings set;
};

/// Two reals agree if they differ by no more than `relative` times the expected one, plus
/// `absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// How to get from a bound value to the nodes that may be a root.
struct Link {
  int slot = -1;
  /// Each holds the operators from the value's reader down to the root; null for any.
  std::vector<std::vector<const Operator*>> paths;
};

/// A line of `match` that no later line reads.
struct Root {
  int line = 0;
  /// Any one of them finds it, once the roots before it have matched.
  std::vector<Link> links;
};

/// The root stands for all the nodes of its form that agree in the common names.
struct Siblings {
  std::vector<Link> links;
  /// What each of them must meet alone.
  std::vector<Statement> where;
  std::optional<Expression> order;
};

/// The root is `Op(before..., MIDDLE, after...)`, and the replacement changes only the middle. So
/// all the matches at a very wide node can be made in one step.
struct Splice {
  int before = -1;
  int after = -1;
};

/// A checked rule. It points into the pack that it came from.
struct Rule : Description {
  Span id_span;
  int64_t min_opset = 1;
  int64_t max_opset = std::numeric_limits<int64_t>::max();
  Span opset_span;

  /// It never matches a node that it made.
  bool once = false;
  /// A condition calls `by_name`.
  bool reads_by_name = false;
  /// Its replacement has an expression.
  bool computes = false;
  /// It describes a form under a target, whose inner values may have any readers.
  bool is_form = false;
  /// What a lossy rule is held to.
  std::optional<Tolerance> tolerance;
  const Definitions* definitions = nullptr;
  Expansions expansions;
  std::vector<Variable> variables;
  Pattern match;
  /// In the order in which they are matched, which starts with the last line.
  std::vector<Root> roots;
  std::optional<Siblings> siblings;
  std::optional<Splice> splice;
  /// Its `shapes`, `where` and `when`, in that order.
  std::vector<Statement> where;
  /// Of a choice that narrows: the time that its result takes, as a share of what it replaces.
  std::optional<Expression> cost;
  Pattern replace;
  /// The slot of each variable that is replaced, and the one that `replace` defines for it.
  std::vector<std::pair<int, int>> results;
  std::optional<Message> message;
  std::vector<InlineTest> tests;
  /// The number of calls in its largest alternative.
  int size = 0;

  /// Set in an outline, which has a rule's description and `match`, and matches wherever the rule
  /// does. Most built-in rules never get that far in a model, so the rest is read on first need.
  std::function<const Rule&()> read_whole;

  const Rule& whole() const { return read_whole ? read_whole() : *this; }
  const Line& root() const { return match.back(); }
  /// The line of `match` that defines what a term names, or null.
  const Line* definition_of(const Term& term) const {
    const bool names_tensor = term.kind == Term::Kind::tensor || term.kind == Term::Kind::tensors;
    return names_tensor && term.slot >= 0 && variables[term.slot].line >= 0
               ? &match[variables[term.slot].line]
               : nullptr;
  }
  /// Whether the root of its pattern may be a node of this operator.
  bool may_start_at(const Operator* op) const;
  bool has_several_roots() const { return roots.size() > 1 || siblings; }
  /// A condition that is false whatever is matched, as for the value of a parameter; or null.
  const Statement* closed_by() const;
  bool allows_opset(int64_t opset) const { return opset >= min_opset && opset <= max_opset; }
};

/// Whether `a` gets its turn before `b`.
bool runs_before(const Description& a, int size_a, const Description& b, int size_b);

}  // namespace rewrite
