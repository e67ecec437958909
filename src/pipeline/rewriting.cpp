#include "src/pipeline/rewriting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/objections.h"
#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/packs/pack_files.h"
#include "src/passes/function_bodies.h"
#include "src/passes/older_opset.h"
#include "src/passes/passes.h"
#include "src/passes/preparation.h"
#include "src/passes/surgery.h"
#include "src/pipeline/broken_bodies.h"
#include "src/pipeline/growth_limit.h"

namespace rewrite {
namespace {

void naming_the_model(const Task& task, absl::FunctionRef<void()> step) {
  try {
    step();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", task.source.name(), error.what()));
  }
}

void warn_of_unknown_ranks(const Model& model, Summary& summary) {
  for (const auto* ports : {&model.graph->inputs, &model.graph->outputs}) {
    for (const Port& port : *ports) {
      if (const Facts facts = declared_facts(port.source); facts.shape || facts.container) continue;
      summary.warn("unknown-rank",
                   fmt::format("the rank of \"{}\" is not known; runtimes accept that, and ONNX's "
                               "checker does not",
                               port.value->name));
    }
  }
}

/// How a node is converted may depend on inputs that the model computes from constants.
void fold_settings(const Task& task, Model& model) {
  bool needs_it = false;
  for_each_node(*model.graph,
                [&](const Node& node) { needs_it |= waits_for_constant(node, model.opset()); });
  if (!needs_it) return;
  Catalog catalog(model, task.selection.declarations());
  infer_model(catalog);
  NodeRunner runner(task.source.store(), task.options.runtime);
  Folder folder(catalog, runner);
  const std::array passes{make_shape_pass(), make_folding_pass(folder)};
  Driver(catalog, {passes[0].get(), passes[1].get()},
         {.growth = GrowthBudget(growth_limit(task.options, task.source.size(), false) / 8)})
      .run();
}

/// A runtime's target only prefers its opset, and may well run the model as it is.
bool can_convert(const Task& task, const Model& model, int64_t opset) try {
  Model trial = model.snapshot();
  fold_settings(task, trial);
  convert_opset(trial, opset, task.selection.declarations());
  return true;
} catch (const InputError&) {
  return false;
}

std::vector<const Target*> joined(std::vector<const Target*> targets, const Target* more) {
  if (more) targets.push_back(more);
  return targets;
}

Model prepare_model(const Task& task, Summary* summary) {
  const Options& options = task.options;
  Model model = read_original(task, summary);
  shelter(model, task.sheltered);
  naming_the_model(task, [&] {
    keep_named(model, options.keep, task.narrows());
    // What a target lacks must go from the bodies too, and one body cannot serve two types.
    const bool goes_down = is_lowered_by_rules(model, options.opset);
    if (options.inline_functions || task.selection.is_restricted() || task.narrows() || goes_down)
      inline_functions(model);
    int64_t least = model.opset();
    for (const Target* target : task.selection.targets())
      least = std::max(least, target->least_opset);
    if (goes_down || (!options.opset && (least == model.opset() || model.opset() == 0))) return;
    const auto needs_it = [&](const Target* each) {
      return each->least_opset > model.opset() && each->runtime.empty();
    };
    if (!options.opset && std::ranges::none_of(task.selection.targets(), needs_it) &&
        !can_convert(task, model, least))
      return;
    fold_settings(task, model);
    const auto carried =
        convert_opset(model, options.opset.value_or(least), task.selection.declarations());
    if (carried.empty() || !summary) return;
    summary->warn("unknown-operator",
                  fmt::format("ONNX does not define {}, so --opset leaves such nodes as they are",
                              fmt::join(carried, " or ")));
  });
  return model;
}

}  // namespace

Model read_original(const Task& task, Summary* summary) {
  const Options& options = task.options;
  Model model = read_whole(task, summary);
  naming_the_model(task, [&] {
    if (const Cut cut{options.from, options.to, options.expose}; !cut.is_empty()) {
      Catalog catalog(model, task.selection.declarations());
      infer_model(catalog);
      cut_model(model, cut);
      if (summary) warn_of_unknown_ranks(model, *summary);
    }
    if (!options.input_types.empty()) retype_inputs(model, options.input_types);
    if (!options.rename.empty()) rename_values(model, options.rename);
  });
  return model;
}

Model read_whole(const Task& task, Summary* summary) {
  const Options& options = task.options;
  Model model = task.source.decode();
  model.trusts_dim_names = options.trust_dim_names;
  if (summary) {
    summary->input = task.source.name();
    summary->opset_before = model.opset();
    summary->operators_before = count_operators(*model.graph);
    summary->bytes_before = task.source.size();
  }
  naming_the_model(task, [&] {
    if (options.freeze_initializers) freeze_initializers(model);
    if (!options.input_shapes.empty() || !options.dims.empty())
      fix_sizes(model, options.input_shapes, options.dims);
  });
  return model;
}

Rewriting::Rewriting(const Task& task, std::optional<int64_t> max_rewrites, Summary* summary)
    : task_(task),
      max_rewrites_(max_rewrites),
      model_(prepare_model(task, summary)),
      older_opset_(is_lowered_by_rules(model_, task.options.opset)
                       ? std::make_shared<const Target>(older_opset_target(*task.options.opset))
                       : nullptr),
      catalog_(model_, task.selection.declarations(),
               joined(task.selection.targets(), older_opset_.get())),
      runner_(task.source.store(), task.options.runtime),
      folder_(catalog_, runner_, task.options.max_fold_bytes.value_or(default_fold_limit)),
      matcher_(catalog_),
      passes_(make_passes(folder_, task.options.unroll.value_or(0))) {
  choose_passes();
  for (const Target* target : task.selection.targets()) model_.targets.push_back(target->name);
  infer_model(catalog_);
  for (const std::string& warning : mark_misdeclared_outputs(model_)) {
    if (summary) summary->warn("stale-shape", warning);
  }
}

Rewriting::Rewriting(const Rewriting* base) : Rewriting(base, base->model_.snapshot()) {}

Rewriting::Rewriting(const Rewriting* base, Model part)
    : task_(base->task_),
      model_(std::move(part)),
      older_opset_(base->older_opset_),
      catalog_(model_, base->catalog_),
      runner_(own_store_, task_.options.runtime),
      folder_(catalog_, runner_, task_.options.max_fold_bytes.value_or(default_fold_limit)),
      matcher_(catalog_),
      passes_(make_passes(folder_, task_.options.unroll.value_or(0))) {
  if (base->max_rewrites_)
    max_rewrites_ = *base->max_rewrites_ - (base->driver_ ? base->driver_->change_count() : 0);
  choose_passes();
}

void Rewriting::choose_passes() {
  const Selection& selection = task_.selection;
  const auto is_on = [&](const Description& each) {
    return selection.includes(each) && (!each.fallback || is_restricted());
  };
  std::erase_if(passes_, [&](const auto& pass) { return !is_on(pass->description()); });
  for (const auto& rule : task_.rules.rules) {
    if (!is_on(*rule)) continue;
    if (rule->message) {
      analyses_.push_back(rule.get());
    } else {
      rule_passes_.emplace_back(*rule, catalog_, matcher_, folder_, &fallbacks_, &permit);
      if (rule->fallback) fallbacks_.add(*rule);
    }
  }
}

Model Rewriting::runnable() const {
  Model copy = model_.snapshot();
  Catalog(copy, catalog_).store_definitions(true);
  return copy;
}

bool Rewriting::is_restricted() const {
  return std::ranges::any_of(catalog_.targets(), &Target::is_restricted);
}

bool Rewriting::has_relied_on_names() const {
  return std::ranges::any_of(rule_passes_, &RulePass::has_relied_on_names);
}

void Rewriting::start_driver(std::vector<Pass*> passes) {
  const Options& options = task_.options;
  const bool is_external = options.external_data || !task_.source.store().files().empty();
  // Whoever asks for smaller numbers wants the file to shrink by them.
  DriverOptions setup{
      .growth =
          GrowthBudget(growth_limit(options, task_.source.size(), is_external), !task_.narrows()),
      .keep_examples = true,
      .watch = [this](const auto&... change) {
        if (watch_) watch_(change...);
      }};
  if (max_rewrites_) setup.max_changes = *max_rewrites_;
  if (options.progress)
    setup.progress = [&](int64_t count) {
      options.progress(fmt::format("rewriting: {} changes", count));
    };
  driver_ = std::make_unique<Driver>(catalog_, std::move(passes), std::move(setup));
}

bool Rewriting::drive(Stage last) {
  const int64_t before = driver_->change_count();
  try {
    driver_->run(last);
    return driver_->change_count() > before;
  } catch (const NeverEnds& error) {
    Diagnostic diagnostic{Severity::error, "never-ends", error.what()};
    // The place is that of a rule which the user can edit, if one takes part.
    for (const auto& rule : task_.rules.rules) {
      if (std::ranges::count(error.ids, rule->id) == 0) continue;
      const bool is_own = !is_built_in(*rule->id_span.text->file);
      if (is_own || diagnostic.location.path.empty())
        diagnostic.location = rule->id_span.location();
      if (is_own) break;
    }
    throw Error(Error::Kind::finding, diagnostic.text());
  } catch (const PackError& error) {
    throw Error(Error::Kind::finding, error.diagnostic.text());
  }
}

void Rewriting::run_passes() {
  std::vector<Pass*> passes;
  for (const auto& pass : passes_) {
    if (!pass->description().fallback) passes.push_back(pass.get());
  }
  start_driver(std::move(passes));
  drive(Stage::simplify);
}

void Rewriting::run(Stage last, ChangeWatcher watch) {
  watch_ = std::move(watch);
  if (std::exchange(has_run_, true)) {
    drive(last);
  } else {
    std::vector<Pass*> passes;
    passes.reserve(passes_.size() + rule_passes_.size());
    for (const auto& pass : passes_) passes.push_back(pass.get());
    for (RulePass& pass : rule_passes_) passes.push_back(&pass);
    start_driver(std::move(passes));
    drive(last);
    rewrite_function_bodies(catalog_, [&] { return drive(last); });
  }
  watch_ = {};
}

void Rewriting::finish(Summary* summary) {
  const Options& options = task_.options;
  if (older_opset_) {
    naming_the_model(task_, [&] {
      std::vector<std::string> trades =
          lower_opset(catalog_, *options.opset, task_.selection.declarations());
      if (summary) summary->conversion_trades = std::move(trades);
    });
  }
  correct_declared_outputs(model_);
  // Other runtimes hold the names of recorded sizes against their own algebra.
  if (std::ranges::any_of(catalog_.targets(),
                          [](const Target* each) { return !each->runtime.empty(); })) {
    for_each_node(*model_.graph, [](const Node& node) {
      for (Value* output : node.outputs) {
        if (output && output->facts.type != ElementType::unknown) output->recorded = {};
      }
    });
  }
  if (!options.input_shapes.empty() || !options.dims.empty()) declare_known_sizes(model_);
  if (options.drop_unused_inputs) drop_unused_inputs(model_);
  // A definition is written in the form of the opset that the model has now.
  Catalog(model_, catalog_).store_definitions();
}

std::vector<Diagnostic> Rewriting::diagnostics() {
  std::vector<Diagnostic> found;
  const auto analyse = [&] {
    std::ranges::move(run_analyses(analyses_, catalog_), std::back_inserter(found));
  };
  analyse();
  if (!analyses_.empty()) visit_function_bodies(catalog_, analyse);
  for (const RulePass& pass : rule_passes_) {
    const std::string& id = pass.description().id;
    if (const auto& dropped = pass.dropped()) {
      found.push_back(
          {Severity::warning, "dropped-rewrite",
           fmt::format("rule {} was dropped at {}: {}", id, dropped->node, dropped->miss.reason),
           dropped->miss.span.in_rule().location(), id});
    }
  }
  return found;
}

}  // namespace rewrite
