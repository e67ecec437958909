#pragma once

#include "interpreter/language/rule.h"
#include "src/lint/proof/nodes.h"

namespace rewrite::proof {

/// What a variable of a rule stands for on one path.
struct Bound {
  bool is_set = false;
  Sym value;
  /// Of a constant, whose `value` is its tensor: whether one element reads as a number even in a
  /// tensor that is no scalar.
  bool is_data = false;
  bool is_constant = false;
  bool is_vague = false;
  /// Of an `@op`, and of the node that a `...rest` comes from.
  const Operator* op = nullptr;
  std::map<std::string, Sym> rest;
  /// A `let`, which is worked out when it is first read.
  const Expression* pending = nullptr;
};

/// The variables of a rule.
class Bindings {
 public:
  Bindings(World& world, const Rule& rule)
      : world_(world), rule_(rule), slots_(rule.variables.size()) {
    for (const Statement& statement : rule.where) {
      if (statement.is_let())
        slots_[statement.slot] = {.is_set = true, .pending = &statement.expression};
    }
  }

  Bound& operator[](int slot) { return slots_[slot]; }
  /// As an expression reads it.
  Sym read(int slot, bool as_tensor, bool& is_vague);
  Evaluator evaluator();
  /// Assumes the rule's `shapes` and `where`. A condition that cannot be translated is left out,
  /// which only asks more of the proof. Returns why the first was, or nothing.
  std::string assume_guards();

  /// Assumes those parts of them that need only ranks and attributes which are bound by now. That
  /// spares the cases which the next operator would fork into, only for a guard to end them.
  void assume_early_guards();

 private:
  void assume_parts(const Expression& condition, std::string& skipped);
  bool is_ready(const Expression& part, bool is_rank = false) const;
  void assume_ready_parts(const Expression& condition);

  HashSet<const Expression*> assumed_;

  World& world_;
  const Rule& rule_;
  std::vector<Bound> slots_;
};

}  // namespace rewrite::proof
