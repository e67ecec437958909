#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// How a graph and those inside it are written: the order of nodes, the graph in which each
/// constant is placed, and unique names.
class Layout {
 public:
  struct Part {
    std::vector<Node*> nodes;
    std::vector<Value*> constants;
  };

  Layout(const Model& model, const Graph& root);

  const Part& part(const Graph& graph) const { return parts_.at(&graph); }
  std::string_view name(const Value* value) const {
    return value ? renamed(value, value->name) : "";
  }
  std::string_view name(const Node& node) const { return renamed(&node, node.name); }

 private:
  std::string_view renamed(const void* named, std::string_view name) const {
    const auto found = new_names_.find(named);
    return found == new_names_.end() ? name : found->second;
  }
  void gather(const Graph& graph);
  void place(Value& constant, const Graph& reader);
  void name_values();
  void name_nodes(const Part& part);

  const Graph& root_;
  bool constants_at_root_;
  std::unordered_map<const Graph*, Part> parts_;
  std::vector<const Graph*> graphs_;
  std::vector<Value*> values_;
  std::unordered_map<const Value*, const Graph*> homes_;
  /// Only those whose names had to change.
  std::unordered_map<const void*, std::string_view> new_names_;
  std::deque<std::string> made_names_;
};

}  // namespace rewrite
