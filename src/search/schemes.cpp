#include "src/search/schemes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "interpreter/analysis/decoders.h"
#include "interpreter/engine/builder.h"
#include "interpreter/engine/objections.h"
#include "interpreter/facts/operators.h"
#include "src/measure/part.h"
#include "src/measure/statistics.h"
#include "src/model/tensor_store.h"

namespace rewrite {
namespace {

/// Of a rule that states none.
constexpr double usual_cost = 0.5;
/// Where a site cannot be run alone.
constexpr double usual_harm = 1e-4;

double constant_bytes(std::span<Node* const> nodes) {
  HashSet<const Value*> seen;
  double bytes = 0;
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs) {
      if (input && input->constant && seen.insert(input).second)
        bytes += static_cast<double>(input->constant->stored_bytes());
    }
  }
  return bytes;
}

/// Rows count alike, as one huge token would otherwise hide what happens to the others.
double harm_between(const Tensor& was, const Tensor& now, bool by_rows) {
  if (was.dims != now.dims) return 1;
  const std::vector<float> before = elements_of(was);
  const std::vector<float> after = elements_of(now);
  const size_t width = by_rows && !was.dims.empty() ? was.dims.back() : before.size();
  double harm = 0;
  double rows = 0;
  for (size_t at = 0; at < before.size(); at += width, ++rows) {
    double change = 0;
    double whole = 1e-30;
    for (size_t i = at; i < at + width; ++i) {
      change += std::pow(before[i] - after[i], 2);
      whole += std::pow(before[i], 2);
    }
    harm += change < whole ? change / whole : 1;
  }
  return rows > 0 ? harm / rows : 0;
}

class Weigher {
 public:
  Weigher(Catalog& catalog, Folder& folder, const Runtime& runtime, const SchemeTimer& timer)
      : catalog_(catalog), folder_(folder), runtime_(runtime), timer_(timer) {}

  void record_inputs(std::span<const RuleSite> sites, const Sample& sample) {
    std::vector<const Value*> wanted;
    for (const RuleSite& site : sites) {
      for (const Rule* rule : site.rules) {
        match(*rule, site, [&](const Match& found) {
          std::ranges::copy(Part::inputs_of(found.nodes), std::back_inserter(wanted));
        });
      }
    }
    std::erase_if(wanted, [&](const Value* value) {
      return value->scope != catalog_.model().graph || value->facts.container;
    });
    Model whole = catalog_.model().snapshot();
    Catalog(whole, catalog_).store_definitions(true);
    recording_ = record(runtime_, whole, wanted, sample.feed, store_);
  }

  std::vector<Scheme> weigh(const RuleSite& site) {
    std::vector<Scheme> schemes;
    Scheme wide{.time = 1};
    TensorPtr expected;
    for (const Rule* rule : site.rules) {
      match(*rule, site, [&](const Match& found) {
        const std::optional<Expression>& cost = found.rule->cost;
        Scheme scheme{rule, usual_cost};
        if (cost)
          scheme.time =
              evaluate(*cost, found.environment(catalog_.model())).number().value_or(usual_cost);
        wide.bytes = std::max(wide.bytes, constant_bytes(found.nodes));
        if (!recording_ || try_out(found, scheme, expected)) schemes.push_back(scheme);
      });
    }
    schemes.push_back(wide);
    const double work = work_at(*site.node, expected, wide.bytes);
    for (Scheme& scheme : schemes) scheme.time *= work;
    return schemes;
  }

 private:
  void match(const Rule& rule, const RuleSite& site, absl::FunctionRef<void(const Match&)> take) {
    Matcher(catalog_).match(rule.whole(), *site.node,
                            [&](const Match& found) { return take(found), true; });
  }

  /// Null where that cannot be done.
  TensorPtr run(std::span<Node* const> nodes, Value* result) {
    const auto is_recorded = [&](const Value* input) { return recording_->contains(input->id); };
    if (!is_real(result->facts.type) || result->constant ||
        !std::ranges::all_of(Part::inputs_of(nodes), is_recorded))
      return nullptr;
    try {
      const Part part(catalog_.model(), nodes, std::array{result});
      return ModelRun(runtime_, part.model, ModelRun::Way::as_written)
          .run(part.feed(*recording_))
          .at(0)
          .tensors.at(0);
    } catch (const RuntimeError&) {
      return nullptr;
    }
  }

  /// A scheme that meets its neighbours in integers keeps its cost, as its time alone says little.
  void time_scheme(std::span<Node* const> matched, const Replacement& replacement, Scheme& scheme) {
    if (has_trait(replacement.nodes.back()->op, Trait::quantization) ||
        replacement.nodes.back()->op == matched.back()->op)
      return;
    const auto contender = [&](std::span<Node* const> nodes, Value* result, int threads) {
      Part part(catalog_.model(), nodes, std::array{result});
      const Feed feed = part.feed(*recording_);
      return Contender(runtime_, std::move(part.model), feed, threads);
    };
    const auto trial = [&](int threads, Seconds patience) -> std::optional<double> {
      try {
        Contender wide = contender(matched, replacement.swaps[0].old, threads);
        Contender narrow = contender(replacement.nodes, replacement.swaps[0].fresh, threads);
        return race(wide, narrow, 1, patience).share;
      } catch (const RuntimeError&) {
        return std::nullopt;
      }
    };
    const std::string kind = RuleSite{replacement.roots[0], {scheme.rule}}.kind();
    scheme.time = timer_(kind, trial).value_or(scheme.time);
  }

  /// Returns whether the rewrite can be made.
  bool try_out(const Match& match, Scheme& scheme, TensorPtr& expected) {
    const auto built = build_replacement(match, catalog_, folder_);
    const auto* replacement = std::get_if<Replacement>(&built);
    if (!replacement || replacement->swaps.empty() || find_new_objection(*replacement, catalog_))
      return false;
    scheme.bytes = constant_bytes(replacement->nodes);
    std::vector<Node*> matched = match.nodes;
    std::ranges::sort(matched, {},
                      [](const Node* node) { return std::pair(node->order, node->id); });
    matched.erase(std::ranges::unique(matched).begin(), matched.end());
    if (!expected) expected = run(matched, replacement->swaps[0].old);
    const TensorPtr actual =
        expected ? run(replacement->nodes, replacement->swaps[0].fresh) : nullptr;
    scheme.local_harm =
        actual ? harm_between(*expected, *actual, !has_trait(match.root->op, Trait::channels_first))
               : usual_harm;
    if (timer_ && actual) time_scheme(matched, *replacement, scheme);
    // Values last as long as the model, and this one's new weights are of no further use.
    for (const Node* node : replacement->nodes) {
      for (Value* input : node->inputs) {
        if (input && input->constant && !input->is_read()) input->constant = nullptr;
      }
    }
    return true;
  }

  /// A decoding step reads each weight once. Otherwise a weight is used once for each position.
  static double work_at(const Node& node, const TensorPtr& result, double bytes) {
    if (!has_trait(node.op, Trait::sums)) return 0;
    const double weights = bytes / sizeof(float);
    if (!result || result->size() == 0 || result->dims.size() < 2 ||
        extends_cache(*node.outputs[0]))
      return weights;
    const int64_t channels =
        has_trait(node.op, Trait::channels_first) ? result->dims[1] : result->dims.back();
    return weights * static_cast<double>(result->size()) / static_cast<double>(channels);
  }

  Catalog& catalog_;
  Folder& folder_;
  const Runtime& runtime_;
  const SchemeTimer& timer_;
  TensorStore store_;
  std::optional<Recording> recording_;
};

}  // namespace

std::vector<std::vector<Scheme>> weigh_schemes(
    std::span<const RuleSite> sites, Catalog& catalog, Folder& folder, const Runtime& runtime,
    const Sample* sample, const SchemeTimer& timer,
    const std::function<void(std::string_view)>& progress) {
  Weigher weigher(catalog, folder, runtime, timer);
  if (sample) weigher.record_inputs(sites, *sample);
  std::vector<std::vector<Scheme>> all;
  for (const RuleSite& site : sites) {
    progress(fmt::format("weighing the schemes: node {} of {}", all.size() + 1, sites.size()));
    all.push_back(weigher.weigh(site));
  }
  return all;
}

}  // namespace rewrite
