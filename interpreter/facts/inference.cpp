#include "interpreter/facts/inference.h"

#include <algorithm>

#include "interpreter/codec/tensor_codec.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/contents.h"
#include "interpreter/facts/foreign.h"
#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/facts/shapes.h"
#include "interpreter/facts/validity.h"
#include "interpreter/graph/expansion.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr int max_call_depth = 8;
constexpr size_t max_expanded_nodes = 20000;
/// Each level of nested loops multiplies the work of proving their shapes.
constexpr int max_inductive_depth = 3;
constexpr int max_induction_rounds = 3;

bool is_typed(const Facts& facts) { return facts.type != ElementType::unknown || facts.container; }

Facts type_only(const Facts& facts) { return {.type = facts.type, .container = facts.container}; }

/// Whether `actual` has all that `assumed` claims.
bool upholds(const Facts& actual, const Facts& assumed) {
  return !assumed.shape ||
         (actual.shape &&
          std::ranges::equal(*assumed.shape, *actual.shape, [](const Dim& claim, const Dim& dim) {
            return claim.is_unknown() || claim == dim;
          }));
}

/// The element type that the schema fixes for an output.
ElementType output_type(const Node& node, const Schema& schema, size_t index) {
  if (node.op->is("Cast")) return static_cast<ElementType>(node.integer("to", 0));
  if (node.op->is("ConstantOfShape")) {
    const Attribute* value = node.attribute("value");
    return value && value->tensor() ? value->tensor()->type : ElementType::float32;
  }
  const Formal& formal = *schema.output(index);
  for (size_t i = 0; i < node.inputs.size() && !formal.type_variable.empty(); ++i) {
    const Value* input = node.inputs[i];
    if (input && input->facts.type != ElementType::unknown &&
        schema.input(i)->type_variable == formal.type_variable)
      return input->facts.type;
  }
  return formal.types.sole();
}

/// Forgets what libonnx infers but runtimes do not always produce.
void distrust(const Node& node, const Schema& schema, Facts& facts) {
  if (!facts.shape) return;
  const std::string& op = node.op->name;
  // Older pools count a last window that starts in the padding, and runtimes do not.
  const bool old_ceil = schema.since < 22 && node.integer("ceil_mode", 0) != 0;
  // Automatic padding is worked out in several ways beside dilations and in a transposed window.
  const Attribute* padding = node.attribute("auto_pad");
  const Attribute* dilations = node.attribute("dilations");
  const bool odd_padding =
      padding && padding->get<std::string>() && padding->get<std::string>()->starts_with("SAME") &&
      (op == "ConvTranspose" || (dilations && !is_implied_default(node, *dilations)));
  // Sizes that come from scales hang on the precision of a product, unless the scales are whole.
  bool scaled = (op == "Resize" || op == "Upsample") && !node.input(3);
  if (const Value* scales = node.inputs.empty() ? nullptr : node.inputs.back();
      scaled && scales && scales->constant && scales->constant->is_readable()) {
    scaled = node.attribute("coordinate_transformation_mode") && node.input(1) &&
             !node.input(1)->constant;
    for (int64_t i = 0; i < scales->constant->size(); ++i)
      scaled |= !holds(ElementType::int32, scales->constant->real_at(i) * 64);
  }
  const Shape* input = shape_of_input(node, 0);
  // Where `output_shape` crops, libonnx leaves axes out. Checkers and runtimes believe it, so a
  // rewrite that leaned on the true shape would clash with them.
  if (op == "ConvTranspose" && node.attribute("output_shape") &&
      (!input || facts.shape->size() != input->size()))
    return facts.shape.reset();
  for (size_t i = 0; i < facts.shape->size(); ++i) {
    Dim& dim = (*facts.shape)[i];
    const bool unchanged = input && i < input->size() && dim == (*input)[i];

    if (((old_ceil || odd_padding) && i >= 2) || (scaled && !unchanged) || op == "STFT")
      dim = Dim::unknown();
  }
}

class Inferencer {
 public:
  explicit Inferencer(Catalog& catalog) : catalog_(catalog) {}

  void nodes(std::span<Node* const> sorted) {
    for (Node* each : sorted) {
      if (each->op->is("If") || !catalog_.schema(each->op)) {
        for (const Graph* body : each->bodies()) graph(*body, {});
      }
      if (call_depth_ == 0) expanded_ = 0;
      Inferred inferred = node(*each);
      each->invalid = !inferred.fault.empty();
      for (size_t i = 0; i < each->outputs.size(); ++i) {
        if (each->outputs[i]) assign_facts(*each->outputs[i], std::move(inferred.outputs[i]));
      }
    }
  }

  /// Inputs past the end of `given` get only their declared element type.
  void graph(const Graph& graph, const std::vector<Facts>& given) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      Facts facts = i < given.size() ? given[i] : Facts{};
      if (!is_typed(facts)) {
        const Facts declared = declared_facts(graph.inputs[i].source);
        facts.type = declared.type;
        facts.container = declared.container;
      }
      assign_facts(*graph.inputs[i].value, std::move(facts));
    }
    nodes(sorted_nodes(graph));
  }

  Inferred node(Node& node) {
    Inferred inferred{std::vector<Facts>(node.outputs.size())};
    const Schema* schema = catalog_.schema(node.op);
    if (schema) inferred.fault = find_misfit(node, *schema);
    if (node.has_reference()) inferred.fault = "its attributes are those of a call";
    try {
      if (!inferred.fault.empty()) return inferred;
      if (const Function* function = catalog_.function(node)) {
        call(node, *function, inferred);
      } else if (schema && schema->native) {
        standard(node, *schema, inferred);
      } else if (schema_history(node.op).empty()) {
        infer_foreign(node, inferred.outputs);
      }
    } catch (CannotRun& error) {
      inferred.fault = std::move(error.reason);
      for (Facts& facts : inferred.outputs) facts = type_only(facts);
    }
    return inferred;
  }

 private:
  void standard(Node& node, const Schema& schema, Inferred& inferred) {
    std::vector<Facts>& outputs = inferred.outputs;
    if (const std::vector<Graph*> bodies = node.bodies(); !bodies.empty()) {
      control_flow(node, schema, bodies, outputs);
      return;
    }
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].type = output_type(node, schema, i);
    if (outputs.empty()) return;
    if (node.op->is("Identity")) outputs[0].container = node.inputs[0]->facts.container;
    if (infer_symbolic_shapes(node, schema, outputs)) {
      if (outputs[0].type != ElementType::unknown &&
          !schema.output(0)->types.contains(outputs[0].type)) {
        throw CannotRun{"its output cannot be " + name_of(outputs[0].type)};
      }
      outputs[0].contents = infer_contents(node, outputs[0]);
      return;
    }
    if (!std::ranges::all_of(node.inputs,
                             [](const Value* input) { return !input || is_typed(input->facts); }))
      return;
    std::vector<Facts> found(outputs.size());
    if (std::string fault = run_onnx_inference(node, schema, found); !fault.empty())
      throw CannotRun{std::move(fault)};
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_typed(found[i])) outputs[i] = std::move(found[i]);
      distrust(node, schema, outputs[i]);
    }
    if (node.op->is("Resize") && schema.since >= 11) shapes::complete_resize(node, outputs[0]);
    if (node.op->is("TopK")) shapes::complete_top_k(node, outputs);
  }

  void call(const Node& node, const Function& function, Inferred& inferred) {
    expanded_ += function.body->nodes.size();
    Model& model = catalog_.model();
    Catalog& inside = catalog_.inside(function);
    const bool same_opset =
        !function.opsets.contains("") || function.opsets.at("") == inside.opset();
    if (call_depth_ >= max_call_depth || expanded_ > max_expanded_nodes || !same_opset) return;
    const uint32_t first_inner_id = model.value_id_bound();
    const Patch patch = catalog_.expand(node, function);
    Inferencer body(inside);
    body.call_depth_ = call_depth_ + 1;
    body.loop_depth_ = loop_depth_;
    body.expanded_ = expanded_;
    body.nodes(patch.nodes);
    expanded_ = body.expanded_;
    for (size_t i = 0; i < inferred.outputs.size() && i < patch.results.size(); ++i) {
      if (!patch.results[i]) continue;
      Facts& facts = inferred.outputs[i] = patch.results[i]->facts;
      facts.contents = nullptr;
      if (!facts.shape) continue;
      std::ranges::replace_if(
          *facts.shape, [&](const Dim& dim) { return dim.newest_value() >= first_inner_id; },
          Dim::unknown());
    }
    for (const Node* inner : patch.nodes) {
      if (inner->invalid)
        inferred.fault = "the " + inner->op->name + " in its definition cannot run";
      for (const Graph* graph : inner->bodies()) {
        for (Node* linked : graph->nodes) model.unlink(*linked);
      }
    }
  }

  void control_flow(const Node& node, const Schema& schema, const std::vector<Graph*>& bodies,
                    std::vector<Facts>& outputs) {
    if (node.op->is("If")) {
      for (const Graph* body : bodies) {
        if (bodies.size() != 2 || body->outputs.size() != outputs.size() || !body->inputs.empty())
          throw CannotRun{"a branch does not fit its outputs"};
      }
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i] = common(bodies[0]->outputs[i].value->facts, bodies[1]->outputs[i].value->facts);
    } else if (node.op->is("Loop")) {
      loop(node, *bodies[0], outputs);
    } else if (node.op->is("Scan") && schema.since >= 9) {
      scan(node, *bodies[0], outputs);
    } else {
      for (const Graph* body : bodies) graph(*body, {});
    }
  }

  void loop(const Node& node, const Graph& body, std::vector<Facts>& outputs) {
    const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
    if (body.inputs.size() != carried + 2 || body.outputs.size() != outputs.size() + 1 ||
        outputs.size() < carried) {
      throw CannotRun{"its body does not fit its inputs and outputs"};
    }
    // The counter is a scalar or has one element, as the body declares.
    const Facts counter = declared_facts(body.inputs[0].source);
    std::vector<Facts> given{{.type = ElementType::int64, .shape = counter.shape},
                             {.type = ElementType::boolean}};
    for (size_t i = 0; i < carried; ++i)
      given.push_back(common(node.inputs[i + 2]->facts, node.inputs[i + 2]->facts));
    induct(body, given, 2, 1, outputs, carried);
  }

  void scan(const Node& node, const Graph& body, std::vector<Facts>& outputs) {
    const int64_t scanned = node.integer("num_scan_inputs", 0);
    const int64_t carried = std::ssize(node.inputs) - scanned;
    if (scanned < 0 || carried < 0 || body.inputs.size() != node.inputs.size() ||
        body.outputs.size() != outputs.size() || std::ssize(outputs) < carried) {
      throw CannotRun{"its body does not fit its inputs and outputs"};
    }
    const Attribute* attribute = node.attribute("scan_input_axes");
    const auto* axes = attribute ? attribute->get<std::vector<int64_t>>() : nullptr;
    std::vector<Facts> given;
    for (const Value* input : node.inputs) {
      const int64_t position = std::ssize(given) - carried;
      Facts& facts = given.emplace_back(common(input->facts, input->facts));
      if (position < 0 || !facts.shape) continue;
      const int64_t axis = axes && position < std::ssize(*axes) ? (*axes)[position] : 0;
      facts.shape->erase(facts.shape->begin() +
                         static_cast<ptrdiff_t>(normal_axis(axis, facts.shape->size())));
    }
    induct(body, given, 0, 0, outputs, carried);
  }

  /// Proves the shapes of carried values by induction, as declared ones are often those of the
  /// first iteration only: assume the initial shapes, and weaken them until the body keeps them.
  void induct(const Graph& body, std::vector<Facts>& given, size_t first_input, size_t first_output,
              std::vector<Facts>& outputs, size_t carried) {
    const std::span<Facts> assumed = std::span(given).subspan(first_input, carried);
    ++loop_depth_;
    for (int round = 0, weakened = 1; weakened > 0; ++round) {
      if (round == max_induction_rounds || loop_depth_ > max_inductive_depth)
        std::ranges::transform(assumed, assumed.begin(), type_only);
      graph(body, given);
      weakened = 0;
      for (size_t i = 0; i < carried; ++i) {
        const Facts& next = body.outputs[first_output + i].value->facts;
        if (upholds(next, assumed[i])) continue;
        assumed[i] = common(assumed[i], next);
        ++weakened;
      }
    }
    --loop_depth_;
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] =
          i < carried ? assumed[i] : type_only(body.outputs[first_output + i].value->facts);
  }

  Catalog& catalog_;
  int call_depth_ = 0;
  int loop_depth_ = 0;
  size_t expanded_ = 0;
};

}  // namespace

Inferred infer_node(Node& node, Catalog& catalog) { return Inferencer(catalog).node(node); }

void infer_model(Catalog& catalog) {
  const Model& model = catalog.model();
  std::vector<Facts> declared;
  declared.reserve(model.graph->inputs.size());
  for (const Port& port : model.graph->inputs) {
    std::optional<Shape>& shape = declared.emplace_back(declared_facts(port.source)).shape;
    for (size_t axis = 0; shape && axis < shape->size() && !model.trusts_dim_names; ++axis) {
      Dim& size = (*shape)[axis];
      if (size.is_symbol()) size = Dim::input_axis(size.text(), port.value->id, axis);
    }
  }
  Inferencer(catalog).graph(*model.graph, declared);
}

void assign_facts(Value& value, Facts facts) {
  if (!is_typed(facts) && !value.recorded.empty()) {
    const Facts recorded = declared_facts(value.recorded);
    facts.type = recorded.type;
    facts.container = recorded.container;
  }
  if (facts.shape && facts.shape->size() > max_rank) facts.shape.reset();
  for (size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis) {
    if ((*facts.shape)[axis].is_unknown()) (*facts.shape)[axis] = Dim::size_of(value.id, axis);
  }
  if (facts.contents && std::ranges::any_of(*facts.contents, &Dim::is_unknown)) {
    std::vector<Dim> contents = *facts.contents;
    for (size_t i = 0; i < contents.size(); ++i) {
      if (contents[i].is_unknown()) contents[i] = Dim::element_of(value.id, i);
    }
    facts.contents = std::make_shared<const std::vector<Dim>>(std::move(contents));
  }
  value.facts = std::move(facts);
}

bool refine_facts(Value& value, Facts facts) {
  const Facts old = value.facts;
  const auto keep_better = [](const std::vector<Dim>& before, std::vector<Dim>& now) {
    for (size_t i = 0; i < now.size() && before.size() == now.size(); ++i) {
      if (now[i].is_unknown() || (before[i].is_constant() && !now[i].is_constant()))
        now[i] = before[i];
    }
  };
  if (!is_typed(facts)) {
    facts.type = old.type;
    facts.container = old.container;
  }
  if (!facts.shape) facts.shape = old.shape;
  if (old.shape && facts.shape) keep_better(*old.shape, *facts.shape);
  if (!facts.contents) facts.contents = old.contents;
  if (old.contents && old.contents != facts.contents) {
    std::vector<Dim> contents = *facts.contents;
    keep_better(*old.contents, contents);
    facts.contents = std::make_shared<const std::vector<Dim>>(std::move(contents));
  }
  assign_facts(value, std::move(facts));
  return value.facts != old;
}

Facts common(const Facts& a, const Facts& b) {
  Facts facts = type_only(is_typed(a) ? a : b);
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return facts;
  Shape& shape = facts.shape.emplace(*a.shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != (*b.shape)[i]) shape[i] = Dim::unknown();
  }
  return facts;
}

void infer_graph(const Graph& graph, const std::vector<Facts>& inputs, Catalog& catalog) {
  Inferencer(catalog).graph(graph, inputs);
}

bool contradicts(const Facts& a, const Facts& b) {
  if (is_typed(a) && is_typed(b) && (a.type != b.type || !a.container != !b.container)) return true;
  return a.shape && b.shape && !std::ranges::equal(*a.shape, *b.shape, may_be_equal);
}

}  // namespace rewrite
