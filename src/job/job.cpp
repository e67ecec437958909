#include "src/job/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/facts/inference.h"
#include "interpreter/graph/traversal.h"
#include "src/job/errors.h"
#include "src/job/rewriting.h"
#include "src/passes/preparation.h"
#include "src/runtime/npz.h"
#include "src/runtime/reference.h"

namespace rewrite {
namespace {

bool leaves_graphs = false;

class Job {
 public:
  Job(const RuleSet& rules, ModelSource& source, const Options& options)
      : rules_(rules), source_(source), options_(options), selection_(options, rules) {
    if (options.max_rewrites.value_or(0) < 0 || options.max_fold_bytes.value_or(0) < 0)
      throw InputError("a limit cannot be negative");
  }

  Summary run(FunctionRef<void(const Model&)> write) {
    std::optional<Sample> given;
    if (!options_.inputs.empty())
      given = Sample{read_npz(options_.inputs), options_.inputs.string()};
    announce("reading");
    auto owner =
        std::make_unique<Rewriting>(prepare_model(source_, options_, rules_, &summary_), rules_,
                                    selection_, options_, source_.store(), options_.max_rewrites);
    Rewriting& rewriting = *owner;
    announce("rewriting");
    rewriting.run(!options_.target.empty());
    if (!options_.input_shapes.empty() || !options_.dims.empty())
      declare_known_outputs(rewriting.model());
    summarise(rewriting);
    if (options_.check || given) check(rewriting, std::move(given));
    announce("writing");
    write(rewriting.model());
    if (options_.target.empty()) count_held_back(rewriting);
    if (leaves_graphs) std::ignore = owner.release();
    return std::move(summary_);
  }

 private:
  void announce(std::string_view stage) const {
    if (options_.progress) options_.progress(stage);
  }

  void summarise(Rewriting& rewriting) {
    const Model& model = rewriting.model();
    summary_.warnings = rewriting.diagnostics();
    if (std::ranges::count(summary_.warnings, Severity::error, &Diagnostic::severity) > 0)
      throw Error(Error::Kind::finding, join_diagnostics(summary_.warnings));
    if (model.opset() > newest_opset()) {
      summary_.warnings.push_back(
          {Severity::warning,
           "newer-opset",
           fmt::format(
               "opset {} is newer than {}, the newest known, so its operators are left as they are",
               model.opset(), newest_opset()),
           {source_.name()}});
    }
    warn_of_broken_bodies(model);
    if (model.opset() > summary_.opset_before) warn_of_missing_kernels(model);
    summary_.opset_after = model.opset();
    summary_.operators_after = count_operators(*model.graph);
    for (OperatorCounts* counts : {&summary_.operators_before, &summary_.operators_after})
      counts->erase("Constant");
    summary_.stopped_early = rewriting.driver().change_count() == options_.max_rewrites;
    for (const Tally& tally : rewriting.driver().tallies()) {
      if (tally.count > 0)
        summary_.fired.push_back({*tally.description, tally.count, tally.example});
    }
    std::ranges::sort(summary_.fired, [](const auto& a, const auto& b) {
      return std::tie(b.count, a.description.id) < std::tie(a.count, b.description.id);
    });
  }

  /// The original may load only because the runtime could not work out the shapes there.
  void warn_of_broken_bodies(const Model& model) {
    const Node* broken = nullptr;
    for_each_node(*model.graph, [&](const Node& node) {
      if (!broken && node.invalid && node.scope->owner) broken = &node;
    });
    if (!broken) return;
    summary_.warnings.push_back({Severity::warning,
                                 "broken-subgraph",
                                 fmt::format("{} in a subgraph can never run, so a runtime may "
                                             "refuse to load the result; try --check",
                                             broken->describe()),
                                 {source_.name()}});
  }

  /// ONNX Runtime lags behind ONNX, so a newer opset can make a model that it does not load.
  void warn_of_missing_kernels(const Model& model) {
    NodeRunner runner(source_.store());
    std::set<const Operator*> seen;
    for_each_node(*model.graph, [&](const Node& node) {
      const Schema* schema = node.op->domain.empty() && seen.insert(node.op).second
                                 ? onnx_schema(node.op, model.opset())
                                 : nullptr;
      if (!schema || schema->since <= summary_.opset_before ||
          !runner.lacks_kernel(node, model.opset()))
        return;
      summary_.warnings.push_back(
          {Severity::warning,
           "no-kernel",
           fmt::format("ONNX Runtime has no CPU kernel for {} as opset {} defines it, and will not "
                       "load the result; try --opset {}",
                       node.op->name, schema->since, schema->since - 1),
           {source_.name()}});
    });
  }

  /// The model has been written, so the rules for a target can now be tried on it.
  void count_held_back(Rewriting& rewriting) {
    try {
      rewriting.run(true, false);
    } catch (const Error& error) {
      summary_.warnings.push_back(
          {Severity::warning, "never-ends",
           std::string("with a target, this run would fail:\n") + error.what()});
      return;
    }
    for (const Tally& tally : rewriting.driver().tallies())
      summary_.held_back += tally.description->target.empty() ? 0 : tally.count;
  }

  Reference make_reference(std::optional<Sample> given) {
    // The original has the same interface as the result, and is not converted.
    Model original = prepare_model(
        source_, {.input_shapes = options_.input_shapes, .dims = options_.dims}, rules_);
    Catalog catalog(original, rules_.declarations);
    infer_model(catalog);
    catalog.store_definitions(true);
    const bool was_given = given.has_value();
    try {
      return {original, std::move(given), selection_.numerics() == Numerics::exact};
    } catch (const RuntimeError& error) {
      throw Error(
          Error::Kind::finding,
          fmt::format("error: {}: nothing was checked, as the original model cannot run{}: {}",
                      source_.name(),
                      was_given ? "" : " on made-up inputs (--inputs takes real ones)",
                      error.what()));
    }
  }

  /// With the definitions that the output may leave out, and without keeping them.
  static std::optional<std::string> compare(const Reference& reference, Rewriting& rewriting) {
    Model& model = rewriting.model();
    const auto before = std::tuple(model.functions, model.opsets, model.ir_version);
    rewriting.catalog().store_definitions(true);
    std::optional<std::string> difference = reference.find_difference(model);
    std::tie(model.functions, model.opsets, model.ir_version) = before;
    return difference;
  }

  /// Bisects over the number of rewrites, which are the same in every run.
  std::string find_culprit(const Reference& reference, int64_t count) {
    const std::string no_rule = options_.opset
                                    ? "no rule is at fault, but the conversion to that opset"
                                    : "it fails before any rewrite";
    std::string culprit = no_rule;
    for (int64_t agreeing = -1, differing = count + 1; differing - agreeing > 1;) {
      const int64_t middle = (agreeing + differing) / 2;
      announce(fmt::format("checking the first {} rewrites", middle));
      Rewriting partial(prepare_model(source_, options_, rules_), rules_, selection_, options_,
                        source_.store(), middle);
      partial.run(!options_.target.empty());
      if (!compare(reference, partial)) {
        agreeing = middle;
        continue;
      }
      differing = middle;
      culprit = middle == 0 ? no_rule
                            : fmt::format("the first rewrite that makes it differ is number {}: {}",
                                          middle, partial.driver().last_change());
    }
    const auto rule = std::ranges::find_if(rules_.rules, [&](const auto& each) {
      return each->numerics == Numerics::close &&
             culprit.find(": " + each->id + " at ") != std::string::npos;
    });
    if (rule == rules_.rules.end()) return culprit;
    return culprit +
           "\nThat rule may round differently, which quantised and audio models can magnify. "
           "--numerics exact leaves such rules out.";
  }

  void check(Rewriting& rewriting, std::optional<Sample> given) {
    announce("checking");
    const Reference reference = make_reference(std::move(given));
    if (const auto difference = compare(reference, rewriting)) {
      throw Error(Error::Kind::finding,
                  fmt::format("error: {}: check failed: {}\n{}", source_.name(), *difference,
                              find_culprit(reference, rewriting.driver().change_count())));
    }
    summary_.check = {reference.labels(), reference.seeded_count()};
  }

  const RuleSet& rules_;
  ModelSource& source_;
  const Options& options_;
  Selection selection_;
  Summary summary_;
};

}  // namespace

void leave_graphs_to_exit() { leaves_graphs = true; }

Summary run_job(const RuleSet& rules, ModelSource& source, const Options& options,
                FunctionRef<void(const Model&)> write) {
  return Job(rules, source, options).run(write);
}

}  // namespace rewrite
