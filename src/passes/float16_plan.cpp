// The part of float16.h that decides what stays in float.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/float16.h"

namespace rewrite {
namespace {

constexpr float largest_half = 65504;
constexpr float smallest_normal_half = 0x1p-14F;
/// How far a value that may be out of range is followed toward what brings it back.
constexpr int longest_risk = 6;
constexpr int64_t most_sizes = 16;

bool is_float(const Value* value) { return value && value->facts.type == ElementType::float32; }

bool is_one_of(const Node* node, std::initializer_list<std::string_view> names) {
  return node && node->op->domain.empty() && std::ranges::count(names, node->op->name) > 0;
}

bool admits_half(const Formal* formal, const Schema& schema) {
  // A pack that restricts no type has not said that its operator takes float16.
  return formal && formal->types.contains(ElementType::float16) &&
         (schema.native || (schema.input(0) && schema.input(0)->types != TypeSet::all()));
}

bool moves_data(const Node& node) {
  return has_trait(node.op, Trait::reshapes) ||
         is_one_of(&node, {"Transpose", "Slice", "Split", "Concat", "Gather", "Expand", "Tile",
                           "Shape", "Size", "Cast"});
}

/// The CPU provider fuses such a Transpose into the product when it loads a model.
bool moves_batch_for_product(const Node& node) {
  const Attribute* perm = node.op->is("Transpose") ? node.attribute("perm") : nullptr;
  const auto* axes = perm ? perm->get<std::vector<int64_t>>() : nullptr;
  return axes && axes->size() > 2 && axes->front() == 1 && node.output(0) &&
         std::ranges::any_of(node.outputs[0]->uses,
                             [](const Use& use) { return use.node->op->is("MatMul"); });
}

/// The small constant that a value is, or that these nodes only spread out. Null for others.
const Value* small_constant_behind(const Value* value, std::vector<const Node*>& nodes) {
  for (int step = 0; step < longest_risk && value->producer && moves_data(*value->producer) &&
                     is_float(value->producer->input(0));
       ++step)
    value = nodes.emplace_back(value->producer)->inputs[0];
  return value->constant && value->constant->size() <= 4096 ? value : nullptr;
}

struct Range {
  float lowest = 0;
  float highest = 0;
};

/// Of the finite elements.
Range range_of(const Tensor& tensor) {
  Range range;
  const std::string_view bytes = tensor.data.view;
  for (size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
    float number = 0;
    std::memcpy(&number, &bytes[at], sizeof number);
    if (!std::isfinite(number)) continue;
    range = {std::min(range.lowest, number), std::max(range.highest, number)};
  }
  tensor.data.release();
  return range;
}

class Planner {
 public:
  explicit Planner(Catalog& catalog) : catalog_(catalog) {}

  HalfPlan plan() {
    HalfPlan plan;
    find_sizing_nodes();
    add_graph(*catalog_.model().graph, plan);
    std::erase_if(plan.narrowed, [&](const Node* node) { return frequencies_.contains(node); });
    return plan;
  }

 private:
  void add_graph(const Graph& graph, HalfPlan& plan) {
    for (Node* node : sorted_nodes(graph)) {
      for (const Graph* body : node->bodies()) {
        pass_counts_in(*node, *body);
        add_graph(*body, plan);
      }
      if (std::ranges::none_of(node->inputs, is_float) &&
          std::ranges::none_of(node->outputs, is_float))
        continue;
      const char* reason = reason_to_stay(*node);
      if (!reason) plan.narrowed.push_back(node);
      if (reason) wide_.insert(node->outputs.begin(), node->outputs.end());
      if (reason && *reason != '\0') plan.wide.push_back({node, reason});
    }
  }

  /// The few numbers that become a size must not round.
  void find_sizing_nodes() {
    const std::vector<Node*> nodes = all_sorted_nodes(*catalog_.model().graph);
    for (const Node* node : nodes | std::views::reverse) {
      const bool scales = is_one_of(node, {"Resize", "Upsample"});
      if (!scales && !node->op->is("Range") && !sizing_.contains(node)) continue;
      for (const Value* input : node->inputs | std::views::drop(int{scales})) {
        if (is_float(input) && input->producer && input->facts.shape &&
            product(*input->facts.shape).upper() <= most_sizes)
          sizing_.insert(input->producer);
      }
    }
  }

  /// A body's last inputs are those of its node.
  void pass_counts_in(const Node& owner, const Graph& body) {
    for (size_t back = 1; back <= std::min(owner.inputs.size(), body.inputs.size()); ++back) {
      if (counts_.contains(owner.inputs[owner.inputs.size() - back]))
        counts_.insert(body.inputs[body.inputs.size() - back].value);
    }
  }

  /// Whether a count goes into or out of one of its bodies.
  bool passes_counts(const Node& owner) {
    const auto is_count = [&](const Port& port) { return counts_.contains(port.value); };
    bool passes = false;
    for (const Graph* body : owner.bodies()) {
      passes |= std::ranges::any_of(body->inputs, is_count);
      for (size_t back = 1; back <= std::min(owner.outputs.size(), body->outputs.size()); ++back) {
        if (!is_count(body->outputs[body->outputs.size() - back])) continue;
        counts_.insert(owner.outputs[owner.outputs.size() - back]);
        passes = true;
      }
    }
    return passes;
  }

  /// Null if it has none, and empty if it is not worth telling.
  const char* reason_to_stay(const Node& node) {
    const Schema* schema = catalog_.schema(node.op);
    if (node.kept) return "it is kept";
    if (node.input(0) && node.inputs[0]->facts.type == ElementType::unknown &&
        !node.inputs[0]->facts.container)
      return "the type of its input is not known";
    if (!schema || node.invalid || !takes_half(node, *schema))
      return "its operator takes no float16 here";
    if (const char* reason = check_constants(node)) return mark_at_risk(node, longest_risk), reason;
    if (saturates_) return nullptr;
    if (sizing_.contains(&node)) return "it computes a size";
    if (moves_batch_for_product(node))
      return "ONNX Runtime crashes on it in float16 before a MatMul";
    if (node.bodies().empty() ? counts(node) : passes_counts(node))
      return "it counts, and float16 holds whole numbers only up to 2048";
    if (const int steps = risk_of(node); steps > 0)
      return mark_at_risk(node, steps - 1), "it may overflow";
    return only_moves_wide_data(node) ? "" : nullptr;
  }

  bool takes_half(const Node& node, const Schema& schema) const {
    // The first reads bits, and the second keeps its state in a type that its schema leaves open.
    if (has_trait(node.op, Trait::random | Trait::quantization) ||
        is_one_of(&node, {"BitCast", "LinearAttention"}))
      return false;
    const auto is_container = [](const Value* value) { return value && value->facts.container; };
    if (node.bodies().empty() && (std::ranges::any_of(node.inputs, is_container) ||
                                  std::ranges::any_of(node.outputs, is_container)))
      return false;
    if (!node.bodies().empty())
      return is_one_of(&node, {"If", "Loop"}) || (node.op->is("Scan") && schema.since >= 9);
    bool any = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) any |= narrows_input(node, i, catalog_);
    for (size_t i = 0; i < node.outputs.size(); ++i) any |= narrows_output(node, i, catalog_);
    return any;
  }

  const char* check_constants(const Node& node) {
    saturates_ = false;
    const auto check = [&](const Tensor& tensor) -> const char* {
      const auto [entry, fresh] = ranges_.try_emplace(&tensor);
      if (fresh) entry->second = range_of(tensor);
      const auto [lowest, highest] = entry->second;
      const float largest = std::max(highest, -lowest);
      // A bound may saturate on either side, and a mask below.
      const bool bounds = is_one_of(&node, {"Clip", "Min", "Max"});
      const bool masks = lowest < -largest_half && highest <= largest_half &&
                         !has_trait(node.op, Trait::sums) && !node.op->is("Div");
      saturates_ |= masks;
      if (largest > largest_half && !bounds && !masks) return "a constant is too large";
      return largest > 0 && largest < smallest_normal_half ? "a constant is too small" : nullptr;
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const char* reason = narrows_input(node, i, catalog_) && node.inputs[i]->constant
                               ? check(*node.inputs[i]->constant)
                               : nullptr;
      if (reason) return reason;
    }
    for (const Graph* body : node.bodies()) {
      for (const Port& port : body->outputs) {
        const Value* result = port.value;
        while (is_one_of(result->producer, {"Identity"})) result = result->producer->inputs[0];
        if (const char* reason =
                is_float(result) && result->constant ? check(*result->constant) : nullptr)
          return reason;
      }
    }
    const Attribute* fill = node.op->is("ConstantOfShape") ? node.attribute("value") : nullptr;
    return fill && fill->tensor() ? check(*fill->tensor()) : nullptr;
  }

  /// Positions and sizes, and all that is computed from them alone.
  bool counts(const Node& node) {
    const auto is_count = [&](const Value* value) { return counts_.contains(value); };
    std::vector<const Node*> spreading;
    const auto fits = [&](const Value* value) {
      return !is_float(value) || is_count(value) || small_constant_behind(value, spreading);
    };
    const bool starts = node.op->is("Cast") && is_integer(node.inputs[0]->facts.type) &&
                        bit_width(node.inputs[0]->facts.type) > 8;
    const bool result = starts || (std::ranges::any_of(node.inputs, is_count) &&
                                   std::ranges::all_of(node.inputs, fits));
    if (result) frequencies_.insert(spreading.begin(), spreading.end());
    // A sine is small, however large its angle.
    if (result && !is_one_of(&node, {"Sin", "Cos"})) counts_.insert(node.outputs[0]);
    return result;
  }

  /// For how many more nodes what this one makes may be out of range.
  int risk_of(const Node& node) const {
    const auto is_summed = [](const Value* value) {
      return value && std::ranges::any_of(value->uses, [](const Use& use) {
               return has_trait(use.node->op, Trait::reduction);
             });
    };
    const bool squares =
        node.op->is("Pow") || (node.op->is("Mul") && node.inputs[0] == node.inputs[1]);
    if (((squares || node.op->is("Exp")) && is_summed(node.output(0))) ||
        is_one_of(&node, {"ReduceSumSquare", "ReduceProd", "ReduceSum", "CumSum"}))
      return longest_risk;
    int steps = 0;
    for (const Value* input : node.inputs) {
      if (const auto found = at_risk_.find(input); found != at_risk_.end())
        steps = std::max(steps, found->second);
    }
    const bool is_weighted = has_trait(node.op, Trait::convolution) ||
                             is_one_of(&node, {"MatMul", "Gemm"}) || !node.bodies().empty();
    return is_weighted ? 0 : steps;
  }

  void mark_at_risk(const Node& node, int steps) {
    const auto is_reciprocal = [](const Value* value) {
      return value && is_one_of(value->producer, {"Reciprocal", "Div"});
    };
    const bool restores = is_one_of(&node, {"Log", "Tanh", "Sigmoid", "Softmax", "Sin", "Cos"}) ||
                          (node.op->is("Div") && !node.inputs[0]->constant) ||
                          (node.op->is("Mul") && std::ranges::any_of(node.inputs, is_reciprocal));
    if (!restores && is_float(node.output(0))) at_risk_[node.outputs[0]] = steps;
  }

  /// Narrowing it would only put a Cast before it.
  bool only_moves_wide_data(const Node& node) const {
    return moves_data(node) && std::ranges::any_of(node.inputs, is_float) &&
           std::ranges::all_of(node.inputs, [&](const Value* input) {
             return !is_float(input) || wide_.contains(input);
           });
  }

  Catalog& catalog_;
  HashMap<const Tensor*, Range> ranges_;
  HashSet<const Value*> wide_;
  HashSet<const Value*> counts_;
  HashSet<const Node*> sizing_;
  /// They bring a constant to a count, which would magnify its rounding.
  HashSet<const Node*> frequencies_;
  HashMap<const Value*, int> at_risk_;
  /// The node that is being looked at makes a mask, which must be narrowed here to stay finite.
  bool saturates_ = false;
};

}  // namespace

bool narrows_input(const Node& node, size_t index, Catalog& catalog) {
  const Schema& schema = *catalog.schema(node.op);
  // Resize's region has a type of its own, and the runtime takes only float.
  if (!is_float(node.input(index)) || (node.op->is("Resize") && index > 0)) return false;
  return admits_half(schema.input(index), schema) &&
         (schema.native || admits_half(schema.input(0), schema));
}

bool narrows_output(const Node& node, size_t index, Catalog& catalog) {
  const Schema& schema = *catalog.schema(node.op);
  if (!is_float(node.output(index)) || !admits_half(schema.output(index), schema)) return false;
  if (!node.bodies().empty() || is_one_of(&node, {"Cast", "ConstantOfShape"})) return true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (narrows_input(node, i, catalog) &&
        schema.input(i)->type_variable == schema.output(index)->type_variable)
      return true;
  }
  return false;
}

HalfPlan plan_float16(Catalog& catalog) { return Planner(catalog).plan(); }

}  // namespace rewrite
