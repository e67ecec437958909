#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/graph/error.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/glob.h"
#include "interpreter/language/source.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

class Keeper {
 public:
  /// With `as_globs`, the names are patterns.
  Keeper(Model& model, const std::vector<std::string>& names, bool as_globs, bool with_readers)
      : model_(model),
        wanted_(names.begin(), names.end()),
        as_globs_(as_globs),
        with_readers_(with_readers) {}

  std::vector<std::string> missing() const {
    std::vector<std::string> names;
    std::ranges::set_difference(wanted_, found_, std::back_inserter(names));
    return names;
  }

  void visit(Graph& graph) {
    for (const Port& port : graph.inputs) wants(port.value->name);
    for (Node* node : graph.constant_nodes) {
      if (wants(*node) && !node->linked) restore(*node);
    }
    const auto visit_constant = [&](Value* value) {
      if (!value || !value->constant || !wants(value->name) || value->kept) return;
      value->kept = true;
      value->scope->unread_constants.push_back(value);
      keep_readers(*value);
    };
    std::ranges::for_each(std::vector(graph.unread_constants), visit_constant);
    for (Node* node : sorted_nodes(graph)) {
      std::ranges::for_each(node->inputs, visit_constant);
      for (Graph* body : node->bodies()) visit(*body);
      if (wants(*node)) keep(*node);
    }
  }

  void require_all_found() const {
    if (const std::vector<std::string> names = missing(); !names.empty())
      throw InputError(fmt::format("there is no node or value \"{}\" to keep{}", names[0],
                                   suggestion(names[0], seen_)));
  }

 private:
  bool wants(std::string_view name) {
    const std::string& text = seen_.emplace_back(name);
    if (!as_globs_) return wanted_.contains(text) && (found_.insert(text), true);
    bool any = false;
    for (const std::string& glob : wanted_)
      any |= fits_glob(glob, text) && (found_.insert(glob), true);
    return any;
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

  void keep_readers(const Value& weight) const {
    if (!with_readers_) return;
    for (const Use& use : weight.uses) keep(*use.node);
  }

  /// Makes a constant the Constant node that it was.
  void restore(Node& node) {
    Value& value = *node.outputs[0];
    std::erase(node.scope->unread_constants, &value);
    value.constant = nullptr;
    value.producer = &node;
    model_.link(node);
    keep_readers(value);
  }

  Model& model_;
  std::set<std::string> wanted_;
  bool as_globs_;
  bool with_readers_;
  std::set<std::string> found_;
  std::vector<std::string> seen_;
};

}  // namespace

void keep_named(Model& model, const std::vector<std::string>& names, bool with_readers) {
  if (names.empty()) return;
  Keeper exact(model, names, false, with_readers);
  exact.visit(*model.graph);
  if (const std::vector<std::string> globs = exact.missing(); !globs.empty()) {
    Keeper loose(model, globs, true, with_readers);
    loose.visit(*model.graph);
    loose.require_all_found();
  }
  number_nodes(*model.graph);
}

}  // namespace rewrite
