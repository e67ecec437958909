#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/engine/match.h"
#include "interpreter/facts/catalog.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {

/// Finds the ways in which a rule matches at a node, by backtracking.
class Matcher {
 public:
  using Accept = absl::FunctionRef<bool(const Match&)>;

  explicit Matcher(Catalog& catalog)
      : catalog_(catalog), model_(catalog.model()), opset_(model_.opset()) {}

  /// Offers `accept` each match that passes the guards, until it takes one. Adds the reasons for
  /// all other attempts to `misses`. Throws PackError past the limit on steps.
  bool match(const Rule& rule, Node& root, Accept accept, std::vector<Miss>* misses = nullptr);

  /// The inputs that a wide node has in the middle of a step, on either side of one place.
  struct Cut {
    std::span<Value* const> before;
    std::span<Value* const> rest;
    const HashSet<const Node*>* absorbed;
  };
  /// For a rule with a `Splice`: the matches whose middle starts at the cut.
  bool match_at(const Rule& rule, Node& root, const Cut& cut, Accept accept);

  /// The matches that have these roots, in the order of the rule's.
  bool match_roots(const Rule& rule, std::span<Node* const> nodes, Accept accept);

  /// For telling what a newer opset would bring.
  void ignore_opsets() { match_.at_any_opset = true; }

  /// Makes it look again at large groups of siblings that were refused.
  void forget() { refused_siblings_.clear(); }

 private:
  /// What is left to match. It returns whether all of that did.
  using Next = absl::FunctionRef<bool()>;
  using Values = std::span<Value* const>;

  /// Where a value is being read.
  struct Place {
    const Node* reader;
    int depth;
  };

  /// One of the nodes that the root of a rule for siblings stands for.
  struct Sibling {
    double key;
    Match match;
  };

  void start(const Rule& rule, Node& root, std::vector<Miss>* misses);
  /// Matches the roots from this one on.
  bool roots(size_t index, Next next);
  bool passes_guards();
  bool passes(std::optional<Miss> refusal);
  bool match_siblings(const Rule& rule, Node& root, Accept accept, std::vector<Miss>* misses);
  /// With `first`, it must agree with that one in the common names.
  std::optional<Sibling> match_sibling(const Rule& rule, Node& node, const Match* first,
                                       std::vector<Miss>* misses);
  /// Tries each length from `least` to `most` for the spread that starts `terms`. Where another
  /// spread ends them, it passes over the ranges in which the lengths alone fail a guard.
  bool lengths(const Term& call, std::span<const Term> terms, Values values, Place place,
               size_t least, size_t most, Next next);
  bool may_have_length(std::span<const Term> terms, size_t total, size_t least, size_t most,
                       Next next);
  bool term(const Term& term, Value* value, Place place, Next next);
  bool tensor(const Term& term, Value* value, Place place, Next next);
  bool known(const Term& term, Value* value, Place place, Next next);
  bool literal(const Term& term, const Value* value, Place place, Next next);
  /// `wanted` is the output term by which the line was reached; null for the root.
  bool line(const Line& line, const Term& term, const Term* wanted, Value* value, Place place,
            Next next);
  bool call(const Term& call, std::span<const Term> outputs, Node& node, int depth, Next next);
  bool is_matchable(const Term& call, size_t named_outputs, const Node& node);
  bool outputs(const Term& call, std::span<const Term> terms, Values values, Next next);
  bool attributes(const Term& call, const Node& node, size_t index, Next next);
  bool other_attributes(const Term& call, const Node& node, Next next);
  bool inputs(const Term& call, Node& node, int depth, Next next);
  bool sequence(const Term& call, std::span<const Term> terms, Values values, Place place,
                Next next);
  bool bind(const Term& term, int slot, Binding&& binding, Next next);
  bool admits(const Term& call, const Operator* op);
  void take_step();
  Value* moved_input(const Node& node, size_t index);

  template <class Reason>
  bool miss(const Span& span, const Reason& reason) {
    if (misses_ && !probe_ && misses_->size() < 10000)
      misses_->push_back({Miss::Stage::pattern, progress_, span, reason()});
    return false;
  }

  Catalog& catalog_;
  const Model& model_;
  int64_t opset_;
  Match match_;
  std::vector<Miss>* misses_ = nullptr;
  int64_t steps_left_ = 0;
  size_t widest_ = 0;
  size_t progress_ = 0;
  int partners_left_ = 0;
  const Cut* cut_ = nullptr;
  std::span<Node* const> given_roots_;
  /// While a range of lengths is being tried: whether a match may lie in it.
  std::optional<bool> probe_;
  /// The members of large groups that were refused, and the count of nodes at which to ask again.
  HashMap<std::pair<const Rule*, const Node*>, size_t> refused_siblings_;
  /// For each call of an `@op`, by operator index: whether the guards on it alone let it through.
  HashMap<const Term*, std::vector<std::optional<bool>>> admitted_;
  /// Attributes of older opsets, as the constant inputs that patterns see.
  std::map<std::pair<const Node*, size_t>, Value*> moved_inputs_;
};

}  // namespace rewrite
