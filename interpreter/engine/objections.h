#pragma once

#include <optional>
#include <string>

#include "interpreter/engine/replacement.h"
#include "interpreter/facts/catalog.h"

// What the targets of a run have against a node.
namespace rewrite {

struct Objection {
  const Target* target = nullptr;
  /// Null where it lacks the operator.
  const Target::Form* form = nullptr;
  /// As in "the target acme refuses a scalar index".
  std::string text;
};

/// Why a target cannot run the node, if one cannot. The node need not be linked.
std::optional<Objection> find_refusal(Node& node, Catalog& catalog);
/// The same, or else why a target would rather not have it.
std::optional<Objection> find_objection(Node& node, Catalog& catalog);

/// An objection that the change would bring about: to one of its nodes, or to one that reads them.
std::optional<Objection> find_new_objection(const Replacement& replacement, Catalog& catalog);

/// Whether a target may refuse a node of this operator.
bool may_refuse(const Operator* op, const Catalog& catalog);

}  // namespace rewrite
