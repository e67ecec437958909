#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "interpreter/codec/type_codec.h"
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

void fix_input(Model& model, const std::string& name, const std::vector<int64_t>& sizes,
               std::map<std::string, int64_t>& dims) {
  std::vector<Port>& inputs = model.graph->inputs;
  const auto port =
      std::ranges::find(inputs, name, [](const Port& each) { return each.value->name; });
  if (port == inputs.end()) {
    std::vector<std::string_view> names;
    std::ranges::transform(inputs, std::back_inserter(names),
                           [](const Port& each) { return each.value->name; });
    throw InputError(
        fmt::format("there is no input \"{}\"; the model has {}", name, fmt::join(names, ", ")));
  }
  Facts facts = declared_facts(port->source);
  const std::string declared = facts.text();
  const Shape old = facts.shape.value_or(Shape(sizes.size(), Dim::unknown()));
  bool fits = !facts.container && old.size() == sizes.size() && element_count(sizes) &&
              (!port->fallback || port->fallback->dims == sizes);
  for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
    if (old[axis].is_constant()) fits = old[axis].is(sizes[axis]);
    if (old[axis].is_constant() || old[axis].is_unknown()) continue;
    if (const int64_t fixed = dims.try_emplace(old[axis].text(), sizes[axis]).first->second;
        fixed != sizes[axis]) {
      throw InputError(fmt::format("the dimension {} cannot be both {} and {}", old[axis].text(),
                                   fixed, sizes[axis]));
    }
  }
  if (!fits)
    throw InputError(fmt::format("the shape [{}] does not fit the input \"{}\", which is {}",
                                 fmt::join(sizes, ","), name, declared));
  facts.shape = Shape(sizes.begin(), sizes.end());
  port->source = model.retain(redeclare(port->source, facts));
}

}  // namespace

void keep_named(Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return;
  Keeper keeper(model, names);
  keeper.visit(*model.graph);
  keeper.require_all_found();
  number_nodes(*model.graph);
}

void fix_sizes(Model& model, const std::map<std::string, std::vector<int64_t>>& input_shapes,
               std::map<std::string, int64_t> dims) {
  std::set<std::string> symbols;
  for (const Port& port : model.graph->inputs) {
    for (const Dim& dim : declared_facts(port.source).shape.value_or(Shape{})) {
      if (!dim.is_constant() && !dim.is_unknown()) symbols.insert(dim.text());
    }
  }
  for (const auto& [name, size] : dims) {
    if (size < 0) throw InputError(fmt::format("the dimension {} cannot be negative", name));
    if (symbols.contains(name)) continue;
    throw InputError(fmt::format(
        "no input has a dimension \"{}\"; there are {}", name,
        symbols.empty() ? "no named ones" : fmt::format("{}", fmt::join(symbols, ", "))));
  }
  for (const auto& [name, sizes] : input_shapes) fix_input(model, name, sizes, dims);
  for (Port& port : model.graph->inputs) {
    Facts facts = declared_facts(port.source);
    if (!facts.shape) continue;
    const Shape old = *facts.shape;
    for (Dim& dim : *facts.shape) {
      if (const auto fixed = dims.find(dim.text()); !dim.is_constant() && fixed != dims.end())
        dim = fixed->second;
    }
    if (!std::ranges::equal(old, *facts.shape, {}, &Dim::is_constant, &Dim::is_constant))
      port.source = model.retain(redeclare(port.source, facts));
  }
}

void declare_known_outputs(Model& model) {
  for (Port& port : model.graph->outputs) {
    Facts declared = declared_facts(port.source);
    const std::optional<Shape>& known = port.value->facts.shape;
    if (!declared.shape || !known || declared.shape->size() != known->size()) continue;
    bool changed = false;
    for (size_t axis = 0; axis < known->size(); ++axis) {
      if (!(*known)[axis].is_constant() || (*declared.shape)[axis] == (*known)[axis]) continue;
      (*declared.shape)[axis] = (*known)[axis];
      changed = true;
    }
    if (changed) port.source = model.retain(redeclare(port.source, declared));
  }
}

}  // namespace rewrite
