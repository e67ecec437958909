#include "src/passes/function_bodies.h"

#include <algorithm>

#include "interpreter/codec/fields.h"
#include "interpreter/codec/wire.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

/// Before it, a Constant node holds too few types.
constexpr int64_t oldest_opset = 13;

class Bodies {
 public:
  Bodies(Catalog& catalog, bool only_looks)
      : catalog_(catalog),
        model_(catalog.model()),
        only_looks_(only_looks),
        callees_(model_.functions.size()) {
    for (size_t i = 0; i < callees_.size(); ++i)
      positions_[{model_.functions[i].op, model_.functions[i].overload}] = i;
    for (size_t i = 0; i < callees_.size(); ++i)
      for_each_call(*model_.functions[i].body,
                    [&](const Node& /*call*/, size_t callee) { ++callees_[callee].waiting; });
  }

  void rewrite_all(absl::FunctionRef<bool()> rewrite) {
    for_each_call(*model_.graph, [&](const Node& call, size_t callee) { note(call, callee); });
    std::vector<size_t> ready;
    for (size_t i = 0; i < callees_.size(); ++i) {
      if (callees_[i].waiting == 0) ready.push_back(i);
    }
    // Callers come first, as their facts are those of the calls.
    for (size_t next = 0; next < ready.size(); ++next) {
      const Function original = model_.functions[ready[next]];
      const Graph* seen = is_open(original, callees_[ready[next]])
                              ? rewrite_one(ready[next], rewrite)
                              : original.body;
      for_each_call(*seen, [&](const Node& call, size_t callee) { note(call, callee); });
      for_each_call(*original.body, [&](const Node& /*call*/, size_t callee) {
        if (--callees_[callee].waiting == 0) ready.push_back(callee);
      });
    }
  }

 private:
  struct Callee {
    /// The calls in functions whose turn is still to come.
    size_t waiting = 0;
    /// Empty until a call has been seen.
    std::optional<std::vector<Facts>> inputs;
    bool lacks_input = false;
  };

  void for_each_call(const Graph& graph, absl::FunctionRef<void(const Node&, size_t)> visit) const {
    for_each_node(graph, [&](const Node& node) {
      const auto found =
          positions_.find({node.op, wire::find_bytes(node.source, fields::node::overload)});
      if (found != positions_.end()) visit(node, found->second);
    });
  }

  void note(const Node& call, size_t position) {
    Callee& callee = callees_[position];
    std::vector<Facts> inputs(model_.functions[position].body->inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      callee.lacks_input |= !call.input(i);
      const Facts given = call.input(i) ? call.inputs[i]->facts : Facts{};
      const Facts& earlier = callee.inputs ? (*callee.inputs)[i] : given;
      if (earlier.type == given.type && !earlier.container && !given.container)
        inputs[i] = common(earlier, given);
      // A caller's symbols mean nothing inside.
      if (inputs[i].shape)
        std::ranges::replace_if(
            *inputs[i].shape, [](const Dim& size) { return !size.is_constant(); }, Dim::unknown());
    }
    callee.inputs = std::move(inputs);
  }

  bool is_open(const Function& function, const Callee& callee) const {
    const auto is_the_models = [&](const auto& entry) {
      return newest_opset(entry.first) == 0 || model_.opset(entry.first) == entry.second;
    };
    // A definition from a pack must stay as the pack has it.
    const Schema* declared = catalog_.schema(function.op);
    if (!callee.inputs || declared || !schema_history(function.op).empty()) return false;
    return only_looks_ || (!callee.lacks_input && model_.opset() >= oldest_opset &&
                           std::ranges::all_of(function.opsets, is_the_models));
  }

  /// With its constants as such, which the engine needs.
  Graph* copy_of(const Function& function) {
    Graph* graph = model_.new_graph();
    graph->is_function = true;
    Node call{.scope = graph};
    for (const Port& port : function.body->inputs) {
      call.inputs.push_back(
          graph->inputs.emplace_back(model_.new_value(port.value->name, graph)).value);
      call.inputs.back()->origin = Value::Origin::input;
    }
    for_each_node(*function.body, [&](const Node& node) {
      for (const Attribute& attribute : node.attributes) {
        if (const auto* reference = attribute.get<Attribute::Reference>())
          call.attributes.push_back({std::string(reference->name), attribute.kind, *reference});
      }
    });
    const Patch patch = expand_call(model_, call, function);
    for (Node* node : patch.nodes) model_.link(*node);
    for (Value* result : patch.results) {
      if (!result->producer || result->constant || result->output_count > 0) {
        Node& copy = *model_.new_node(Operator::get("Identity"), {result}, graph);
        result = model_.add_output(copy, "result");
        model_.link(copy);
      }
      ++result->output_count;
      graph->outputs.push_back({result});
    }
    number_nodes(*graph);
    return graph;
  }

  const Graph* rewrite_one(size_t position, absl::FunctionRef<bool()> rewrite) {
    Graph* copy = copy_of(model_.functions[position]);
    infer_graph(*copy, callees_[position].inputs.value_or(std::vector<Facts>()), catalog_);
    Graph* main = std::exchange(model_.graph, copy);
    const bool changed = rewrite();
    if (changed) catalog_.store_definitions();
    model_.graph = main;
    if (!changed) return copy;
    Function& function = model_.functions[position];
    function.body = copy;
    for_each_node(*copy, [&](const Node& node) {
      function.opsets.try_emplace(node.op->domain, model_.opset(node.op->domain));
    });
    function.opsets.try_emplace("", model_.opset());
    wire::Writer source;
    source.copy(function.source, {fields::function::value_info});
    function.source = model_.retain(source.flatten());
    return copy;
  }

  Catalog& catalog_;
  Model& model_;
  bool only_looks_;
  std::vector<Callee> callees_;
  std::map<std::pair<const Operator*, std::string_view>, size_t> positions_;
};

}  // namespace

void rewrite_function_bodies(Catalog& catalog, absl::FunctionRef<bool()> rewrite) {
  if (!catalog.model().functions.empty()) Bodies(catalog, false).rewrite_all(rewrite);
}

void visit_function_bodies(Catalog& catalog, absl::FunctionRef<void()> visit) {
  if (!catalog.model().functions.empty())
    Bodies(catalog, true).rewrite_all([&] { return visit(), false; });
}

}  // namespace rewrite
