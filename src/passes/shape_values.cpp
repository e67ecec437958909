#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "interpreter/facts/inference.h"
#include "interpreter/graph/hash_map.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr size_t max_cone = 32;
constexpr int64_t first_opset_with_shape_window = 15;

size_t hash_of(const Facts& facts) {
  size_t hash = static_cast<size_t>(facts.type) + 31 * (facts.shape ? facts.shape->size() : 0);
  for (const Dim& element : *facts.contents) hash = hash * 1000003 + element.hash();
  return hash;
}

Facts vector_of(std::span<const Dim> elements) {
  return {ElementType::int64, Shape{std::ssize(elements)},
          std::make_shared<const std::vector<Dim>>(elements.begin(), elements.end())};
}

/// Whether reading `value` in place of an output of `node` keeps the graph free of cycles.
bool comes_before(const Value& value, const Node& node) {
  if (!value.producer || !value.producer->linked || !value.scope->encloses(node.scope))
    return false;
  std::vector<const Node*> open{value.producer};
  std::unordered_set<const Node*> seen;
  while (!open.empty()) {
    const Node* next = open.back();
    open.pop_back();
    if (next == &node || next->order > node.order) return false;
    if (next->order < node.order || !seen.insert(next).second) continue;
    for (const Value* input : next->inputs) {
      if (input && input->producer) open.push_back(input->producer);
    }
  }
  return true;
}

bool measures_activation(const Node* node) {
  return node && node->op->is("Shape") && node->inputs[0]->producer;
}

/// Works on small integer tensors whose elements are known as expressions of the input sizes.
class ShapeValues final : public DescribedPass {
 public:
  ShapeValues()
      : DescribedPass("fold-shapes", "compute",
                      "Folds shape arithmetic whose result is static, computes equal results once, "
                      "and reads sizes from the graph's inputs.") {}

  void start(Editor& editor) override {
    for (const Port& port : editor.model().graph->inputs) {
      const std::optional<Shape>& shape = port.value->facts.shape;
      for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
        if (!(*shape)[axis].is_constant()) sources_.try_emplace((*shape)[axis], port.value, axis);
      }
    }
  }

  bool run(Node& node, Editor& editor) override {
    Value* output = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
    if (!output || !output->facts.contents || !editor.catalog().is_pure(node) ||
        node.op->is("Identity"))
      return false;
    if (std::ranges::all_of(node.inputs,
                            [](const Value* input) { return !input || input->constant; }))
      return false;
    if (TensorPtr tensor = known_tensor(output->facts))
      return editor.replace(node, {.results = {editor.model().new_constant("shape", tensor)}});
    if (Value* earlier = find(output->facts, node))
      return editor.replace(node, {.results = {earlier}});
    std::vector<Value*>& equals = values_[{node.scope, hash_of(output->facts)}];
    if (std::ranges::count(equals, output) == 0) equals.push_back(output);
    return rebuild(node, editor);
  }

 private:
  struct Source {
    Value* input;
    size_t axis;
  };

  Value* find(const Facts& facts, const Node& reader) {
    const size_t hash = hash_of(facts);
    for (const Graph* scope = reader.scope; scope; scope = scope->parent()) {
      const auto found = values_.find({scope, hash});
      if (found == values_.end()) continue;
      std::erase_if(found->second, [](const Value* value) {
        return !value->producer || !value->producer->linked;
      });
      const auto equal = std::ranges::find_if(found->second, [&](const Value* value) {
        return value->facts == facts && comes_before(*value, reader);
      });
      if (equal != found->second.end()) return *equal;
    }
    return nullptr;
  }

  /// The shortest way to compute some sizes from the graph's inputs.
  class Plan {
   public:
    Plan(ShapeValues& pass, Node& root, Catalog& catalog)
        : pass_(pass), root_(root), catalog_(catalog), model_(catalog.model()) {}

    Patch patch;
    std::vector<const Value*> reused;

    Value* scalar(const Dim& size) {
      const auto source = pass_.sources_.find(size);
      return source == pass_.sources_.end() ? nullptr : gather(source->second, {}, 1);
    }

    Value* vector(std::span<const Dim> sizes) {
      std::vector<Value*> pieces;
      for (std::span<const Dim> rest = sizes; !rest.empty();) {
        size_t length = 0;
        Value* next = piece(rest, length);
        if (!next) return nullptr;
        pieces.push_back(next);
        rest = rest.subspan(length);
      }
      return pieces.size() == 1 ? pieces[0]
                                : add("Concat", pieces, {Attribute::of("axis", int64_t{0})});
    }

   private:
    Value* existing(std::span<const Dim> sizes) {
      const Facts facts = vector_of(sizes);
      for (const Node* added : patch.nodes) {
        if (added->outputs[0]->facts == facts) return added->outputs[0];
      }
      Value* value = pass_.find(facts, root_);
      if (value) reused.push_back(value);
      return value;
    }

    /// A value that holds the first `length` of the sizes.
    Value* piece(std::span<const Dim> sizes, size_t& length) {
      if (sizes[0].is_constant()) {
        length = std::ranges::find_if_not(sizes, &Dim::is_constant) - sizes.begin();
        return model_.new_constant(root_.outputs[0]->name,
                                   known_tensor(vector_of(sizes.first(length))));
      }
      for (length = sizes.size(); length > 0; --length) {
        if (Value* value = existing(sizes.first(length))) return value;
      }
      const auto source = pass_.sources_.find(sizes[0]);
      if (source == pass_.sources_.end()) return nullptr;
      const auto [input, axis] = source->second;
      const std::span<const Dim> window = shape_of(*input).subspan(axis);
      length = std::ranges::mismatch(sizes, window).in1 - sizes.begin();
      if (axis == 0 && length == window.size()) return add("Shape", {input}, {});
      if (model_.opset() < first_opset_with_shape_window)
        return gather(source->second, {static_cast<int64_t>(length)}, length);
      return add("Shape", {input},
                 {Attribute::of("start", static_cast<int64_t>(axis)),
                  Attribute::of("end", static_cast<int64_t>(axis + length))});
    }

    static std::span<const Dim> shape_of(const Value& input) {
      return input.facts.shape ? std::span(*input.facts.shape) : std::span<const Dim>();
    }

    Value* gather(const Source& source, std::vector<int64_t> dims, size_t count) {
      Value* whole = existing(shape_of(*source.input));
      if (!whole) whole = add("Shape", {source.input}, {});
      std::vector<int64_t> indices(count);
      std::iota(indices.begin(), indices.end(), source.axis);
      return add(
          "Gather",
          {whole, model_.new_constant(root_.outputs[0]->name,
                                      tensor_of(ElementType::int64, std::move(dims), indices))},
          {});
    }

    Value* add(std::string_view op, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
      Node& node = *model_.new_node(Operator::get(op), std::move(inputs), root_.scope);
      node.attributes = std::move(attributes);
      node.name = root_.name;
      Value* output = model_.add_output(node, root_.outputs[0]->name);
      assign_facts(*output, infer_node(node, catalog_).outputs[0]);
      patch.nodes.push_back(&node);
      return output;
    }

    ShapeValues& pass_;
    Node& root_;
    Catalog& catalog_;
    Model& model_;
  };

  /// How many nodes go if `root` does, and the plan goes on reading `reused`.
  static size_t doomed_count(const Node& root, const std::vector<const Value*>& reused) {
    std::vector<const Node*> cone{&root};
    for (size_t i = 0; i < cone.size() && cone.size() < max_cone; ++i) {
      for (const Value* input : cone[i]->inputs) {
        if (!input || !input->producer || !input->facts.contents || input->output_count > 0 ||
            input->kept || input->uses.size() > max_cone)
          continue;
        const auto in_cone = [&](const Node* node) { return std::ranges::count(cone, node) > 0; };
        const bool only_here = std::ranges::all_of(input->uses, in_cone, &Use::node);
        if (only_here && !in_cone(input->producer) && std::ranges::count(reused, input) == 0)
          cone.push_back(input->producer);
      }
    }
    return cone.size();
  }

  bool rebuild(Node& node, Editor& editor) {
    const Facts& facts = node.outputs[0]->facts;
    const bool is_direct = node.op->is("Shape") && !node.inputs[0]->producer;
    if (facts.type != ElementType::int64 || !facts.shape || facts.shape->size() > 1 || is_direct)
      return false;
    Plan plan(*this, node, editor.catalog());
    Value* result =
        facts.shape->empty() ? plan.scalar(facts.contents->front()) : plan.vector(*facts.contents);
    if (!result || plan.patch.nodes.empty() || result->facts != facts) return false;
    // At equal cost it pays to stop reading an activation, since each reader can block a fusion.
    const auto stays_on_activation = [](const Value* value) {
      return measures_activation(value->producer);
    };
    const bool frees = (measures_activation(&node) ||
                        std::ranges::any_of(node.inputs,
                                            [&](const Value* input) {
                                              return input && stays_on_activation(input);
                                            })) &&
                       std::ranges::none_of(plan.reused, stays_on_activation);
    const bool becomes_direct = plan.patch.nodes.back()->op->is("Shape");
    if (plan.patch.nodes.size() >= doomed_count(node, plan.reused) + (frees || becomes_direct))
      return false;
    if (std::ranges::any_of(plan.patch.nodes, [&](const Node* added) {
          return editor.catalog().target_lacking(added->op);
        }))
      return false;
    plan.patch.results = {result};
    return editor.replace(node, plan.patch);
  }

  HashMap<std::pair<const Graph*, size_t>, std::vector<Value*>> values_;
  std::unordered_map<Dim, Source, DimHash> sources_;
};

}  // namespace

std::unique_ptr<Pass> make_shape_pass() { return std::make_unique<ShapeValues>(); }

}  // namespace rewrite
