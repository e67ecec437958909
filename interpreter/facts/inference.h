#pragma once

#include <string>
#include <vector>

#include "interpreter/facts/catalog.h"

namespace rewrite {

struct Inferred {
  /// One for each output. Sizes and elements of which nothing is known are `Dim::unknown()`.
  std::vector<Facts> outputs;
  /// Why the node cannot run; empty if it may.
  std::string fault;
};

/// The facts of a node's outputs, from those of its inputs. The bodies of a Loop or Scan are
/// inferred anew on the way; the branches of an If must have their facts already.
Inferred infer_node(Node& node, Catalog& catalog);

/// Gives every value of the model its facts, starting from the declared inputs.
void infer_model(Catalog& catalog);

/// The same for one graph, from these facts of its inputs.
void infer_graph(const Graph& graph, const std::vector<Facts>& inputs, Catalog& catalog);

/// What holds of a value that is either of two.
Facts common(const Facts& a, const Facts& b);

/// Sets the facts of a value, with a symbol of its own for each unknown.
void assign_facts(Value& value, Facts facts);

/// Adds newly inferred facts to those that a value has. Returns whether anything changed.
bool refine_facts(Value& value, Facts facts);

/// Whether no value can have both sets of facts.
bool contradicts(const Facts& a, const Facts& b);

}  // namespace rewrite
