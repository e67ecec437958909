#include "src/pipeline/choice_search.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/comparison.h"
#include "src/measure/distance.h"

namespace rewrite {
namespace {

/// Two sessions of one model differ by a percent or two, with where their memory lies.
constexpr double share_worth_a_change = 0.96;
constexpr double share_of_a_faster_model = 0.997;
constexpr Seconds patience_for_a_region{0.3};
constexpr Seconds patience_for_the_model{4};
constexpr int runs_in_a_race = 16;
/// More than rounding explains. Such a form has met a fault of the runtime.
constexpr double largest_drift = 1e-3;

/// For any element of the whole model's outputs, as a share of its size and the output's.
constexpr double largest_final_drift = 5e-4;

bool agree(const Outputs& before, const Outputs& after) {
  for (size_t i = 0; i < before.size(); ++i) {
    Distance distance;
    distance.add(before[i], after[i]);
    const double epsilon = before[i].tensors.empty() ? 0 : epsilon_of(before[i].tensors[0]->type);
    if (!(distance.error() <= std::max(largest_drift, 8 * epsilon))) return false;
  }
  return true;
}

/// Returns the keys of the sites at which a rule has fired.
HashSet<uint32_t> follow(Rewriting& rewriting, Plan plan) {
  HashSet<uint32_t> fired;
  rewriting.permit = [&](const Rule& rule, Node& node) {
    const auto found = plan.find(site_key(node));
    return found != plan.end() && found->second == &rule;
  };
  rewriting.run(Stage::narrow, [&](const Description& rule, const Replacement& replacement,
                                   std::span<Node* const> /*matched*/) {
    for (const Node* root : replacement.roots) {
      if (rule.is_tuned() && plan.erase(site_key(*root)) > 0) fired.insert(site_key(*root));
    }
  });
  rewriting.permit = {};
  return fired;
}

double bulk_of(const Region& region, const Recording& recording) {
  double data = 0;
  double weights = 1;
  for (const Value* input : Part::inputs_of(region.nodes))
    data += static_cast<double>(recording.at(input->id)->size());
  for (const Node* node : region.matched) {
    for (const Value* input : node->inputs)
      weights += input && input->constant ? static_cast<double>(input->constant->size()) : 0;
  }
  return data * std::sqrt(weights);
}

}  // namespace

std::vector<std::vector<std::string>> take_step(const Task& task, Rewriting& rewriting,
                                                const Decisions::Step& step) {
  const std::vector<Node*> nodes = sorted_nodes(*rewriting.model().graph);
  Plan plan;
  std::vector<std::vector<std::pair<uint32_t, std::string>>> sites;
  for (const Decisions::Choice& choice : step) {
    const auto rule =
        std::ranges::find(task.rules.rules, choice.rule, [](const auto& each) { return each->id; });
    if (rule == task.rules.rules.end() || !(*rule)->is_tuned() || !task.selection.includes(**rule))
      throw InputError(fmt::format("\"{}\" is no choice of this run", choice.rule));
    sites.emplace_back();
    for (const size_t place : choice.places) {
      if (place >= nodes.size()) throw InputError(fmt::format("there is no node {}", place));
      plan[site_key(*nodes[place])] = rule->get();
      sites.back().emplace_back(site_key(*nodes[place]), nodes[place]->describe());
    }
  }
  const HashSet<uint32_t> fired = follow(rewriting, std::move(plan));
  std::vector<std::vector<std::string>> names(step.size());
  for (size_t i = 0; i < step.size(); ++i) {
    for (auto& [key, name] : sites[i]) {
      if (fired.contains(key)) names[i].push_back(std::move(name));
    }
  }
  return names;
}

ChoiceSearch::ChoiceSearch(const Task& task, Rewriting& rewriting, const Reference* reference,
                           Feed feed, int threads, Clock::time_point deadline)
    : task_(task),
      rewriting_(rewriting),
      runtime_(rewriting.runner().runtime()),
      reference_(reference),
      feed_(std::move(feed)),
      threads_(threads),
      deadline_(deadline) {
  for (const auto& rule : task.rules.rules) {
    if (rule->is_tuned() && !rule->message && task.selection.includes(*rule))
      rules_.push_back(rule.get());
  }
}

bool ChoiceSearch::has_time_for(Seconds work) {
  const bool has_time = Clock::now() + work < deadline_;
  ran_out_of_time_ |= !has_time;
  return has_time;
}

Decisions::Step ChoiceSearch::next_step() {
  std::vector<Chain> chains = find_chains(rules_, rewriting_.catalog());
  std::erase_if(chains, [](const Chain& chain) {
    return std::ranges::any_of(Part::inputs_of(chain.whole.nodes), [](const Value* input) {
      return input->facts.container != nullptr;
    });
  });
  if (chains.empty() || !has_time_for(2 * load_time_ + runs_in_a_race * run_time_)) return {};
  task_.announce("tuning: running the model");
  if (!current_) {
    const Clock::time_point start = Clock::now();
    current_.emplace(runtime_, rewriting_.runnable(), feed_, threads_);
    load_time_ = Clock::now() - start;
    run_time_ = current_->time();
    if (!task_.narrows() && agree(current_->outputs(), current_->run()))
      first_outputs_ = current_->outputs();
  }
  std::vector<const Value*> inputs;
  for (const Chain& chain : chains) {
    for (const Region& link : chain.links)
      std::ranges::copy(Part::inputs_of(link.nodes), std::back_inserter(inputs));
  }
  TensorStore store;
  const Recording recording = record(runtime_, rewriting_.runnable(), inputs, feed_, store);
  // If time runs out, what is left is what matters least.
  std::multimap<double, const Chain*, std::greater<>> by_bulk;
  for (const Chain& chain : chains) by_bulk.emplace(bulk_of(chain.whole, recording), &chain);
  std::vector<Proposal> proposals;
  for (size_t done = 0; const Chain* chain : by_bulk | std::views::values) {
    task_.announce(fmt::format("tuning: region {} of {}", ++done, chains.size()));
    std::ranges::copy(propose(*chain, recording), std::back_inserter(proposals));
  }
  std::erase_if(proposals, [&](const Proposal& each) {
    return given_up_.contains({each.region->rule, site_key(*each.region->sites[0])});
  });
  for (Decisions::Step step; !(step = best_of(proposals)).empty(); goes_singly_ = true) {
    if (goes_singly_) step.resize(1);
    const Finding finding = confirm(step);
    if (finding == Finding::faster) return step;
    if (!has_time_for(load_time_ + runs_in_a_race * run_time_)) break;
    if (step.size() == 1) give_up(step[0].rule, finding == Finding::other_outputs, proposals);
  }
  return {};
}

/// A model magnifies rounding in its early layers most, so the later regions get another chance.
void ChoiceSearch::give_up(const std::string& rule, bool only_earlier_half,
                           std::vector<Proposal>& proposals) {
  const auto own = std::ranges::stable_partition(
      proposals, [&](const Proposal& each) { return each.region->rule->id != rule; });
  std::ranges::stable_sort(own, std::greater(),
                           [](const Proposal& each) { return each.region->sites[0]->order; });
  const auto first_dropped = own.begin() + (only_earlier_half ? std::ssize(own) / 2 : 0);
  for (const Proposal& each : std::span(first_dropped, own.end())) {
    for (const Node* site : each.region->sites)
      given_up_.emplace(each.region->rule, site_key(*site));
  }
  proposals.erase(first_dropped, own.end());
}

bool ChoiceSearch::keeps_outputs(Rewriting& trial, const Outputs& outputs) const {
  for (size_t i = 0; i < first_outputs_.size(); ++i) {
    const auto is_near = [](const TensorPtr& was, const TensorPtr& now) {
      const double limit = std::max(largest_final_drift, 8 * epsilon_of(was->type));
      return !find_difference(*was, *now, {limit, limit * typical_magnitude(*was)});
    };
    if (!std::ranges::equal(first_outputs_[i].tensors, outputs[i].tensors, is_near)) return false;
  }
  return !reference_ || !reference_->judge(trial.runnable(), true).difference;
}

/// The chain as a whole, or those of its links that gain alone.
std::vector<ChoiceSearch::Proposal> ChoiceSearch::propose(const Chain& chain,
                                                          const Recording& recording) {
  const Seconds together = saving_in(chain.whole, recording);
  std::vector<Proposal> alone;
  Seconds sum{};
  for (const Region& link : chain.links) {
    const Seconds saving = saving_in(link, recording);
    if (saving > Seconds{}) alone.push_back({&link, saving});
    sum += saving;
  }
  // Links share their surroundings, so their sum promises too much.
  if (together > 0.9 * sum) return {{&chain.whole, together}};
  return alone;
}

Seconds ChoiceSearch::saving_in(const Region& region, const Recording& recording) {
  std::string kind = region.kind(recording);
  if (const auto known = savings_.find(kind); known != savings_.end()) return known->second;
  if (!has_time_for(load_time_ + 2 * runs_in_a_race * run_time_)) return {};
  return savings_[std::move(kind)] = time_region(region, recording);
}

Seconds ChoiceSearch::time_region(const Region& region, const Recording& recording) try {
  Part part(rewriting_.model(), region.nodes, region.results());
  const Feed feed = part.feed(recording);
  part.declare_sizes(recording);
  Plan plan;
  for (const Node* site : region.sites) plan[part.outputs.at(site_key(*site))] = region.rule;
  // Cut out, it may be simplified further, and that is no gain of the choice.
  Rewriting plain(&rewriting_, std::move(part.model));
  Rewriting changed(&plain);
  if (follow(changed, std::move(plan)).empty()) return {};
  plain.run(Stage::narrow);
  Contender before(runtime_, plain.runnable(), feed, threads_);
  Contender after(runtime_, changed.runnable(), feed, threads_);
  if (!agree(before.outputs(), after.outputs())) return {};
  const Race result = race(before, after, share_worth_a_change, patience_for_a_region);
  return result.is_won ? result.before * (1 - result.share) : Seconds{};
} catch (const RuntimeError&) {
  return {};
}

/// Where two would replace one node, the one that saves more. The best rule comes first.
Decisions::Step ChoiceSearch::best_of(std::vector<Proposal> proposals) const {
  std::ranges::stable_sort(proposals, std::greater(), &Proposal::saving);
  HashMap<const Node*, size_t> positions;
  for (const Node* node : sorted_nodes(*rewriting_.model().graph))
    positions.emplace(node, positions.size());
  HashSet<const Node*> taken;
  std::map<std::string, Decisions::Choice> by_rule;
  for (const auto& [region, saving] : proposals) {
    if (std::ranges::any_of(region->matched,
                            [&](const Node* node) { return taken.contains(node); }))
      continue;
    taken.insert(region->matched.begin(), region->matched.end());
    Decisions::Choice& choice = by_rule[region->rule->id];
    choice.rule = region->rule->id;
    choice.share -= saving / run_time_;
    for (const Node* site : region->sites) choice.places.push_back(positions.at(site));
  }
  Decisions::Step step;
  for (Decisions::Choice& choice : by_rule | std::views::values) {
    std::ranges::sort(choice.places);
    if (choice.share < share_of_a_faster_model) step.push_back(std::move(choice));
  }
  std::ranges::stable_sort(step, {}, &Decisions::Choice::share);
  return step;
}

/// Times the whole model with the step, and shares what that gains among the step's choices.
ChoiceSearch::Finding ChoiceSearch::confirm(Decisions::Step& step) try {
  task_.announce("tuning: timing the whole model");
  Rewriting trial(&rewriting_);
  take_step(task_, trial, step);
  Contender changed(runtime_, trial.runnable(), feed_, threads_);
  if (!keeps_outputs(trial, changed.outputs())) return Finding::other_outputs;
  const Seconds left = deadline_ - Clock::now();
  const Race result = race(current_.value(), changed, share_of_a_faster_model,
                           std::min(left, patience_for_the_model));
  if (!result.is_won) return Finding::no_faster;
  double promised = 0;
  for (const Decisions::Choice& choice : step) promised += 1 - choice.share;
  for (Decisions::Choice& choice : step)
    choice.share = std::pow(result.share, (1 - choice.share) / promised);
  current_ = std::move(changed);
  run_time_ = result.before * result.share;
  return Finding::faster;
} catch (const RuntimeError&) {
  return Finding::other_outputs;
}

}  // namespace rewrite
