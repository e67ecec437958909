#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "interpreter/graph/operator.h"

namespace rewrite {

class Catalog;
struct Node;
struct Rule;

/// What a run is for, as a pack declares it.
struct Target {
  /// Something that it cannot run, as a rule with a message.
  struct Form {
    std::unique_ptr<Rule> rule;
    /// No rewrite brings it in, but a model that has it is left alone.
    bool is_only_avoided = false;
  };

  std::string name;
  std::string doc;
  /// `cpu` or `cuda`, where the result is to run on one of them; else empty.
  std::string device;
  /// The Python package in which `--check` runs the result too, or empty.
  std::string runtime;
  /// A model of an older opset is converted to this one.
  int64_t least_opset = 0;
  /// Of one that narrows: the error that it keeps to unless told otherwise, or 0.
  double budget = 0;
  /// The share of more cost that is spent on less error than the budget asks for; 0 for any.
  double allowance = 0;
  /// The targets that come with it.
  std::vector<std::string> includes;
  /// Whether it is chosen, given the others and the opset that was asked for. A target without
  /// this is chosen by name.
  std::function<bool(const std::vector<std::string>& chosen, int64_t opset)> when;
  std::set<const Operator*> lacked;
  /// All that it runs, where that is the shorter list.
  std::optional<std::set<const Operator*>> had;
  bool refuses_forms = false;
  /// Null if it has none. Those of a built-in pack are read on first need.
  std::function<const std::vector<Form>&()> forms;

  /// For a target that no pack declares: why it refuses a node, or nothing.
  std::function<std::string(Node&, Catalog&)> judge;

  bool lacks(const Operator* op) const {
    const bool lacks_domain =
        !op->domain.empty() && !lacked.empty() && lacked.contains(Operator::get("*", op->domain));
    return lacks_domain || lacked.contains(op) ||
           (had && !had->contains(op) && !op->is("Constant"));
  }
  bool is_restricted() const { return had || !lacked.empty() || refuses_forms || judge; }
};

}  // namespace rewrite
