#include "src/pipeline/narrowing.h"

#include <fmt/format.h>

#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/float16.h"

namespace rewrite {
namespace {

constexpr int64_t worth_of_a_node = 4096;

NarrowingSite site_of(std::span<Node* const> nodes) {
  NarrowingSite site{.name = nodes.back()->describe(), .worth = worth_of_a_node};
  for (const Node* node : nodes) {
    site.nodes.push_back(node->id);
    site.kind += node->op->name;
    for (const Value* input : node->inputs) {
      if (!input || !input->constant) continue;
      site.kind += input->facts.text();
      site.worth += input->constant->stored_bytes();
    }
  }
  return site;
}

bool is_wide_weight(const Value* value) {
  return value && value->constant && is_real(value->constant->type) &&
         value->constant->size() >= worth_of_a_node &&
         std::ranges::count_if(value->constant->dims, [](int64_t size) { return size > 1; }) > 1;
}

/// While this lives, no rule takes these nodes.
class Sparing {
 public:
  Sparing(const Model& model, const std::set<uint32_t>& ids) {
    for_each_node(*model.graph, [&](Node& node) {
      if (ids.contains(node.id) && !std::exchange(node.kept, true)) nodes_.push_back(&node);
    });
  }
  ~Sparing() {
    for (Node* node : nodes_) node->kept = false;
  }
  Sparing(const Sparing&) = delete;
  Sparing& operator=(const Sparing&) = delete;

 private:
  std::vector<Node*> nodes_;
};

}  // namespace

Narrowed narrow(const Task& task, Rewriting& rewriting, const std::set<uint32_t>& spared) {
  const Options& options = task.options;
  Narrowed narrowed;
  if (!options.quantize.empty()) {
    task.announce("quantizing");
    const Sparing sparing(rewriting.model(), spared);
    const uint32_t first_new_id = rewriting.model().node_id_bound();
    rewriting.run(Stage::narrow, [&](const Description& rule, const Replacement& /*replacement*/,
                                     std::span<Node* const> matched) {
      if (task.selection.quantizes(rule) && matched.back()->id < first_new_id)
        narrowed.sites.push_back(site_of(matched));
    });
    for_each_node(*rewriting.model().graph, [&](const Node& node) {
      if (!node.bodies().empty() || spared.contains(node.id)) return;
      if (node.kept) {
        narrowed.wide["it is kept"].push_back(node.describe());
      } else if (node.id < first_new_id && std::ranges::any_of(node.inputs, is_wide_weight)) {
        narrowed.wide["no rule of the scheme fits its operator, type, sizes or opset"].push_back(
            node.describe());
      }
    });
    return narrowed;
  }
  task.announce("converting to float16");
  HalfPlan plan = plan_float16(rewriting.catalog());
  for (const auto& [node, reason] : plan.wide) narrowed.wide[reason].push_back(node->describe());
  std::erase_if(plan.narrowed, [&](const Node* node) { return spared.contains(node->id); });
  for (Node* node : plan.narrowed) narrowed.sites.push_back(site_of({&node, 1}));
  if (convert_to_float16(rewriting.catalog(), plan, options.float16_io).floored_masks > 0)
    narrowed.trades.emplace_back(
        "In float16 attention, a row that is masked throughout weighs its keys by their scores, "
        "and not equally.");
  infer_model(rewriting.catalog());
  rewriting.run(Stage::narrow);
  return narrowed;
}

}  // namespace rewrite
