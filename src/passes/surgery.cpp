#include "src/passes/surgery.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/error.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/glob.h"
#include "interpreter/language/source.h"

namespace rewrite {
namespace {

/// The values of the main graph, by name.
class Directory {
 public:
  explicit Directory(const Graph& graph) {
    for (const Port& port : graph.inputs) add(port.value);
    for (const Node* node : sorted_nodes(graph)) {
      for_each_read(*node, [&](Value& value) {
        if (value.constant && value.scope == &graph) add(&value);
      });
      for (Value* output : node->outputs) add(output);
      if (node->output(0) && !node->name.empty()) nodes_.emplace(node->name, node);
    }
    for (const Port& port : graph.outputs) add(port.value);
    for (Value* value : graph.unread_constants) add(value);
  }

  Value& named(std::string_view flag, const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return *found->second;
    std::vector<std::string> names;
    names.reserve(in_order_.size());
    for (const Value* value : in_order_) names.emplace_back(value->name);
    const auto node = nodes_.find(name);
    throw InputError(fmt::format(
        "--{}: the main graph has no value \"{}\"{}", flag, name,
        node != nodes_.end()
            ? fmt::format("; that is a node, whose output is {}", node->second->outputs[0]->name)
            : nearest(name, names)));
  }

  /// An exact name wins over a glob, which takes only what nodes compute.
  std::vector<Value*> matching(std::string_view flag, const std::string& glob) const {
    std::vector<Value*> found;
    if (!values_.contains(glob)) {
      std::ranges::copy_if(in_order_, std::back_inserter(found), [&](const Value* value) {
        return value->producer && fits_glob(glob, std::string(value->name));
      });
    }
    if (found.empty() && !values_.contains(glob) && glob.find('*') != std::string::npos)
      throw InputError(fmt::format("--{}: no value that a node computes fits \"{}\"", flag, glob));
    return found.empty() ? std::vector{&named(flag, glob)} : found;
  }

 private:
  void add(Value* value) {
    if (value && values_.emplace(value->name, value).second) in_order_.push_back(value);
  }

  /// Names are long, so a part of one is as likely a slip as a wrong letter.
  static std::string nearest(const std::string& name, std::vector<std::string>& names) {
    if (std::string hint = suggestion(name, names); !hint.empty()) return hint;
    const auto shared = [&](const std::string& other) {
      const auto front = std::ranges::mismatch(name, other).in1 - name.begin();
      return other.find(name) != std::string::npos ? std::ssize(name) + 1 : front;
    };
    std::ranges::stable_sort(names, std::greater(), shared);
    names.resize(std::min<size_t>(names.size(), 3));
    return names.empty() ? "" : fmt::format("; the nearest are {}", fmt::join(names, ", "));
  }

  HashMap<std::string_view, Value*> values_;
  HashMap<std::string_view, const Node*> nodes_;
  std::vector<Value*> in_order_;
};

Port port_for(Model& model, Value& value, const std::vector<Port>& old_ports) {
  if (const auto old = std::ranges::find(old_ports, &value, &Port::value); old != old_ports.end())
    return *old;
  Facts facts = value.facts;
  if (facts.type == ElementType::unknown && !facts.container)
    throw InputError(fmt::format(
        "the element type of \"{}\" is not known, so it cannot be declared", value.name));
  if (facts.shape) std::ranges::transform(*facts.shape, facts.shape->begin(), &Dim::by_name);
  if (!facts.shape && !facts.container) facts.shape = declared_facts(value.recorded).shape;
  return {&value, model.retain(declaration_of(facts))};
}

void make_input(Model& model, Value& value) {
  if (Node* producer = std::exchange(value.producer, nullptr)) {
    Value* unread = model.new_value(value.name, model.graph);
    unread->producer = producer;
    unread->generated = true;
    std::ranges::replace(producer->outputs, &value, unread);
  }
  std::erase(model.graph->unread_constants, &value);
  value.constant = nullptr;
  value.recorded = {};
  value.origin = Value::Origin::input;
}

void drop_unneeded_nodes(Model& model) {
  const std::vector<Node*> nodes = sorted_nodes(*model.graph);
  const auto is_needed = [](const Value* value) {
    return value && (!value->uses.empty() || value->output_count > 0);
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, is_needed)) model.unlink(**node);
  }
  model.graph->unread_constants.clear();
}

void require_no_training(const Model& model) {
  if (!model.graph->trained.empty())
    throw InputError("its training graph needs its values as they are");
}

}  // namespace

void cut_model(Model& model, const Cut& cut) {
  require_no_training(model);
  Graph& graph = *model.graph;
  const Directory directory(graph);
  std::vector<Port> inputs;
  std::vector<Port> outputs = cut.to.empty() ? graph.outputs : std::vector<Port>();
  HashSet<const Value*> listed;
  for (const std::string& name : cut.from) {
    Value& value = directory.named("from", name);
    if (listed.insert(&value).second) inputs.push_back(port_for(model, value, graph.inputs));
  }
  HashSet<const Value*> given;
  for (const Port& port : outputs) given.insert(port.value);
  const auto add_output = [&](Value* value) {
    if (given.insert(value).second) outputs.push_back(port_for(model, *value, graph.outputs));
  };
  for (const std::string& name : cut.to) add_output(&directory.named("to", name));
  for (const std::string& glob : cut.expose)
    std::ranges::for_each(directory.matching("expose", glob), add_output);

  for (const Port& port : graph.outputs) --port.value->output_count;
  for (const Port& port : outputs) ++port.value->output_count;
  graph.outputs = std::move(outputs);
  if (cut.from.empty() && cut.to.empty()) return;
  for (const Port& port : inputs) make_input(model, *port.value);
  drop_unneeded_nodes(model);
  std::vector<std::string_view> lacked;
  for (const Port& port : graph.inputs) {
    if (listed.contains(port.value) || !port.value->is_read()) continue;
    if (!cut.from.empty() && !port.fallback) lacked.push_back(port.value->name);
    inputs.push_back(port);
  }
  if (!lacked.empty())
    throw InputError(fmt::format("the cut also needs the input{} \"{}\"; add --from {}",
                                 lacked.size() > 1 ? "s" : "", fmt::join(lacked, "\" and \""),
                                 fmt::join(lacked, " --from ")));
  graph.inputs = std::move(inputs);
}

void freeze_initializers(Model& model) {
  require_no_training(model);
  std::erase_if(model.graph->inputs, [&](const Port& port) {
    if (!port.fallback) return false;
    port.value->origin = Value::Origin::initializer;
    set_constant(*port.value, port.fallback);
    if (port.value->uses.empty()) model.graph->unread_constants.push_back(port.value);
    return true;
  });
}

void drop_unused_inputs(Model& model) {
  std::erase_if(model.graph->inputs, [](const Port& port) { return !port.value->is_read(); });
}

void retype_inputs(Model& model, const std::map<std::string, std::string>& types) {
  const Directory directory(*model.graph);
  for (const auto& [name, type_name] : types) {
    Value& old = directory.named("input-type", name);
    const auto port = std::ranges::find(model.graph->inputs, &old, &Port::value);
    const auto fail = [&](std::string_view cause) {
      throw InputError(fmt::format("--input-type {}={}: {}", name, type_name, cause));
    };
    // As NumPy calls them.
    const auto type = element_type_named(type_name == "float32"   ? "float"
                                         : type_name == "float64" ? "double"
                                                                  : type_name);
    if (!type || !is_plain(*type))
      fail("write a type such as int32, uint8, bool, float16 or float");
    if (port == model.graph->inputs.end() || port->fallback)
      fail("that is no input, or it has an initializer");
    Facts facts = declared_facts(port->source);
    if (!is_plain(facts.type)) fail("that input is no tensor of numbers");
    if (facts.type == type) continue;
    if (old.output_count > 0 || old.kept) fail("that input is also an output, or is kept");
    Node& cast = *model.new_node(Operator::get("Cast"), {&old}, model.graph);
    cast.attributes.push_back(Attribute::of("to", static_cast<int64_t>(facts.type)));
    Model::move_uses(old, *model.add_output(cast, old.name));
    model.link(cast);
    old.recorded = {};
    facts.type = type.value_or(facts.type);
    port->source = model.retain(redeclare(port->source, facts));
  }
  number_nodes(*model.graph);
}

void rename_values(Model& model, const std::map<std::string, std::string>& new_names) {
  require_no_training(model);
  const Directory directory(*model.graph);
  HashSet<const Value*> renamed;
  for (const auto& [name, new_name] : new_names) {
    Value& value = directory.named("rename", name);
    if (new_name.empty())
      throw InputError(fmt::format("--rename {}=: a name cannot be empty", name));
    if (value.kept)
      throw InputError(fmt::format("--rename: \"{}\" is kept, or an annotation names it", name));
    value.name = model.retain(new_name);
    renamed.insert(&value);
  }
  std::map<std::string_view, const Value*> taken;
  const auto claim = [&](const Value* value) {
    if (taken.try_emplace(value->name, value).first->second != value)
      throw InputError(fmt::format("--rename: two values would be named \"{}\"", value->name));
  };
  std::ranges::for_each(renamed, claim);
  for (const auto* ports : {&model.graph->inputs, &model.graph->outputs})
    std::ranges::for_each(*ports, claim, &Port::value);
}

}  // namespace rewrite
