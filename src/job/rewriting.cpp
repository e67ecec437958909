#include "src/job/rewriting.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/passes.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

DriverOptions driver_options(const Options& options, std::optional<int64_t> max_rewrites) {
  DriverOptions result{.keep_examples = true};
  if (max_rewrites) result.max_changes = *max_rewrites;
  if (options.progress)
    result.progress = [&](int64_t count) {
      options.progress(fmt::format("rewriting: {} changes", count));
    };
  return result;
}

}  // namespace

Model prepare_model(ModelSource& source, const Options& options, const RuleSet& rules,
                    Summary* summary) {
  Model model = source.decode();
  if (summary) {
    summary->input = source.name();
    summary->opset_before = model.opset();
    summary->operators_before = count_operators(*model.graph);
  }
  try {
    keep_named(model, options.keep);
    if (!options.input_shapes.empty() || !options.dims.empty())
      fix_sizes(model, options.input_shapes, options.dims);
    if (options.inline_functions) inline_functions(model);
    if (options.opset) convert_opset(model, *options.opset, rules.declarations);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", source.name(), error.what()));
  }
  return model;
}

Rewriting::Rewriting(Model model, const RuleSet& rules, const Selection& selection,
                     const Options& options, TensorSource& store,
                     std::optional<int64_t> max_rewrites)
    : rules_(rules),
      model_(std::move(model)),
      catalog_(model_, rules.declarations),
      runner_(store),
      folder_(catalog_, runner_, options.max_fold_bytes.value_or(default_fold_limit)),
      matcher_(catalog_),
      passes_(make_passes(folder_)),
      driver_(catalog_, select(selection, options), driver_options(options, max_rewrites)) {
  infer_model(catalog_);
}

std::vector<Pass*> Rewriting::select(const Selection& selection, const Options& options) {
  std::vector<Pass*> selected;
  for (const auto& pass : passes_) {
    if (selection.includes(pass->description())) selected.push_back(pass.get());
  }
  for (const auto& rule : rules_.rules) {
    if (!selection.includes(*rule)) continue;
    if (!rule->message) {
      selected.push_back(&rule_passes_.emplace_back(*rule, catalog_, matcher_, folder_));
    } else if (rule->target.empty() || rule->target == options.target) {
      analyses_.push_back(rule.get());
    }
  }
  return selected;
}

void Rewriting::run(bool with_targets, bool confirm) {
  try {
    driver_.run(with_targets, confirm);
  } catch (const NeverEnds& error) {
    Diagnostic diagnostic{Severity::error, "never-ends", error.what()};
    const auto first = std::ranges::find_first_of(rules_.rules, error.ids, {},
                                                  [](const auto& rule) { return rule->id; });
    if (first != rules_.rules.end()) diagnostic.location = (*first)->id_span.location();
    throw Error(Error::Kind::finding, diagnostic.text());
  } catch (const PackError& error) {
    throw Error(Error::Kind::finding, error.diagnostic.text());
  }
  catalog_.store_definitions();
}

std::vector<Diagnostic> Rewriting::diagnostics() {
  std::vector<Diagnostic> found = run_analyses(analyses_, catalog_);
  for (const RulePass& pass : rule_passes_) {
    if (const auto& dropped = pass.dropped()) found.push_back(*dropped);
  }
  return found;
}

}  // namespace rewrite
