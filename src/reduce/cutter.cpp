#include "src/reduce/cutter.h"

#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/reference.h"
#include "src/passes/surgery.h"

namespace rewrite {

Cutter::Cutter(ModelSource& source, const Path& inputs, Path runtime)
    : model_(source.decode()), nodes_(sorted_nodes(*model_.graph)), runtime_(std::move(runtime)) {
  const Declarations none;
  Catalog catalog(model_, none);
  infer_model(catalog);
  if (!inputs.empty()) sample_ = read_sample(model_, inputs);
}

void Cutter::record_values(std::vector<const Value*> values) {
  std::erase_if(values, [&](const Value* value) {
    return recording_.contains(value->id) || value->facts.container;
  });
  if (values.empty()) return;
  const Runtime& runtime = Runtime::open(runtime_);
  if (!sample_) sample_ = runnable_samples(runtime, model_).front();
  recording_.merge(record(runtime, model_, values, sample_->feed, store_));
}

Model Cutter::cut(std::span<Node* const> kept) {
  Model part = model_.snapshot();
  if (kept.size() == nodes_.size()) return part;
  const HashSet<const Node*> inside(kept.begin(), kept.end());
  const auto is_outside = [&](const Use& use) {
    const Node* reader = use.node;
    while (reader->scope->owner) reader = reader->scope->owner;
    return !inside.contains(reader);
  };
  Cut cut;
  std::vector<const Value*> vague;
  const auto add = [&](std::vector<std::string>& names, const Value& value) {
    names.emplace_back(value.name);
    if (!value.facts.shape || value.facts.type == ElementType::unknown) vague.push_back(&value);
  };
  for (const Node* node : kept) {
    for_each_read(*node, [&](const Value& value) {
      if (!value.constant && value.scope == model_.graph && !inside.contains(value.producer))
        add(cut.from, value);
    });
    for (const Value* output : node->outputs) {
      if (output && (!node->is_read() || output->output_count > 0 ||
                     std::ranges::any_of(output->uses, is_outside)))
        add(cut.to, *output);
    }
  }
  try {
    record_values(vague);
  } catch (const RuntimeError&) {
    // Such a value is then declared with what is known of it.
    vague.clear();
  }
  for (const Value* value : vague) {
    if (recording_.contains(value->id))
      part.twin_of(*value).facts = facts_of(*recording_[value->id]);
  }
  cut_model(part, cut);
  return part;
}

Feed Cutter::inputs_of(const Model& part) {
  std::vector<const Value*> values;
  for (const Port& port : part.graph->inputs) {
    if (!port.fallback) values.push_back(&model_.twin_of(*port.value));
  }
  record_values(values);
  Feed feed;
  for (const Value* value : values) {
    if (recording_.contains(value->id)) feed[std::string(value->name)] = recording_[value->id];
  }
  return feed;
}

}  // namespace rewrite
