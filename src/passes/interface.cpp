#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/error.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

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
    if (std::ranges::equal(old, *facts.shape, {}, &Dim::is_constant, &Dim::is_constant)) continue;
    if (port.fallback && contradicts(facts, facts_of(*port.fallback))) {
      throw InputError(fmt::format("the input \"{}\" cannot be {}, as its initializer is {}",
                                   port.value->name, facts.text(),
                                   facts_of(*port.fallback).text()));
    }
    port.source = model.retain(redeclare(port.source, facts));
  }
}

std::vector<std::string> mark_misdeclared_outputs(Model& model) {
  std::set<std::string> input_names;
  for (const Port& port : model.graph->inputs) {
    for (const Dim& size : declared_facts(port.source).shape.value_or(Shape{}))
      input_names.insert(size.text());
  }
  std::vector<std::string> warnings;
  for (const Port& port : model.graph->outputs) {
    const Facts declared = declared_facts(port.source);
    const Facts& known = port.value->facts;
    if (!declared.shape || port.value->constant) continue;
    const bool same_rank = known.shape && known.shape->size() == declared.shape->size();
    bool is_stale = known.shape && !same_rank;
    port.value->misdeclared |= is_stale;
    for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
      const Dim& claim = (*declared.shape)[axis];
      const Dim size = same_rank ? (*known.shape)[axis].by_name() : Dim::unknown();
      const bool is_open =
          claim.is_unknown() || (!claim.is_constant() && !input_names.contains(claim.text()));
      if (is_open || claim.by_name() == size) continue;
      port.value->misdeclared = true;
      is_stale |=
          claim.is_constant() && same_rank && !size.is_unknown() && size.newest_value() == 0;
    }
    if (is_stale) {
      warnings.push_back(
          fmt::format("the output \"{}\" is declared as {}, but the graph computes {}",
                      port.value->name, declared.text(), known.text()));
    }
  }
  return warnings;
}

void correct_declared_outputs(Model& model) {
  for (Port& port : model.graph->outputs) {
    Facts declared = declared_facts(port.source);
    const Facts& known = port.value->facts;
    if (!port.value->misdeclared || !declared.shape || !known.shape ||
        !contradicts({.shape = declared.shape}, {.shape = known.shape}))
      continue;
    declared.shape->resize(known.shape->size(), Dim::unknown());
    for (size_t axis = 0; axis < known.shape->size(); ++axis) {
      Dim& size = (*declared.shape)[axis];
      if (size.is_constant() && size != (*known.shape)[axis])
        size = (*known.shape)[axis].is_constant() ? (*known.shape)[axis] : Dim::unknown();
    }
    port.source = model.retain(redeclare(port.source, declared));
  }
}

void declare_known_sizes(Model& model) {
  std::set<std::string> symbols;
  for (const Port& port : model.graph->inputs) {
    for (const Dim& size : declared_facts(port.source).shape.value_or(Shape{}))
      symbols.insert(size.text());
  }
  const auto renew = [&](std::string_view& declaration, const Value& value, bool keeps_names) {
    Facts declared = declared_facts(declaration);
    if (!declared.shape) return;
    const std::optional<Shape>& known = value.facts.shape;
    bool changed = false;
    for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
      Dim& size = (*declared.shape)[axis];
      const Dim proved =
          known && known->size() == declared.shape->size() ? (*known)[axis] : Dim::unknown();
      const bool stays = proved.is_constant()
                             ? size == proved
                             : keeps_names || size.is_constant() || size.is_unknown() ||
                                   symbols.contains(size.text());
      if (!stays) size = proved.is_constant() ? proved : Dim::unknown();
      changed |= !stays;
    }
    if (changed) declaration = model.retain(redeclare(declaration, declared));
  };
  for (Port& port : model.graph->outputs) renew(port.source, *port.value, true);
  for_each_node(*model.graph, [&](const Node& node) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (Value* value : *values) {
        if (value) renew(value->recorded, *value, false);
      }
    }
    for (Graph* body : node.bodies()) {
      for (Port& port : body->inputs) renew(port.source, *port.value, false);
      for (Port& port : body->outputs) renew(port.source, *port.value, false);
    }
  });
}

}  // namespace rewrite
