#include <algorithm>
#include <limits>

#include "interpreter/codec/decode.h"
#include "interpreter/engine/objections.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/expansion.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

std::optional<Function> definition_of(const Node& node, Catalog& catalog) {
  const Schema* schema = catalog.schema(node.op);
  if (schema && schema->native) return onnx_definition(node, catalog);
  const Function* declared = catalog.function(node);
  const bool fits = declared && declared->from_pack && &catalog.inside(*declared) == &catalog;
  return fits ? std::optional(*declared) : std::nullopt;
}

std::optional<Patch> written_out(const Node& node, Catalog& catalog) {
  const std::optional<Function> function = definition_of(node, catalog);
  if (!function || node.invalid) return std::nullopt;
  Patch patch = catalog.expand(node, *function);
  patch.results.resize(node.outputs.size());
  for (Node* inner : patch.nodes) {
    const Schema* schema = catalog.schema(inner->op);
    const Inferred inferred = infer_node(*inner, catalog);
    if (inner->op == node.op || !inner->bodies().empty() || !schema || !inferred.fault.empty())
      return std::nullopt;
    inner->name = node.name;
    inner->auxiliary = inner != patch.nodes.back();
    inner->source = {};
    for (size_t i = 0; i < inner->outputs.size(); ++i) {
      if (inner->outputs[i]) assign_facts(*inner->outputs[i], inferred.outputs[i]);
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value* old = node.outputs[i];
    if (old && old->is_read() &&
        (!patch.results[i] || contradicts(old->facts, patch.results[i]->facts)))
      return std::nullopt;
  }
  return patch;
}

class Lowering final : public DescribedPass {
 public:
  Lowering()
      : DescribedPass("expand-lacking-operators", "compute",
                      "Writes out what a target refuses, and no rule removed, as the function that "
                      "defines it.",
                      std::numeric_limits<int64_t>::min(), "separate", /*fallback=*/true) {}

  void start(Editor& editor) override { catalog_ = &editor.catalog(); }

  std::vector<Signature> requirements(const Operator* op) const override {
    return std::vector<Signature>(may_refuse(op, *catalog_) ? 1 : 0);
  }

  bool run(Node& node, Editor& editor) override {
    const auto patch = find_refusal(node, *catalog_) ? written_out(node, *catalog_) : std::nullopt;
    if (!patch) return false;
    Replacement replacement = Replacement::of(node, *patch);
    replacement.lowers = true;
    return editor.replace(replacement);
  }

 private:
  Catalog* catalog_ = nullptr;
};

}  // namespace

std::optional<Function> onnx_definition(const Node& node, Catalog& catalog) {
  const Schema* schema = catalog.schema(node.op);
  std::string bytes = schema && schema->native
                          ? onnx_function_body(node, *schema, catalog.opset(node.op->domain))
                          : "";
  if (bytes.empty()) return std::nullopt;
  Function function = decode_function(catalog.model(), Bytes::own(std::move(bytes)));
  for (const AttributeSpec& spec : schema->attributes) {
    if (spec.fallback) function.attribute_defaults.push_back(*spec.fallback);
  }
  return function;
}

std::optional<std::vector<Node*>> defining_nodes(Node& node, Catalog& catalog) {
  std::optional<Patch> patch = written_out(node, catalog);
  return patch ? std::optional(std::move(patch->nodes)) : std::nullopt;
}

std::unique_ptr<Pass> make_lowering_pass() { return std::make_unique<Lowering>(); }

}  // namespace rewrite
