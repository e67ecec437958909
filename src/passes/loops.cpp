#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/folder.h"
#include "interpreter/engine/objections.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr int64_t most_free_trips = 64;
constexpr int64_t most_new_nodes = 1'000'000;

std::optional<int64_t> number_in(const Value* value) {
  const TensorPtr tensor = value ? known_tensor(value->facts) : nullptr;
  return tensor && tensor->size() == 1 ? std::optional(tensor->integer_at(0)) : std::nullopt;
}

/// How often the body runs, if no condition can end it early.
std::optional<int64_t> trip_count(const Node& loop, const Graph& body) {
  const Value* next = body.outputs[0].value;
  while (next->producer && next->producer->op->is("Identity")) next = next->producer->inputs[0];
  const bool goes_on = next == body.inputs[1].value || number_in(next) == 1;
  const bool starts = !loop.input(1) || number_in(loop.inputs[1]) == 1;
  return starts && goes_on ? number_in(loop.input(0)) : std::nullopt;
}

class Unrolling {
 public:
  Unrolling(const Node& loop, Catalog& catalog)
      : loop_(loop), catalog_(catalog), model_(catalog.model()) {}

  /// Empty if some trip cannot run.
  std::optional<Patch> build(Graph& body, int64_t trips) {
    std::vector<Value*> carried(
        loop_.inputs.begin() + std::min<ptrdiff_t>(2, std::ssize(loop_.inputs)),
        loop_.inputs.end());
    std::vector<std::vector<Value*>> scanned(loop_.outputs.size() - carried.size());
    for (int64_t trip = 0; trip < trips; ++trip) {
      std::vector<Value*> inputs{constant(body.inputs[0], trip), constant(body.inputs[1], 1)};
      std::ranges::copy(carried, std::back_inserter(inputs));
      const Patch copy = expand_body(model_, loop_, body, std::move(inputs));
      for (Node* node : copy.nodes) add(*node);
      std::copy_n(copy.results.begin() + 1, carried.size(), carried.begin());
      for (size_t i = 0; i < scanned.size(); ++i)
        scanned[i].push_back(with_leading_axis(copy.results[1 + carried.size() + i]));
    }
    patch_.results = carried;
    for (std::vector<Value*>& parts : scanned)
      patch_.results.push_back(
          add("Concat", std::move(parts), {Attribute::of("axis", int64_t{0})}));
    return is_sound_ ? std::optional(patch_) : std::nullopt;
  }

 private:
  Value* constant(const Port& port, int64_t number) {
    const Value& input = *port.value;
    const auto shape = input.facts.shape ? input.facts.shape : declared_facts(port.source).shape;
    const std::vector<int64_t> dims(shape ? shape->size() : 0, 1);
    return model_.new_constant(input.name, tensor_of(input.facts.type, dims, std::vector{number}));
  }

  Value* with_leading_axis(Value* value) {
    const std::vector<int64_t> axes{0};
    return model_.opset() < 13
               ? add("Unsqueeze", {value}, {Attribute::of("axes", axes)})
               : add("Unsqueeze",
                     {value, model_.new_constant("axes", tensor_of(ElementType::int64, {1}, axes))},
                     {});
  }

  Value* add(std::string_view op, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
    Node& node = *model_.new_node(Operator::get(op), std::move(inputs), loop_.scope);
    node.attributes = std::move(attributes);
    Value* output = model_.add_output(node, "stacked");
    add(node);
    return output;
  }

  void add(Node& node) {
    const Inferred inferred = infer_node(node, catalog_);
    is_sound_ &= inferred.fault.empty();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i]) assign_facts(*node.outputs[i], inferred.outputs[i]);
    }
    patch_.nodes.push_back(&node);
  }

  const Node& loop_;
  Catalog& catalog_;
  Model& model_;
  Patch patch_;
  bool is_sound_ = true;
};

class Loops final : public DescribedPass {
 public:
  explicit Loops(int64_t most_trips)
      : DescribedPass("unroll-loops", "compute",
                      "Writes out a Loop with a constant trip count, if that leaves no more nodes "
                      "or --unroll or the target asks for it.",
                      std::numeric_limits<int32_t>::min(), "separate"),
        most_trips_(most_trips) {}

  std::vector<Signature> requirements(const Operator* op) const override {
    return std::vector<Signature>(op->is("Loop") ? 1 : 0);
  }

  bool run(Node& node, Editor& editor) override {
    Catalog& catalog = editor.catalog();
    if (node.invalid || !catalog.schema(node.op)) return false;
    Graph& body = *node.bodies().front();
    const std::vector<Node*> nodes = sorted_nodes(body);
    const int64_t trips = trip_count(node, body).value_or(-1);
    const auto scanned = std::ssize(node.outputs) + 2 - std::ssize(body.inputs);
    // Copies of a random node would each start its seed anew.
    const auto can_be_copied = [&](const Node* each) {
      return catalog.schema(each->op) && each->bodies().empty() && !each->kept &&
             !each->has_reference() && !is_random(*each, catalog.opset());
    };
    const bool is_refused = find_refusal(node, catalog).has_value();
    const int64_t most_trips = is_refused ? most_new_nodes : most_trips_;
    if (trips < (scanned > 0 ? 1 : 0) || trips > std::max(most_trips, most_free_trips) ||
        !body.sparse_initializers.empty() || !std::ranges::all_of(nodes, can_be_copied))
      return false;
    const auto each_trip =
        std::ranges::count_if(nodes, [](const Node* each) { return !each->op->is("Identity"); }) +
        scanned;
    const bool is_free = trips * each_trip + scanned <= std::ssize(nodes) + 1;
    if (!is_free &&
        (trips > most_trips || trips > most_new_nodes / std::max<int64_t>(each_trip, 1)))
      return false;
    const std::optional<Patch> patch = Unrolling(node, catalog).build(body, trips);
    if (!patch) return false;
    Replacement replacement = Replacement::of(node, *patch);
    replacement.lowers = is_refused;
    return editor.replace(replacement);
  }

 private:
  int64_t most_trips_;
};

}  // namespace

std::unique_ptr<Pass> make_loop_pass(int64_t most_trips) {
  return std::make_unique<Loops>(most_trips);
}

}  // namespace rewrite
