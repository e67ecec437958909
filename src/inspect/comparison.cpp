#include "src/inspect/comparison.h"

#include <fmt/format.h>

#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "src/packs/pack_files.h"
#include "src/pipeline/check.h"

namespace rewrite {
namespace {

std::string find_stranger(const std::array<Inspection, 2>& models) {
  for (size_t side = 0; side < 2; ++side) {
    for (const auto ports : {&Inspection::inputs, &Inspection::outputs}) {
      for (const Inspection::Tensor& port : models[side].*ports) {
        if (port.has_initializer ||
            std::ranges::count(models[1 - side].*ports, port.name, &Inspection::Tensor::name) > 0)
          continue;
        return fmt::format("only {} has the {} \"{}\"", models[side].model,
                           ports == &Inspection::inputs ? "input" : "output", port.name);
      }
    }
  }
  return "";
}

void order_outputs_as(const Model& first, Model& second) {
  HashMap<std::string_view, Port> by_name;
  for (const Port& port : second.graph->outputs) by_name[port.value->name] = port;
  second.graph->outputs.clear();
  for (const Port& port : first.graph->outputs)
    second.graph->outputs.push_back(by_name[port.value->name]);
}

/// Makes outputs of the values that both compute under one name, in the order of the first.
void expose_common_values(Model& first, Model& second) {
  HashMap<std::string_view, Value*> theirs;
  for (const Node* node : sorted_nodes(*second.graph)) {
    for (Value* value : node->outputs) {
      if (value && !value->facts.container) theirs[value->name] = value;
    }
  }
  first.graph->outputs.clear();
  second.graph->outputs.clear();
  for (const Node* node : sorted_nodes(*first.graph)) {
    for (Value* value : node->outputs) {
      const auto twin = value && !value->facts.container ? theirs.find(value->name) : theirs.end();
      if (twin == theirs.end() || twin->second->facts.type != value->facts.type) continue;
      first.graph->outputs.push_back({value});
      second.graph->outputs.push_back({twin->second});
      ++value->output_count, ++twin->second->output_count;
    }
  }
}

}  // namespace

ModelComparison compare_models(std::array<ModelSource, 2>& sources, const Options& options) {
  ModelComparison result{{inspect(sources[0], false), inspect(sources[1], false)}};
  result.difference = find_stranger(result.models);
  if (!result.difference.empty()) return result;

  const RuleSet declarations = load_sound_packs({});
  const Task first{declarations, sources[0], options};
  const Runtime& runtime = Runtime::open(options.runtime);
  const Reference reference = make_reference(first, runtime);
  Model a = runnable_original(first);
  Model b = runnable_original({declarations, sources[1], options});
  order_outputs_as(a, b);
  const Reference::Verdict verdict = reference.judge(b, true, sources[1].name());
  result.runtime = runtime.version;
  result.check = {reference.labels(), reference.seeded_count(), verdict.largest_error,
                  reference.tolerance()};
  result.difference = verdict.difference.value_or("");
  // Making the values outputs would keep the optimiser from them.
  if (verdict.needs_optimiser) result.first_value = verdict.output;
  if (verdict.output.empty() || verdict.needs_optimiser) return result;

  expose_common_values(a, b);
  try {
    const Reference::Verdict inner =
        Reference(runtime, a, {reference.sample(verdict.sample)}, reference.tolerance())
            .judge(b, true);
    result.first_value = inner.output;
  } catch (const RuntimeError&) {
    // The outputs are then all that can be told.
    result.first_value = verdict.output;
  }
  return result;
}

}  // namespace rewrite
