#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/graph/error.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/source.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

class Keeper {
 public:
  Keeper(Model& model, const std::vector<std::string>& names)
      : model_(model), wanted_(names.begin(), names.end()) {}

  void visit(Graph& graph) {
    for (const Port& port : graph.inputs) wants(port.value->name);
    for (Node* node : graph.constant_nodes) {
      if (wants(*node)) restore(*node);
    }
    const auto visit_constant = [&](Value* value) {
      if (!value || !value->constant || value->kept || !wants(value->name)) return;
      value->kept = true;
      value->scope->unread_constants.push_back(value);
    };
    std::ranges::for_each(std::vector(graph.unread_constants), visit_constant);
    for (Node* node : sorted_nodes(graph)) {
      std::ranges::for_each(node->inputs, visit_constant);
      for (Graph* body : node->bodies()) visit(*body);
      if (wants(*node)) keep(*node);
    }
  }

  void require_all_found() const {
    for (const std::string_view name : wanted_) {
      if (!found_.contains(name))
        throw InputError(fmt::format("there is no node or value \"{}\" to keep{}", name,
                                     suggestion(name, seen_)));
    }
  }

 private:
  bool wants(std::string_view name) {
    seen_.emplace_back(name);
    return wanted_.contains(name) && (found_.insert(name), true);
  }

  bool wants(const Node& node) {
    bool any = !node.name.empty() && wants(node.name);
    for (const Value* output : node.outputs) any |= output && wants(output->name);
    return any;
  }

  static void keep(Node& node) {
    for (Value* output : node.outputs) {
      if (output) output->kept = true;
    }
    for (Node* holder = &node; holder; holder = holder->scope->owner) holder->kept = true;
  }

  /// Makes a constant the Constant node that it was.
  void restore(Node& node) {
    Value& value = *node.outputs[0];
    std::erase(node.scope->unread_constants, &value);
    value.constant = nullptr;
    value.producer = &node;
    model_.link(node);
  }

  Model& model_;
  std::set<std::string_view> wanted_;
  std::set<std::string_view> found_;
  std::vector<std::string> seen_;
};

}  // namespace

void keep_named(Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return;
  Keeper keeper(model, names);
  keeper.visit(*model.graph);
  keeper.require_all_found();
  number_nodes(*model.graph);
}

}  // namespace rewrite
