#include "interpreter/analysis/layout.h"

#include <algorithm>
#include <numeric>

#include "interpreter/analysis/min_cut.h"
#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {
namespace {

using Perm = std::vector<int64_t>;
using Lifted = HashSet<const Node*>;

/// Beyond these, nodes keep their layout, so that a question takes a bounded time.
constexpr size_t largest_region = 96;
constexpr size_t most_neighbours_in_region = 16;
/// Two views of a region that is cut off may disagree, and must not move a node for ever.
constexpr size_t most_lifts = 6;
constexpr int cost_of_transpose = 3;
/// One that moves only axes of size 1 is a Reshape.
constexpr int cost_of_reshape = 2;

std::optional<Perm> perm_of(const Node* node) {
  if (!node || !node->op->is("Transpose") || node->invalid || node->kept) return std::nullopt;
  const Attribute* given = node->attribute("perm");
  return given && given->get<Perm>() ? *given->get<Perm>() : implied_default(*node, "perm");
}

bool undoes(const Perm& second, const Perm& first) {
  for (size_t i = 0; i < first.size() && first.size() == second.size(); ++i) {
    if (first[second[i]] != static_cast<int64_t>(i)) return false;
  }
  return first.size() == second.size();
}

bool is_pointwise(const Node& node) {
  return has_trait(node.op, Trait::broadcasts | Trait::elementwise) || node.op->is("PRelu");
}

/// Whether this input of a node has a layout, and is no setting, number or constant.
bool has_layout(const Node& node, size_t index) {
  const Value* input = node.input(index);
  if (!input || input->constant) return false;
  if (!is_pointwise(node) && !node.op->is("Concat")) return index == 0;
  return node.op->is("Concat") || !input->facts.shape || !product(*input->facts.shape).is(1);
}

Perm without_axes(const Perm& perm, const Perm& dropped) {
  Perm kept;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    const auto is_it = [&](int64_t each) { return normal_axis(each, perm.size()) == axis; };
    if (std::ranges::none_of(dropped, is_it)) kept.push_back(perm[axis]);
  }
  Perm ranks = kept;
  for (int64_t& each : ranks)
    each = std::ranges::count_if(kept, [&](int64_t other) { return other < each; });
  return ranks;
}

Perm with_axes(const Perm& perm, const Perm& added) {
  Perm result(perm.size() + added.size());
  std::iota(result.begin(), result.end(), 0);
  Perm old = result;
  for (const int64_t axis : added) std::erase(old, normal_axis(axis, result.size()));
  for (size_t i = 0; i < perm.size(); ++i) result[old[i]] = old[perm[i]];
  return result;
}

/// What Transpose its outputs need if it works on its inputs as they were before this one. Empty if
/// the rules cannot make it do that.
std::optional<Perm> perm_behind(const Node& node, const Perm& perm, int64_t opset) {
  if (node.invalid || node.kept || !node.op->domain.empty() ||
      node.inputs.size() + node.outputs.size() > most_neighbours_in_region)
    return std::nullopt;
  const std::string& op = node.op->name;
  const Shape* second = shape_of_input(node, 1);
  if (has_trait(node.op, Trait::reduction)) {
    if (node.integer("keepdims", 1) != 0) return perm;
    const auto axes =
        op.starts_with("Arg") ? Perm{node.integer("axis", 0)} : operand_integers(node, 1);
    return axes ? std::optional(without_axes(perm, *axes)) : std::nullopt;
  }
  if (op == "Squeeze" || op == "Unsqueeze") {
    const auto axes = operand_integers(node, 1);
    if (!axes) return std::nullopt;
    return op == "Squeeze" ? without_axes(perm, *axes) : with_axes(perm, *axes);
  }
  if (op == "Gather" && second && second->empty())
    return without_axes(perm, {node.integer("axis", 0)});
  const Attribute* mode = node.attribute("mode");
  const bool follows =
      is_pointwise(node) || op == "Concat" || op == "Split" || op == "Tile" || op == "Slice" ||
      op == "LpNormalization" || (op == "Gather" && second && second->size() == 1) ||
      (op == "CumSum" && node.inputs[1]->constant) ||
      (op == "Pad" &&
       (!mode || *mode->get<std::string>() == "constant" || operand_integers(node, 1))) ||
      (has_trait(node.op, Trait::quantization) && node.integer("block_size", 0) == 0) ||
      (has_trait(node.op, Trait::softmax) && opset >= 13);
  return follows ? std::optional(perm) : std::nullopt;
}

class Region {
 public:
  Region(const Value& start, Perm perm, int64_t opset) : scope_(start.scope), opset_(opset) {
    add(start, std::move(perm));
    for (size_t i = 0; i < values_.size() && nodes_.size() < largest_region; ++i) {
      const Value& value = *values_[i];
      const Perm own = perms_[&value];
      if (value.uses.size() > most_neighbours_in_region) continue;
      for (const Use& use : value.uses) {
        if (has_layout(*use.node, use.index)) admit(*use.node, own);
      }
      const Node* producer = value.producer;
      if (producer && (is_pointwise(*producer) || producer->op->is("Concat")))
        admit(*producer, own);
    }
  }

  Lifted lifted() {
    // The rules lift a Transpose over what reads it, so a node that none would come to must stay.
    while (true) {
      Lifted chosen = cheapest();
      const auto is_unreached = [&](const Node* node) {
        return chosen.contains(node) && std::ranges::none_of(node->inputs, [&](const Value* input) {
                 return input && (chosen.contains(input->producer) || is_source(*input));
               });
      };
      if (std::erase_if(nodes_, is_unreached) == 0) return chosen;
    }
  }

 private:
  void add(const Value& value, Perm perm) {
    if (perms_.try_emplace(&value, std::move(perm)).second) values_.push_back(&value);
  }

  bool fits(const Value& value, const Perm& perm) const {
    const auto known = perms_.find(&value);
    return value.scope == scope_ && value.facts.shape && value.facts.shape->size() == perm.size() &&
           (known == perms_.end() || known->second == perm);
  }

  bool is_source(const Value& value) const {
    const auto perm = perms_.find(&value);
    return perm != perms_.end() && perm_of(value.producer) == perm->second;
  }

  /// Whether a lift has just put this Transpose before the node. Taking it back would never end.
  static bool is_fresh(const Value& input, const Node& node, const Perm& perm) {
    return input.generated && node.source.empty() && perm_of(input.producer) == perm &&
           input.producer->order == node.order && node.inputs.size() > 1 &&
           (is_pointwise(node) || node.op->is("Concat"));
  }

  void admit(const Node& node, const Perm& perm) {
    if (node.scope != scope_ || node.made_by.size() >= most_lifts || !seen_.insert(&node).second)
      return;
    const std::optional<Perm> behind = perm_behind(node, perm, opset_);
    if (!behind || !std::ranges::all_of(node.outputs, [&](const Value* output) {
          return output && fits(*output, *behind);
        }))
      return;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (has_layout(node, i) &&
          (!fits(*node.inputs[i], perm) || is_fresh(*node.inputs[i], node, perm)))
        return;
    }
    nodes_.push_back(&node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (has_layout(node, i)) add(*node.inputs[i], perm);
    }
    for (const Value* output : node.outputs) add(*output, *behind);
  }

  static int cost_of(const Value& value, Perm perm) {
    if (std::ranges::is_sorted(perm)) return 0;
    for (size_t axis = perm.size(); value.facts.shape && axis-- > 0;) {
      if ((*value.facts.shape)[axis].is(1)) perm.erase(perm.begin() + static_cast<ptrdiff_t>(axis));
    }
    return std::ranges::is_sorted(perm) ? cost_of_reshape : cost_of_transpose;
  }

  /// Of a value with very many readers, only those in the region.
  std::vector<Use> uses_to_count(const Value& value) const {
    if (value.uses.size() <= most_neighbours_in_region) return value.uses;
    std::vector<Use> uses;
    for (const Node* node : nodes_) {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->inputs[i] == &value) uses.push_back(value.uses[node->use_positions[i]]);
      }
    }
    return uses;
  }

  /// A value needs a Transpose unless its producer and all its readers have one layout.
  Lifted cheapest() {
    MinCut cut;
    HashMap<const Node*, int> items;
    for (const Node* node : nodes_) items[node] = cut.add_item();
    const auto item_of = [&](const Node* node) {
      const auto found = items.find(node);
      return found == items.end() ? MinCut::second : found->second;
    };
    for (const Value* value : values_) {
      const Perm& perm = perms_[value];
      std::vector<int> group;
      // Any other Transpose merges with the one that is needed, and costs the same either way.
      if (is_source(*value)) group.push_back(MinCut::first);
      if (!perm_of(value->producer)) group.push_back(item_of(value->producer));
      if (value->output_count > 0 || value->kept || value->uses.size() > most_neighbours_in_region)
        group.push_back(MinCut::second);
      for (const Use& use : uses_to_count(*value)) {
        if (const std::optional<Perm> next = perm_of(use.node)) {
          if (undoes(*next, perm)) group.push_back(MinCut::first);
        } else if (!use.node->op->is("Shape")) {
          group.push_back(has_layout(*use.node, use.index) ? item_of(use.node) : MinCut::second);
        }
      }
      cut.add_group(group, cost_of(*value, perm));
    }
    const std::vector<bool> sides = cut.solve();
    Lifted chosen;
    for (const Node* node : nodes_) {
      if (sides[items[node]]) chosen.insert(node);
    }
    return chosen;
  }

  const Graph* scope_;
  int64_t opset_;
  std::vector<const Node*> nodes_;
  HashSet<const Node*> seen_;
  std::vector<const Value*> values_;
  /// Each value is the Transpose, by this, of what it would be in the other layout.
  HashMap<const Value*, Perm> perms_;
};

}  // namespace

bool lifting_pays(const Value& transposed, const Node& reader, int64_t opset) {
  const std::optional<Perm> perm = perm_of(transposed.producer);
  if (!perm || !transposed.facts.shape || transposed.facts.shape->size() != perm->size())
    return false;
  std::shared_ptr<const void>& found = transposed.scope->findings[{&largest_region, &transposed}];
  if (!found) found = std::make_shared<const Lifted>(Region(transposed, *perm, opset).lifted());
  return static_cast<const Lifted*>(found.get())->contains(&reader);
}

}  // namespace rewrite
