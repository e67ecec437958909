#include "interpreter/engine/editor.h"

#include <algorithm>
#include <utility>

#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

/// No pattern reads one value more often, so with more readers it still blocks its match.
constexpr size_t few_readers = 16;

/// Whether a graph output can take over the producer of `result`, whose name then goes.
bool can_take_producer(const Value& output, const Value& result) {
  return result.producer && result.scope == output.scope && result.output_count == 0 &&
         !result.kept;
}

bool is_needed_identity(const Node& root, const Patch& patch) {
  if (!patch.nodes.empty() || patch.results.size() != 1 || patch.results[0] != root.input(0) ||
      !root.op->is("Identity"))
    return false;
  const Value& output = *root.outputs[0];
  return output.output_count > 0 && !patch.results[0]->constant &&
         !can_take_producer(output, *patch.results[0]);
}

/// Whether each graph output of `root` can have its result: that may take an Identity or a Constant
/// node, and those hold only some types.
bool has_legal_outputs(const Node& root, const Patch& patch, int64_t opset) {
  for (size_t i = 0; i < patch.results.size(); ++i) {
    const Value* output = root.output(i);
    const Value* result = patch.results[i];
    if (!output || !result || output->output_count == 0) continue;
    if (result->constant) {
      if (output->scope->owner && !fits_constant_node(result->facts.type, opset)) return false;
    } else if (opset == 0 || output->facts.container || result->facts.container) {
      if (std::ranges::count(patch.results, result) > 1 || !can_take_producer(*output, *result))
        return false;
    }
  }
  return true;
}

}  // namespace

bool changes_nothing(const Node& root, const Patch& patch) {
  return is_needed_identity(root, patch) && root.outputs[0]->uses.empty();
}

bool Editor::replace(Node& root, const Patch& patch, std::span<Node* const> matched) {
  if (root.kept || changes_nothing(root, patch) ||
      !has_legal_outputs(root, patch, model_.opset()) ||
      !listener_.before_change(&root, matched, patch))
    return false;
  if (is_needed_identity(root, patch)) {
    forward_uses(*root.outputs[0], *patch.results[0]);
  } else {
    commit(root, patch);
  }
  return true;
}

bool Editor::inline_body(Node& root, Graph& body) {
  Patch patch;
  for (const Port& port : body.outputs) patch.results.push_back(port.value);
  if (root.kept || !body.sparse_initializers.empty() ||
      !has_legal_outputs(root, patch, model_.opset()) || !listener_.before_change(&root, {}, patch))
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
  commit(root, patch);
  return true;
}

bool Editor::merge_constant(Value& duplicate, Value& original) {
  if (!listener_.before_change(nullptr, {}, {})) return false;
  forward_uses(duplicate, original);
  return true;
}

bool Editor::allow_dropping_constant() { return listener_.before_change(nullptr, {}, {}); }

void Editor::commit(Node& root, const Patch& patch) {
  for (Node* node : patch.nodes) {
    node->order = root.order;
    model_.link(*node);
    catalog_.note_emitted(node->op);
    worklist_.add(*node, true);
  }
  std::vector<Value*> results = patch.results;
  for (size_t i = 0; i < results.size(); ++i) {
    Value* output = root.output(i);
    Value* result = results[i];
    if (!output || !result || !output->is_read()) continue;
    Node* producer = result->producer;
    root.outputs[i] = nullptr;
    redirect(*output, *result, std::ranges::count(patch.nodes, producer) > 0 && result->generated);
    if (producer && output->producer == producer) std::ranges::replace(results, result, output);
  }
  remove(root);
  for (Node* node : patch.nodes) {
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
    copy->order = output.producer->order;
    copy->name = output.producer->name;
    copy->outputs = {&output};
    output.producer = copy;
    model_.link(*copy);
    worklist_.add(*copy, true);
  }
}

void Editor::take_producer(Value& output, Value& result) {
  output.producer = std::exchange(result.producer, nullptr);
  std::ranges::replace(output.producer->outputs, &result, &output);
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
