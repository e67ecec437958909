#include "interpreter/engine/editor.h"

#include <algorithm>
#include <utility>

#include "interpreter/engine/objections.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/undefined.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr size_t free_steps = 64;
constexpr size_t long_steps_per_node = 256;

/// No pattern reads one value more often, so with more readers it still blocks its match.
constexpr size_t few_readers = 16;

/// Whether a graph output can take over the producer of `result`, whose name then goes.
bool can_take_producer(const Value& output, const Value& result) {
  return result.producer && result.scope == output.scope && result.output_count == 0 &&
         !result.kept && (!output.misdeclared || result.uses.size() <= 1);
}

/// The place that holds a value among its producer's outputs.
Value*& output_slot(const Value& value) {
  std::vector<Value*>& outputs = value.producer->outputs;
  const bool is_there = value.position < outputs.size() && outputs[value.position] == &value;
  return is_there ? outputs[value.position] : *std::ranges::find(outputs, &value);
}

bool is_needed_identity(const Replacement& replacement) {
  if (!replacement.nodes.empty() || replacement.swaps.size() != 1 || replacement.roots.size() != 1)
    return false;
  const auto [old, fresh] = replacement.swaps[0];
  const Node& root = *replacement.roots[0];
  return root.op->is("Identity") && fresh == root.input(0) && old->output_count > 0 &&
         !fresh->constant && !can_take_producer(*old, *fresh);
}

/// Whether each graph output can have its result: that may take an Identity or a Constant
/// node, and those hold only some types.
bool has_legal_outputs(const Replacement& replacement, int64_t opset) {
  return std::ranges::all_of(replacement.swaps, [&](const Replacement::Swap& swap) {
    const auto [old, fresh] = swap;
    if (fresh->misdeclared && fresh->uses.empty() && !fresh->constant) return false;
    if (old->output_count == 0) return true;
    if (fresh->constant) return !old->scope->owner || fits_constant_node(fresh->facts.type, opset);
    if (opset > 0 && !old->facts.container && !fresh->facts.container) return true;
    return std::ranges::count(replacement.swaps, fresh, &Replacement::Swap::fresh) == 1 &&
           can_take_producer(*old, *fresh);
  });
}

/// A runtime refuses to load a model that divides integers by a constant 0, even in a branch that
/// is never taken.
bool makes_divisor_zero(const Replacement& replacement) {
  const auto divides_by = [](const Node& node, const Value* divisor) {
    return divisor && divides_by_zero(node, divisor->constant);
  };
  return std::ranges::any_of(replacement.nodes,
                             [&](const Node* node) { return divides_by(*node, node->input(1)); }) ||
         std::ranges::any_of(replacement.swaps, [&](const Replacement::Swap& swap) {
           return swap.fresh->constant && std::ranges::any_of(swap.old->uses, [&](const Use& use) {
                    return use.index == 1 && divides_by(*use.node, swap.fresh);
                  });
         });
}

}  // namespace

bool changes_nothing(const Replacement& replacement) {
  return is_needed_identity(replacement) && replacement.swaps[0].old->uses.empty();
}

bool Editor::affords(const Node& root, int64_t cost) {
  if (may_overdraw_ || growth_.affords(cost)) return true;
  listener_.too_large(root, cost);
  return false;
}

bool Editor::has_room(Node& root, int64_t bytes) {
  return affords(root, GrowthBudget::cost_of({{&root}}, bytes));
}

bool Editor::replace(const Replacement& replacement, std::span<Node* const> matched) {
  if (std::ranges::any_of(replacement.roots, &Node::kept) || changes_nothing(replacement) ||
      !has_legal_outputs(replacement, model_.opset()) || makes_divisor_zero(replacement) ||
      find_new_objection(replacement, catalog_))
    return false;
  // All long searches together get steps in proportion to the graph, which keeps a run linear.
  if (!steps_left_) steps_left_ = long_steps_per_node * model_.node_id_bound();
  const Placement placement(replacement, free_steps + *steps_left_);
  if (placement.steps() > free_steps) *steps_left_ -= std::min(*steps_left_, placement.steps());
  const int64_t cost = GrowthBudget::cost_of(replacement);
  if (placement.makes_cycle() || !affords(*replacement.roots[0], cost) ||
      !listener_.before_change(replacement, matched))
    return false;
  growth_.spend(cost);
  placement.apply(replacement);
  if (is_needed_identity(replacement)) {
    forward_uses(*replacement.swaps[0].old, *replacement.swaps[0].fresh);
  } else {
    commit(replacement);
  }
  return true;
}

bool Editor::inline_body(Node& root, Graph& body) {
  Patch patch;
  for (const Port& port : body.outputs) patch.results.push_back(port.value);
  const Replacement replacement = Replacement::of(root, patch);
  if (root.kept || !body.sparse_initializers.empty() ||
      !has_legal_outputs(replacement, model_.opset()) || !listener_.before_change(replacement, {}))
    return false;
  for (const Port& port : std::exchange(body.outputs, {})) --port.value->output_count;
  for (Node* node : std::exchange(body.nodes, {})) {
    if (!node->linked) continue;
    node->scope = root.scope;
    for (Value* output : node->outputs) {
      if (output) output->scope = root.scope;
    }
    root.scope->nodes.push_back(node);
    worklist_.add(*node);
  }
  std::ranges::move(std::exchange(body.unread_constants, {}),
                    std::back_inserter(root.scope->unread_constants));
  commit(replacement);
  return true;
}

bool Editor::merge_constant(Value& duplicate, Value& original) {
  if (!listener_.before_change({}, {})) return false;
  growth_.spend(-duplicate.constant->stored_bytes());
  forward_uses(duplicate, original);
  return true;
}

bool Editor::allow_dropping_constant() { return listener_.before_change({}, {}); }

void Editor::commit(const Replacement& replacement) {
  const Node& root = *replacement.roots[0];
  if (Node* last = replacement.nodes.empty() ? nullptr : replacement.nodes.back();
      last && last->source.empty())
    last->heritage = root.source.empty() ? root.heritage : root.source;
  uint32_t first_new_id = model_.node_id_bound();
  for (Node* node : replacement.nodes) {
    first_new_id = std::min(first_new_id, node->id);
    model_.link(*node);
    catalog_.note_emitted(node->op);
    worklist_.add(*node, true);
  }
  // A result that has handed its producer to one old value is that value from then on.
  HashMap<const Value*, Value*> heirs;
  for (auto [old, fresh] : replacement.swaps) {
    if (!old->is_read()) continue;
    if (const auto heir = heirs.find(fresh); heir != heirs.end()) fresh = heir->second;
    const Node* producer = fresh->producer;
    output_slot(*old) = nullptr;
    redirect(
        *old, *fresh,
        producer && producer->id >= first_new_id && fresh->generated && !heirs.contains(fresh));
    if (producer && old->producer == producer && replacement.swaps.size() > 1)
      heirs[fresh] = heirs[old] = old;
  }
  for (Node* node : replacement.roots) remove(*node);
  for (Node* node : replacement.nodes) {
    if (node->linked && !node->is_read()) remove(*node);
  }
}

void Editor::redirect(Value& output, Value& result, bool is_new) {
  if (result.constant && (output.output_count > 0 || (result.generated && result.uses.empty()))) {
    set_constant(output, result.constant);
    worklist_.add_readers(output, true);
    if (output.output_count > 0 && output.scope->owner) worklist_.add(*output.scope->owner, true);
  } else if (is_new && result.output_count == 0) {
    // The old value lives on with its name and its symbols, so nothing below must be inferred
    // again.
    take_producer(output, result);
  } else if (output.output_count == 0) {
    forward_uses(output, result);
  } else if (can_take_producer(output, result)) {
    worklist_.add_readers(output, output.facts != result.facts);
    output.facts = result.facts;
    take_producer(output, result);
  } else {
    forward_uses(output, result);
    Node* copy = model_.new_node(Operator::get("Identity"), {&result}, output.scope);
    copy->order = std::max(output.producer->order, result.producer ? result.producer->order : 0);
    copy->heritage = output.producer->source;
    copy->name = output.producer->name;
    copy->outputs = {&output};
    output.producer = copy;
    model_.link(*copy);
    worklist_.add(*copy, true);
  }
}

void Editor::take_producer(Value& output, Value& result) {
  output_slot(result) = &output;
  output.position = result.position;
  output.producer = std::exchange(result.producer, nullptr);
  output.watch_depth = std::max(output.watch_depth, result.watch_depth);
  Model::move_uses(result, output);
  worklist_.add(*output.producer);
  worklist_.add_readers(output, false);
}

void Editor::forward_uses(Value& from, Value& to) {
  worklist_.add_readers(from, !from.constant != !to.constant || from.facts != to.facts);
  to.watch_depth = std::max(to.watch_depth, from.watch_depth);
  Model::move_uses(from, to);
}

void Editor::remove(Node& node) {
  for (doomed_.push_back(&node); !doomed_.empty();) {
    Node& next = *doomed_.back();
    doomed_.pop_back();
    if (!next.linked) continue;
    released_.clear();
    for_each_read(next, [&](Value& value) { released_.push_back(&value); });
    model_.unlink(next);
    next.inputs = std::vector<Value*>();
    next.use_positions = std::vector<uint32_t>();
    for (Value* value : released_) lost_reader(*value);
  }
}

void Editor::lost_reader(Value& value) {
  Node* producer = value.producer;
  if (!producer || !producer->linked) return;
  if (!value.is_read() && !producer->is_read()) {
    doomed_.push_back(producer);
  } else if (value.blocks_match && value.uses.size() <= few_readers) {
    value.blocks_match = false;
    worklist_.add(*producer);
    for (const Value* output : producer->outputs) {
      if (output && output->uses.size() <= few_readers) worklist_.add_readers(*output, false);
    }
  }
}

void Editor::refresh(Node& node) {
  Inferred inferred = infer_node(node, catalog_);
  node.invalid = !inferred.fault.empty();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value* output = node.outputs[i];
    if (!output || !refine_facts(*output, std::move(inferred.outputs[i]))) continue;
    worklist_.add_readers(*output, true);
    if (output->output_count > 0 && node.scope->owner) worklist_.add(*node.scope->owner, true);
  }
}

}  // namespace rewrite
