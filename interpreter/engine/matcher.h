#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "interpreter/engine/match.h"
#include "interpreter/facts/catalog.h"
#include "interpreter/graph/function_ref.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {

/// Finds the ways in which a rule matches at a node, by backtracking.
class Matcher {
 public:
  using Accept = FunctionRef<bool(const Match&)>;

  explicit Matcher(Catalog& catalog) : catalog_(catalog), opset_(catalog.model().opset()) {}

  /// Offers `accept` each match that passes the guards, until it takes one. Adds the reasons for
  /// all other attempts to `misses`. Throws PackError past the limit on steps.
  bool match(const Rule& rule, Node& root, Accept accept, std::vector<Miss>* misses = nullptr);

 private:
  /// What is left to match. It returns whether all of that did.
  using Next = FunctionRef<bool()>;
  using Values = std::span<Value* const>;

  /// Where a value is being read.
  struct Place {
    const Node* reader;
    int depth;
  };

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
    if (misses_ && misses_->size() < 10000)
      misses_->push_back({Miss::Stage::pattern, progress_, span, reason()});
    return false;
  }

  Catalog& catalog_;
  int64_t opset_;
  Match match_;
  std::vector<Miss>* misses_ = nullptr;
  int64_t steps_left_ = 0;
  size_t widest_ = 0;
  size_t progress_ = 0;
  /// For each call of an `@op`, by operator index: whether the guards on it alone let it through.
  HashMap<const Term*, std::vector<std::optional<bool>>> admitted_;
  /// Attributes of older opsets, as the constant inputs that patterns see.
  std::map<std::pair<const Node*, size_t>, Value*> moved_inputs_;
};

}  // namespace rewrite
