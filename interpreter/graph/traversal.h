#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// The linked nodes of one graph, each after all that it or its bodies read, and otherwise in the
/// order they came in. Throws InputError on a cycle.
std::vector<Node*> sorted_nodes(const Graph& graph);

/// The same for a graph and all inside it. A node comes after the nodes of its bodies.
std::vector<Node*> all_sorted_nodes(const Graph& graph);

/// Visits the linked nodes of a graph and all inside it, unsorted.
void for_each_node(const Graph& graph, absl::FunctionRef<void(Node&)> visit);

/// Visits the inputs of a node and of every node in its bodies.
void for_each_read(const Node& node, absl::FunctionRef<void(Value&)> visit);

/// Sets `Node::order` afresh.
void number_nodes(const Graph& graph);

/// Nodes by operator, bodies included.
std::map<std::string, int64_t> count_operators(const Graph& graph);

}  // namespace rewrite
