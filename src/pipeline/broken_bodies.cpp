#include "src/pipeline/broken_bodies.h"

#include "interpreter/graph/traversal.h"
#include "src/pipeline/check.h"
#include "src/runtime/runnable.h"

namespace rewrite {
namespace {

bool is_broken(const Node& node) { return node.invalid && node.scope->owner; }

bool loads(Model model, const Runtime& runtime) try {
  Runnable(model).open(runtime, {.threads = 1, .optimised = true});
  return true;
} catch (const RuntimeError&) {
  return false;
}

}  // namespace

const Node* find_broken_node(const Model& model) {
  const Node* broken = nullptr;
  for_each_node(*model.graph, [&](const Node& node) {
    if (!broken && is_broken(node)) broken = &node;
  });
  return broken;
}

std::set<const char*> owners_to_shelter(const Task& task, Rewriting& rewriting) {
  std::set<const char*> owners;
  for_each_node(*rewriting.model().graph, [&](const Node& node) {
    if (is_broken(node)) owners.insert(node.scope->owner->source.data());
  });
  if (owners.empty()) return owners;
  const Runtime& runtime = rewriting.runner().runtime();
  if (loads(rewriting.runnable(), runtime) || !loads(runnable_original(task), runtime))
    owners.clear();
  return owners;
}

void shelter(Model& model, const std::set<const char*>& owners) {
  if (owners.empty()) return;
  std::vector<Node*> open;
  for_each_node(*model.graph, [&](Node& node) {
    if (!node.bodies().empty() && owners.contains(node.source.data())) open.push_back(&node);
  });
  HashSet<const Node*> seen;
  while (!open.empty()) {
    Node* node = open.back();
    open.pop_back();
    if (!node || !seen.insert(node).second) continue;
    node->kept = true;
    open.push_back(node->scope->owner);
    for (const Value* input : node->inputs) open.push_back(input ? input->producer : nullptr);
    for (const Graph* body : node->bodies())
      for_each_node(*body, [&](Node& inner) { open.push_back(&inner); });
  }
}

}  // namespace rewrite
