#include "interpreter/engine/sketch.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "interpreter/codec/print.h"

namespace rewrite {
namespace {

constexpr size_t max_operands = 8;
constexpr size_t max_drawn_steps = 64;
constexpr size_t max_attribute_text = 200;

class Sketcher {
 public:
  size_t tensor(const Value& value) {
    const auto [found, fresh] = positions_.try_emplace(&value, sketch.tensors.size());
    if (!fresh) return found->second;
    Sketch::Tensor& entry =
        sketch.tensors.emplace_back(std::string(value.name), value.facts.text());
    if (value.constant)
      entry.elements = print_tensor(*value.constant, value.constant->size() <= 8 ? 8 : 0)
                           .substr(entry.type.size() + 1);
    return found->second;
  }

  void step(const Node& node) {
    if (drawn_.size() == max_drawn_steps || std::ranges::count(drawn_, &node) > 0) return;
    drawn_.push_back(&node);
    Sketch::Step added{node.op->name, std::string(node.name),
                       print_attributes(node).substr(0, max_attribute_text)};
    for (const Value* input : node.inputs | std::views::take(max_operands)) {
      if (input) added.inputs.push_back(tensor(*input));
    }
    for (const Value* output : node.outputs | std::views::take(max_operands)) {
      if (output) added.outputs.push_back(tensor(*output));
    }
    sketch.steps.push_back(std::move(added));
  }

  Sketch sketch;

 private:
  std::map<const Value*, size_t> positions_;
  std::vector<const Node*> drawn_;
};

}  // namespace

Example Example::of(const Replacement& replacement, std::span<Node* const> matched) {
  Sketcher before;
  Sketcher after;
  for (const Node* node : matched | std::views::reverse) before.step(*node);
  for (const Node* root : replacement.roots) before.step(*root);
  for (const Node* node : replacement.nodes) after.step(*node);
  for (const auto& [old, fresh] : replacement.swaps | std::views::take(max_operands)) {
    before.sketch.results.push_back(before.tensor(*old));
    const size_t result = after.sketch.results.emplace_back(after.tensor(*fresh));
    if (fresh->generated) after.sketch.tensors[result].name = old->name;
  }
  return {std::move(before.sketch), std::move(after.sketch)};
}

}  // namespace rewrite
