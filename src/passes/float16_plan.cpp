// The part of float16.h that decides what stays in float.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "interpreter/engine/objections.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/float16.h"
#include "src/passes/float_roles.h"

namespace rewrite {
namespace {

constexpr float largest_half = 65504;
constexpr float smallest_normal_half = 0x1p-14F;
/// How far a value that may be out of range is followed toward what brings it back.
constexpr int longest_risk = 6;
/// A value that may be this large leaves float16 no room for what is added to it.
constexpr double far_size = 4096;
/// What is taken for the size of a count, of which nothing is known.
constexpr double size_of_a_count = 2 * far_size;

bool is_float(const Value* value) { return value && value->facts.type == ElementType::float32; }

bool is_one_of(const Node* node, std::initializer_list<std::string_view> names) {
  return node && node->op->domain.empty() && std::ranges::count(names, node->op->name) > 0;
}

bool admits_half(const Formal* formal, const Schema& schema) {
  // A pack that restricts no type has not said that its operator takes float16.
  return formal && formal->types.contains(ElementType::float16) &&
         (schema.native || (schema.input(0) && schema.input(0)->types != TypeSet::all()));
}

bool is_weighted(const Node& node) {
  return has_trait(node.op, Trait::convolution | Trait::recurrent) ||
         is_one_of(&node, {"MatMul", "Gemm", "Einsum"});
}

bool takes_bounds(const Node& node) { return is_one_of(&node, {"Clip", "Min", "Max"}); }

/// Of the finite elements.
double largest_magnitude(const Tensor& tensor) {
  float largest = 0;
  const std::string_view bytes = tensor.data.view;
  for (size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
    float number = 0;
    std::memcpy(&number, &bytes[at], sizeof number);
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  tensor.data.release();
  return largest;
}

class Planner {
 public:
  explicit Planner(Catalog& catalog) : catalog_(catalog), roles_(catalog) {}

  HalfPlan plan() {
    for (const Value* mask : roles_.given_masks) sizes_[mask] = largest_of(ElementType::float32);
    add_graph(*catalog_.model().graph);
    std::erase_if(plan_.narrowed, [&](const Node* node) { return is_alone(*node); });
    return std::move(plan_);
  }

 private:
  void add_graph(const Graph& graph) {
    for (Node* node : sorted_nodes(graph)) {
      for (const Graph* body : node->bodies()) {
        for (size_t back = 1; back <= std::min(node->inputs.size(), body->inputs.size()); ++back)
          sizes_[body->inputs.end()[-back].value] = size_of(node->inputs.end()[-back]);
        add_graph(*body);
      }
      if (std::ranges::none_of(node->inputs, is_float) &&
          std::ranges::none_of(node->outputs, is_float))
        continue;
      estimate_sizes(*node);
      const std::optional<std::string> reason = reason_to_stay(*node);
      if (!reason) plan_.narrowed.push_back(node);
      if (reason) wide_.insert(node);
      if (reason && !reason->empty()) plan_.wide.push_back({node, *reason});
    }
  }

  /// How large a value may be, as far as constants and counts tell. A measurement has the size 1.
  double size_of(const Value* value) {
    if (!is_float(value)) return 0;
    const auto [entry, fresh] = sizes_.try_emplace(value, 1);
    if (fresh && value->constant) entry->second = largest_magnitude(*value->constant);
    return entry->second;
  }

  double size_of_result(const Node& node) {
    if (const Attribute* fill = node.op->is("ConstantOfShape") ? node.attribute("value") : nullptr)
      return fill->tensor() ? largest_magnitude(*fill->tensor()) : 0;
    if (roles_.counts.contains(node.output(0)) && !is_float(node.input(0))) return size_of_a_count;
    if (has_trait(node.op, Trait::bounded) || node.op->is("Log")) return 1;
    const double first = size_of(node.input(0));
    if (node.op->is("Sqrt")) return std::sqrt(first);
    if (node.op->is("Mul") || node.op->is("Div")) return size_of_product(node);
    if (node.op->is("Clip") && node.input(1) && node.input(2))
      return std::min(first, std::max(size_of(node.inputs[1]), size_of(node.inputs[2])));
    const bool passes_on =
        moves_data(node) ||
        has_trait(node.op, Trait::broadcasts | Trait::elementwise | Trait::reduction) ||
        is_one_of(&node, {"Pad", "Trilu", "CumSum", "ScatterND", "ScatterElements"});
    if (!passes_on || node.op->is("Pow")) return 1;
    double largest = 0;
    for (const Value* input : node.inputs) {
      // A bound that is far out bounds nothing.
      if (input && !(input->constant && takes_bounds(node)))
        largest = std::max(largest, size_of(input));
    }
    return largest > 0 || std::ranges::any_of(node.inputs, is_float) ? largest : 1;
  }

  double size_of_product(const Node& node) {
    const Value* a = node.inputs[0];
    const Value* b = node.inputs[1];
    // A count and a measurement give a measurement, as the sums of a quantised product do.
    if (!a->constant && !b->constant && roles_.counts.contains(a) != roles_.counts.contains(b))
      return size_of(roles_.counts.contains(a) ? b : a);
    if (node.op->is("Mul")) return size_of(a) * size_of(b);
    return size_of(b) > 0 && (b->constant || size_of(b) > 1) ? size_of(a) / size_of(b) : size_of(a);
  }

  void estimate_sizes(const Node& node) {
    const double size = node.bodies().empty() ? size_of_result(node) : 0;
    for (const Value* output : node.outputs) {
      if (is_float(output)) sizes_[output] = size;
    }
    for (const Graph* body : node.bodies()) {
      for (size_t back = 1; back <= std::min(node.outputs.size(), body->outputs.size()); ++back) {
        const double inner = size_of(body->outputs.end()[-back].value);
        double& outer = sizes_[node.outputs.end()[-back]];
        outer = std::max(outer, inner);
      }
    }
  }

  bool has_role(const Node& node, const FloatRoles::Values& role) const {
    return std::ranges::any_of(node.outputs,
                               [&](const Value* value) { return role.contains(value); });
  }

  /// Nothing if it has none, and empty if it is not worth telling.
  std::optional<std::string> reason_to_stay(Node& node) {
    const Schema* schema = catalog_.schema(node.op);
    if (node.kept) return "it is kept";
    if (node.input(0) && node.inputs[0]->facts.type == ElementType::unknown &&
        !node.inputs[0]->facts.container)
      return "the type of its input is not known";
    if (!schema || node.invalid || !takes_half(node, *schema))
      return "its operator takes no float16 here";
    const auto is_widened = [&](const Value* value) {
      return value && value->producer && roles_.widened.contains(value);
    };
    if (std::ranges::any_of(node.outputs, is_widened) ||
        std::ranges::any_of(node.inputs, is_widened))
      return has_trait(node.op, Trait::casts) ? "" : "the model has it in float beside float16";
    if (has_role(node, roles_.deciding) || reads_size(node))
      return "it computes a size or an index";
    if (has_role(node, roles_.counts) || (node.input(0) && roles_.counts.contains(node.inputs[0]) &&
                                          has_trait(node.op, Trait::bounded)))
      return "it counts, and float16 holds whole numbers only up to 2048";
    if (has_role(node, roles_.coefficients)) return "";
    if (const char* reason = check_sizes(node)) return reason;
    if (const int steps = risk_of(node); steps > 0)
      return mark_at_risk(node, steps - 1), "it may overflow";
    if (auto objection = objection_in_half(node)) return std::move(objection->text);
    return only_moves_wide_data(node) ? std::optional<std::string>("") : std::nullopt;
  }

  /// Whether it would round an input that it takes as a whole number or compares as one.
  bool reads_size(const Node& node) const {
    const auto has = [&](const FloatRoles::Values& role) {
      return std::ranges::any_of(node.inputs,
                                 [&](const Value* value) { return role.contains(value); });
    };
    return (node.op->is("OneHot") && has(roles_.deciding)) ||
           (!is_float(node.output(0)) && node.bodies().empty() && has(roles_.counts));
  }

  const char* check_sizes(const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!narrows_input(node, i, catalog_)) continue;
      const Value& input = *node.inputs[i];
      const double size = size_of(&input);
      if (size > far_size && is_mask_input(node, i, catalog_)) {
        plan_.deep_masks.emplace(&node, i);
      } else if (!input.constant) {
        if (size > far_size) return "it reads a mask, an offset or a count that may be too large";
      } else if (size > largest_half && !takes_bounds(node)) {
        return "a constant is too large";
      } else if (size > 0 && size < smallest_normal_half) {
        return mark_at_risk(node, longest_risk), "a constant is too small";
      }
    }
    const bool is_far = std::ranges::any_of(
        node.outputs, [&](const Value* output) { return size_of(output) > far_size; });
    return is_far ? "a constant is too large" : nullptr;
  }

  std::optional<Objection> objection_in_half(Node& node) const {
    std::vector<Value*> narrowed;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (narrows_input(node, i, catalog_)) narrowed.push_back(node.inputs[i]);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (narrows_output(node, i, catalog_)) narrowed.push_back(node.outputs[i]);
    }
    if (find_objection(node, catalog_)) return std::nullopt;
    for (Value* value : narrowed) value->facts.type = ElementType::float16;
    std::optional<Objection> objection = find_objection(node, catalog_);
    for (Value* value : narrowed) value->facts.type = ElementType::float32;
    return objection;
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
    return is_weighted(node) || !node.bodies().empty() ? 0 : steps;
  }

  void mark_at_risk(const Node& node, int steps) {
    const auto is_reciprocal = [](const Value* value) {
      return value && is_one_of(value->producer, {"Reciprocal", "Div"});
    };
    const bool restores = node.op->is("Log") || has_trait(node.op, Trait::bounded) ||
                          (node.op->is("Div") && !node.inputs[0]->constant) ||
                          (node.op->is("Mul") && std::ranges::any_of(node.inputs, is_reciprocal));
    if (!restores && is_float(node.output(0))) at_risk_[node.outputs[0]] = steps;
  }

  /// Narrowing it would only put a Cast before it.
  bool only_moves_wide_data(const Node& node) const {
    return moves_data(node) && std::ranges::any_of(node.inputs, is_float) &&
           std::ranges::all_of(node.inputs, [&](const Value* input) {
             return !is_float(input) || wide_.contains(input->producer);
           });
  }

  /// Between wide nodes it would only lose digits, unless it has the work of a weight to save.
  bool is_alone(const Node& node) const {
    const auto comes_wide = [&](const Value* input) {
      return !is_float(input) || input->constant || wide_.contains(input->producer);
    };
    const auto goes_wide = [&](const Value* output) {
      return !output || (is_float(output) && output->output_count == 0 &&
                         std::ranges::all_of(output->uses, [&](const Use& use) {
                           return wide_.contains(use.node);
                         }));
    };
    return has_trait(node.op, Trait::broadcasts | Trait::elementwise) &&
           std::ranges::all_of(node.inputs, comes_wide) &&
           std::ranges::all_of(node.outputs, goes_wide);
  }

  Catalog& catalog_;
  FloatRoles roles_;
  HalfPlan plan_;
  HashMap<const Value*, double> sizes_;
  HashSet<const Node*> wide_;
  HashMap<const Value*, int> at_risk_;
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
