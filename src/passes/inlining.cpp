#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/codec/decode.h"
#include "interpreter/graph/error.h"
#include "interpreter/graph/expansion.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

constexpr int max_call_depth = 64;
constexpr size_t max_added_nodes = 2'000'000;

/// Whether every operator in the body means under the model's opsets what it does under its own.
bool fits_model(const Function& function, const Model& model) {
  bool fits = true;
  for_each_node(*function.body, [&](const Node& node) {
    const auto own = function.opsets.find(node.op->domain);
    const int64_t imported = model.opset(node.op->domain);
    if (own == function.opsets.end() || imported == 0 || own->second == imported) return;
    const Schema* schema = onnx_schema(node.op, imported);
    fits &= schema && schema == onnx_schema(node.op, own->second);
  });
  return fits;
}

/// How many nodes a graph has once its calls are written out, counted before any is.
class Forecast {
 public:
  explicit Forecast(Catalog& catalog) : catalog_(catalog) {}

  size_t size_of(const Graph& graph, int depth = 0) {
    if (depth > max_call_depth)
      throw InputError("its functions call themselves, or nest deeper than the limit of 64");
    if (const auto found = sizes_.find(&graph); found != sizes_.end()) return found->second;
    size_t total = 0;
    for_each_node(graph, [&](const Node& node) {
      const Function* function = catalog_.function(node);
      total =
          std::min(total + 1 + (function ? size_of(*function->body, depth + 1) : 0), SIZE_MAX / 4);
    });
    return sizes_[&graph] = total;
  }

 private:
  Catalog& catalog_;
  std::map<const Graph*, size_t> sizes_;
};

void require_within(size_t nodes, size_t most) {
  if (nodes <= most) return;
  throw InputError(fmt::format("inlining its functions would add more nodes than the limit of {}",
                               max_added_nodes));
}

int nesting_of(const Node& node) {
  int deepest = 0;
  for (const Graph* body : node.bodies()) {
    deepest = std::max(deepest, 1);
    for (const Node* inner : body->nodes) deepest = std::max(deepest, 1 + nesting_of(*inner));
  }
  return deepest;
}

void require_shallow(const Node& call, const Patch& patch) {
  int depth = 0;
  for (const Node* node : patch.nodes) depth = std::max(depth, nesting_of(*node));
  for (const Graph* scope = call.scope; scope->owner; scope = scope->parent()) ++depth;
  if (depth <= max_graph_nesting) return;
  throw InputError(
      fmt::format("inlining its functions would nest subgraphs deeper than the limit of {}",
                  max_graph_nesting));
}

void collect_called(const Graph& graph, Catalog& catalog, std::set<const Graph*>& bodies) {
  for_each_node(graph, [&](const Node& node) {
    const Function* function = catalog.function(node);
    if (function && bodies.insert(function->body).second)
      collect_called(*function->body, catalog, bodies);
  });
}

}  // namespace

int64_t inline_functions(Model& model) {
  if (model.functions.empty()) return 0;
  Catalog catalog(model, {});
  const size_t most_nodes = model.node_id_bound() + max_added_nodes;
  require_within(Forecast(catalog).size_of(*model.graph), most_nodes);
  int64_t count = 0;
  for (std::vector<Node*> open = all_sorted_nodes(*model.graph); !open.empty();) {
    Node& call = *open.back();
    open.pop_back();
    const Function* function = call.linked && !call.kept ? catalog.function(call) : nullptr;
    if (!function || !fits_model(*function, model) ||
        call.outputs.size() > function->body->outputs.size())
      continue;
    // The forecast cannot see what the graphs that are passed as attributes bring in.
    require_within(model.node_id_bound(), most_nodes);
    const Patch patch = expand_call(model, call, *function);
    require_shallow(call, patch);
    if (std::ranges::count(patch.results, nullptr) > 0) continue;
    model.opsets.insert(function->opsets.begin(), function->opsets.end());
    splice(model, call, patch);
    ++count;
    for (Node* node : patch.nodes) {
      open.push_back(node);
      for (const Graph* body : node->bodies())
        for_each_node(*body, [&](Node& inner) { open.push_back(&inner); });
    }
  }
  std::set<const Graph*> called;
  collect_called(*model.graph, catalog, called);
  std::erase_if(model.functions,
                [&](const Function& function) { return !called.contains(function.body); });
  number_nodes(*model.graph);
  return count;
}

}  // namespace rewrite
