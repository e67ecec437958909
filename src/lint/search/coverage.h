#pragma once

#include <set>

#include "interpreter/engine/match.h"

namespace rewrite {

/// What the search for one rule has reached.
class Coverage {
 public:
  explicit Coverage(const Rule& rule) : rule_(&rule) {}

  /// The calls and bindings of a match, which counts once it has been compared.
  struct Reach {
    explicit Reach(const Match& match);
    std::set<const Term*> calls;
    std::set<ElementType> types;
  };

  void note_compared(const Reach& reach, int64_t opset);
  void note_refusal(const Miss& miss);

  /// A line each for types, opsets, alternatives and guards.
  std::string text() const;

 private:
  const Rule* rule_;
  std::set<const Term*> calls_;
  std::set<ElementType> types_;
  std::set<int64_t> opsets_;
  std::set<std::pair<const Text*, size_t>> refusals_;
};

}  // namespace rewrite
