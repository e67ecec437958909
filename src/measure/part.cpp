#include "src/measure/part.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {

/// Keeps the marks of earlier choices apart from those that a part's own ids give.
constexpr uint32_t of_the_whole = uint32_t{1} << 31;

Probe::Probe(const Runtime& runtime, const Model& model, std::span<const Value* const> values)
    : model_(model.snapshot()) {
  Graph& graph = *model_.graph;
  for (const Port& port : std::exchange(graph.outputs, {})) --port.value->output_count;
  for (const Value* value : values) {
    Value& twin = model_.twin_of(*value);
    ++twin.output_count;
    twin.generated = twin.origin != Value::Origin::input;
    twin.name = twin.generated ? model_.retain(fmt::format("probe {}", twin.id)) : twin.name;
    graph.outputs.push_back({&twin, model_.retain(declaration_of({.type = twin.facts.type}))});
  }
  const std::vector<Node*> nodes = sorted_nodes(graph);
  for (Node* node : nodes | std::views::reverse) {
    if (!node->is_read()) model_.unlink(*node);
  }
  run_.emplace(runtime, model_, ModelRun::Way::optimised);
}

std::vector<TensorPtr> Probe::run(const Feed& feed) {
  std::vector<TensorPtr> tensors;
  for (const Session::Output& output : run_->run(feed)) tensors.push_back(output.tensors.at(0));
  return tensors;
}

Recording record(const Runtime& runtime, const Model& model, std::span<const Value* const> values,
                 const Feed& feed, TensorSource& store) {
  std::vector<const Value*> wanted(values.begin(), values.end());
  std::ranges::sort(wanted, {}, &Value::id);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  Recording recording;
  if (wanted.empty()) return recording;
  std::vector<TensorPtr> tensors = Probe(runtime, model, wanted).run(feed);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const TensorPtr tensor = std::move(tensors[i]);
    recording[wanted[i]->id] = make_tensor(tensor->type, tensor->dims,
                                           store.hold(Bytes::own(std::string(tensor->data.view))));
  }
  return recording;
}

std::vector<const Value*> Part::inputs_of(std::span<Node* const> nodes) {
  const HashSet<const Node*> inside(nodes.begin(), nodes.end());
  HashSet<const Value*> seen;
  std::vector<const Value*> inputs;
  for (const Node* node : nodes) {
    std::ranges::copy_if(node->inputs, std::back_inserter(inputs), [&](const Value* input) {
      return input && !input->constant && !inside.contains(input->producer) &&
             seen.insert(input).second;
    });
  }
  return inputs;
}

Part::Part(const Model& whole, std::span<Node* const> nodes, std::span<Value* const> results) {
  model.ir_version = std::max<int64_t>(whole.ir_version, 4);
  model.opsets = whole.opsets;
  model.targets = whole.targets;
  HashMap<const Value*, Value*> twins;
  for (const Value* input : inputs_of(nodes)) {
    Value* twin = twins[input] =
        model.new_value(model.retain(fmt::format("in {}", input->id)), model.graph);
    twin->origin = Value::Origin::input;
    twin->facts = {input->facts.type, input->facts.shape};
    model.graph->inputs.push_back({twin, model.retain(declaration_of(twin->facts))});
    input_ids_.push_back(input->id);
  }
  const auto twin_of = [&](const Value* value) -> Value* {
    if (!value) return nullptr;
    Value*& twin = twins[value];
    if (!twin) twin = model.new_constant("constant", value->constant);
    return twin;
  };
  for (const Node* original : nodes) {
    Node& node = *model.new_node(original->op, {}, model.graph);
    std::ranges::transform(original->inputs, std::back_inserter(node.inputs), twin_of);
    node.attributes = original->attributes;
    node.made_by = original->made_by;
    node.chosen_with = original->chosen_with == 0 ? 0 : original->chosen_with | of_the_whole;
    node.order = static_cast<uint32_t>(model.linked_count() + 1);
    for (const Value* output : original->outputs) {
      if (!output) node.outputs.push_back(nullptr);
      if (!output) continue;
      Value* twin = twins[output] =
          model.add_output(node, model.retain(fmt::format("value {}", output->id)));
      twin->facts = {output->facts.type, output->facts.shape};
      outputs[output->id] = twin->id;
    }
    model.opsets.try_emplace(node.op->domain, 1);
    model.link(node);
  }
  for (const Value* result : results) {
    Value* twin = twin_of(result);
    ++twin->output_count;
    model.graph->outputs.push_back(
        {twin, model.retain(declaration_of({.type = twin->facts.type}))});
  }
}

void Part::declare_sizes(const Recording& recording) {
  for (size_t i = 0; i < input_ids_.size(); ++i) {
    Facts facts = facts_of(*recording.at(input_ids_[i]));
    const std::optional<Shape>& known = model.graph->inputs[i].value->facts.shape;
    for (size_t axis = 0; known && facts.shape && axis < known->size(); ++axis) {
      Dim& size = facts.shape->at(axis);
      if (!(*known)[axis].is_constant()) size = Dim::named("n" + size.text());
    }
    model.graph->inputs[i].source = model.retain(declaration_of(facts));
  }
}

Feed Part::feed(const Recording& recording) const {
  Feed feed;
  for (size_t i = 0; i < input_ids_.size(); ++i)
    feed[std::string(model.graph->inputs[i].value->name)] = recording.at(input_ids_[i]);
  return feed;
}

}  // namespace rewrite
