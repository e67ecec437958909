#include "src/passes/float_roles.h"

#include <absl/functional/function_ref.h>

#include <algorithm>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

using Values = FloatRoles::Values;
using Passes = absl::FunctionRef<bool(const Node&)>;

/// A constant with more elements is a weight, and so a measurement.
constexpr int64_t largest_coefficient = 4096;
constexpr int longest_way_of_a_mask = 8;

bool holds_floats(const Value* value) { return value && value->facts.type == ElementType::float32; }

bool works_by_element(const Node& node) {
  return moves_data(node) || has_trait(node.op, Trait::broadcasts | Trait::elementwise);
}

/// The float values of a model, each with those that it flows into, through bodies too.
class Flow {
 public:
  explicit Flow(const Graph& graph) {
    for_each_node(graph, [&](const Node& node) {
      if (node.bodies().empty()) return;
      for (const Graph* body : node.bodies()) join(node, *body);
    });
  }

  /// All that these values lead to through such nodes, and they themselves.
  Values below(std::vector<const Value*> open, Passes passes) const {
    return closure(std::move(open), forward_, [&](const Value& value, const auto& reach) {
      for (const Use& use : value.uses) {
        if (use.node->bodies().empty() && passes(*use.node))
          std::ranges::for_each(use.node->outputs, reach);
      }
    });
  }

  Values above(std::vector<const Value*> open, Passes passes) const {
    return closure(std::move(open), backward_, [&](const Value& value, const auto& reach) {
      const Node* node = value.producer;
      if (node && node->bodies().empty() && passes(*node))
        std::ranges::for_each(node->inputs, reach);
    });
  }

  /// The inputs of bodies that come from the trip before.
  std::vector<const Value*> carried;

 private:
  using Edges = HashMap<const Value*, std::vector<const Value*>>;

  template <class Step>
  static Values closure(std::vector<const Value*> open, const Edges& ports, const Step& step) {
    std::erase_if(open, std::not_fn(holds_floats));
    Values found(open.begin(), open.end());
    const auto reach = [&](const Value* value) {
      if (holds_floats(value) && found.insert(value).second) open.push_back(value);
    };
    while (!open.empty()) {
      const Value& value = *open.back();
      open.pop_back();
      step(value, reach);
      if (const auto more = ports.find(&value); more != ports.end())
        std::ranges::for_each(more->second, reach);
    }
    return found;
  }

  void connect(const Value* from, const Value* to) {
    if (!from || !to) return;
    forward_[from].push_back(to);
    backward_[to].push_back(from);
  }

  /// A body's last inputs and outputs are those of its node.
  void join(const Node& owner, const Graph& body) {
    for (size_t back = 1; back <= std::min(owner.inputs.size(), body.inputs.size()); ++back)
      connect(owner.inputs.end()[-back], body.inputs.end()[-back].value);
    for (size_t back = 1; back <= std::min(owner.outputs.size(), body.outputs.size()); ++back)
      connect(body.outputs.end()[-back].value, owner.outputs.end()[-back]);
    // A Loop's body also takes the trip and the condition, and gives the condition.
    const size_t first = owner.op->is("Loop") ? 2 : 0;
    const size_t end = body.inputs.size() -
                       std::min<size_t>(body.inputs.size(), owner.integer("num_scan_inputs", 0));
    for (size_t i = first; i < end && i - first / 2 < body.outputs.size(); ++i) {
      connect(body.outputs[i - first / 2].value, body.inputs[i].value);
      carried.push_back(body.inputs[i].value);
    }
  }

  Edges forward_;
  Edges backward_;
};

bool reaches_softmax(const Value& value, bool is_added, int steps) {
  return steps > 0 && std::ranges::any_of(value.uses, [&](const Use& use) {
           const Node& reader = *use.node;
           if (has_trait(reader.op, Trait::softmax)) return is_added;
           const bool adds = reader.op->is("Add") || reader.op->is("Where");
           return (adds || moves_data(reader)) && reader.output(0) &&
                  reaches_softmax(*reader.outputs[0], is_added || adds, steps - 1);
         });
}

/// The values at which each role starts.
struct Sources {
  std::vector<const Value*> measured;
  std::vector<const Value*> counted;
  std::vector<const Value*> deciding;
  std::vector<const Value*> after_half;
  std::vector<const Value*> before_half;

  void add(const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      if (input && input->constant && input->constant->size() > largest_coefficient)
        measured.push_back(input);
      if (takes_size(node, i)) deciding.push_back(input);
    }
    if (node.op->is("Range")) counted.push_back(node.output(0));
    if (has_trait(node.op, Trait::casts) && node.input(0) && node.output(0)) {
      add_cast(*node.inputs[0], *node.outputs[0]);
    } else if (has_trait(node.op, Trait::random | Trait::quantization) ||
               !node.op->domain.empty()) {
      measured.insert(measured.end(), node.outputs.begin(), node.outputs.end());
    }
  }

  static bool takes_size(const Node& node, size_t index) {
    if (node.op->is("Resize") || node.op->is("Upsample")) return index > 0;
    return node.op->is("Range") || (node.op->is("OneHot") && index < 2);
  }

  void add_cast(const Value& from, const Value& to) {
    const ElementType type = from.facts.type;
    if (is_integer(type)) (bit_width(type) > 8 ? counted : measured).push_back(&to);
    if (is_real(type) && type != ElementType::float32) measured.push_back(&to);
    if (is_integer(to.facts.type) && bit_width(to.facts.type) > 8) deciding.push_back(&from);
    const auto computes = [](const Node* node) {
      return node && !has_trait(node->op, Trait::casts);
    };
    if (type == ElementType::float16 && computes(from.producer)) after_half.push_back(&to);
    if (to.facts.type == ElementType::float16 && std::ranges::any_of(to.uses, computes, &Use::node))
      before_half.push_back(&from);
  }
};

}  // namespace

bool moves_data(const Node& node) {
  return has_trait(node.op, Trait::reshapes | Trait::moves | Trait::casts);
}

bool is_mask_input(const Node& node, size_t index, Catalog& catalog) {
  if (node.op->is("Attention")) return index == 3;
  const Function* function = catalog.function(node);
  return function && index < function->body->inputs.size() &&
         reaches_softmax(*function->body->inputs[index].value, false, longest_way_of_a_mask);
}

FloatRoles::FloatRoles(Catalog& catalog) {
  const Graph& graph = *catalog.model().graph;
  const Flow flow(graph);
  Sources sources{.counted = flow.carried};
  for (const Port& port : graph.inputs) {
    sources.measured.push_back(port.value);
    const auto masks = [&](const Use& use) { return is_mask_input(*use.node, use.index, catalog); };
    if (holds_floats(port.value) && (reaches_softmax(*port.value, false, longest_way_of_a_mask) ||
                                     std::ranges::any_of(port.value->uses, masks)))
      given_masks.insert(port.value);
  }
  for_each_node(graph, [&](const Node& node) { sources.add(node); });

  const auto any = [](const Node& /*node*/) { return true; };
  const Values measured = flow.below(sources.measured, any);
  // A sine is small, however large its angle.
  counts = flow.below(sources.counted,
                      [](const Node& node) { return !node.op->is("Sin") && !node.op->is("Cos"); });
  erase_if(counts, [&](const Value* value) { return measured.contains(value); });
  coefficients = flow.above({counts.begin(), counts.end()}, any);
  deciding = flow.above(sources.deciding, works_by_element);
  widened = flow.below(sources.after_half, any);
  widened.merge(flow.above(sources.before_half, any));
}

}  // namespace rewrite
