#include "src/pipeline/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "interpreter/engine/objections.h"
#include "interpreter/graph/traversal.h"
#include "src/api/errors.h"
#include "src/pipeline/broken_bodies.h"

namespace rewrite {
namespace {

constexpr size_t most_listed_nodes = 20;
constexpr int64_t opset_of_definitions = 18;
/// The CUDA provider gains the versions of later opsets one by one, over several releases.
constexpr int64_t settled_cuda_opset = 18;

bool has_symbolic_size(const Node* node) {
  return std::ranges::any_of(node->inputs, [](const Value* input) {
    return input && !(input->facts.shape && constants_of(*input->facts.shape));
  });
}

bool has_lossy_lowering(const std::vector<Node*>& nodes, const RuleSet& rules,
                        Rewriting& rewriting) {
  return std::ranges::any_of(rules.rules, [&](const auto& rule) {
    return rule->fallback && rule->numerics == Numerics::lossy &&
           rule->may_start_at(nodes[0]->op) &&
           attempt_rule(rule->whole(), *nodes[0], rewriting.catalog(), rewriting.folder()).fires;
  });
}

void report_refused_nodes(const RuleSet& rules, Rewriting& rewriting, Summary& summary) {
  Catalog& catalog = rewriting.catalog();
  std::map<std::pair<std::string, bool>, std::vector<Node*>> refused;
  for (Node* node : all_sorted_nodes(*catalog.model().graph)) {
    if (const auto refusal = find_refusal(*node, catalog))
      refused[{refusal->text, !refusal->target->lacks(node->op)}].push_back(node);
  }
  for (const auto& [cause, nodes] : refused) {
    const auto& [text, is_form] = cause;
    std::vector<std::string> lines;
    for (const Node* node : std::span(nodes).first(std::min(nodes.size(), most_listed_nodes)))
      lines.push_back("  " + node->describe());
    if (nodes.size() > lines.size())
      lines.push_back(fmt::format("  and {} more", nodes.size() - lines.size()));
    if (!is_form && catalog.opset() < opset_of_definitions)
      lines.push_back(fmt::format("ONNX defines more operators as functions with --opset {}.",
                                  opset_of_definitions));
    if (std::ranges::any_of(nodes, has_symbolic_size))
      lines.emplace_back("Some lowerings need fixed sizes, which --input-shape or --dim gives.");
    if (has_lossy_lowering(nodes, rules, rewriting))
      lines.emplace_back("--numerics lossy allows a lowering that approximates it.");
    summary.warnings.push_back({Severity::error,
                                is_form ? "refused-form" : "lacked-operator",
                                text + ", and neither a rule nor its definition removes it here",
                                {summary.input},
                                "",
                                fmt::format("{}", fmt::join(lines, "\n"))});
  }
}

void warn_of_broken_bodies(const Model& model, Summary& summary) {
  const Node* broken = find_broken_node(model);
  if (!broken) return;
  summary.warn("broken-subgraph",
               fmt::format("{} in a subgraph can never run", broken->describe()));
}

/// ONNX Runtime lags behind ONNX, so a newer opset can make a model that it does not load.
void warn_of_missing_kernels(const Model& model, NodeRunner& runner, Summary& summary) {
  std::set<std::pair<const Operator*, ElementType>> seen;
  for_each_node(*model.graph, [&](const Node& node) {
    const ElementType type = node.input(0) ? node.inputs[0]->facts.type : ElementType::unknown;
    const Schema* schema = node.op->domain.empty() && seen.emplace(node.op, type).second
                               ? onnx_schema(node.op, model.opset())
                               : nullptr;
    if (!schema || schema->since <= summary.opset_before ||
        !runner.lacks_kernel(node, model.opset()))
      return;
    summary.warn(
        "no-kernel",
        fmt::format("ONNX Runtime {} has no CPU kernel for {} as opset {} defines it, and will not "
                    "load the result; try --opset {}",
                    runner.runtime().version, node.op->name, schema->since, schema->since - 1));
  });
}

/// ONNX Runtime runs on the CPU whatever its CUDA provider has no kernel for, and says nothing.
void warn_of_work_on_the_cpu(const Model& model, Summary& summary) {
  std::set<std::string> newer;
  [[maybe_unused]] bool has_fused = false;
  for_each_node(*model.graph, [&](const Node& node) {
    has_fused |= node.op->domain == fused_domain;
    const Schema* schema = node.op->domain.empty() ? onnx_schema(node.op, model.opset()) : nullptr;
    if (schema && schema->since > std::max(summary.opset_before, settled_cuda_opset))
      newer.insert(node.op->name);
  });
  if (!newer.empty())
    summary.warn(
        "newer-than-cuda",
        fmt::format("opset {} has newer versions of {}, and ONNX Runtime moves a version "
                    "that its CUDA provider lacks to the CPU; look for Memcpy nodes in its log",
                    model.opset(), fmt::join(newer, ", ")));
#ifdef REWRITE_OPS_LACK_CUDA
  if (has_fused)
    summary.warn(
        "no-cuda-kernels",
        "librewrite_ops.so was built without nvcc, so with it the fused operators run on the CPU");
#endif
}

}  // namespace

void require_acceptable(const Task& task, Rewriting& rewriting, Summary& summary) {
  std::ranges::move(rewriting.diagnostics(), std::back_inserter(summary.warnings));
  if (rewriting.is_restricted()) report_refused_nodes(task.rules, rewriting, summary);
  if (std::ranges::count(summary.warnings, Severity::error, &Diagnostic::severity) > 0)
    throw Error(Error::Kind::finding, join_diagnostics(summary.warnings));
}

void review_result(const Task& task, Rewriting& rewriting, Summary& summary) {
  const Model& model = rewriting.model();
  if (model.opset() > newest_opset()) {
    summary.warn(
        "newer-opset",
        fmt::format(
            "opset {} is newer than {}, the newest known, so its operators are left as they are",
            model.opset(), newest_opset()));
  }
  warn_of_broken_bodies(model, summary);
  if (std::ranges::any_of(task.selection.targets(),
                          [](const Target* target) { return target->device == "cuda"; }))
    warn_of_work_on_the_cpu(model, summary);
  if (model.opset() > summary.opset_before)
    warn_of_missing_kernels(model, rewriting.runner(), summary);
}

}  // namespace rewrite
