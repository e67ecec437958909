#include "src/runtime/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/runtime/comparison.h"
#include "src/runtime/runnable.h"

namespace rewrite {
namespace {

/// So that the original sees only numbers which the new type of an input can hold.
void round_inputs(const Bridge& bridge, Feed& feed) {
  for (const Bridge::Link& link : bridge.inputs) {
    if (const auto found = feed.find(link.source); found != feed.end())
      found->second = converted(converted(found->second, link.type), found->second->type);
  }
}

struct Squares {
  double change = 0;
  double whole = 0;

  void add(const Tensor& was, const Tensor& now) {
    if (was.dims != now.dims) change = INFINITY;
    for (int64_t i = 0, count = was.is_readable() && was.dims == now.dims ? was.size() : 0;
         i < count; ++i) {
      const double a = was.real_at(i);
      const double b = now.real_at(i);
      // A mask that has saturated still masks.
      if ((a < -1e8 && b < -3e4) ||
          (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))))
        continue;
      change += std::isfinite(a - b) ? (a - b) * (a - b) : INFINITY;
      whole += std::isfinite(a) ? a * a : 0;
    }
  }

  double error() const { return change == 0 ? 0 : std::sqrt(change / whole); }
};

/// A model made fit to be compared, for as long as this lives.
class Instrumented {
 public:
  /// With `rounds_halves`, float16 is rounded after each node, as on a GPU.
  Instrumented(const Runtime& runtime, Model& model, bool rounds_halves = false)
      : runtime_(runtime), model_(model) {
    std::vector<Node*> nodes = all_sorted_nodes(*model.graph);
    for (const Function& function : model.functions)
      std::ranges::copy(all_sorted_nodes(*function.body), std::back_inserter(nodes));
    for (Node* node : nodes) {
      if (is_random(*node, model.opset())) seed(*node);
      if (node->op->is("Cast") && node->input(0) && node->inputs[0]->producer &&
          node->inputs[0]->producer->op->is("Cast"))
        separate(*node);
    }
    for (Node* node : nodes) {
      for (Value* output : node->outputs) {
        if (rounds_halves && output && output->facts.type == ElementType::float16 &&
            !output->facts.container && !output->uses.empty())
          round(*output);
      }
    }
    runnable_.emplace(model);
  }

  ~Instrumented() {
    for (Node* node : seeded_) node->attributes.pop_back();
    for (Node* spacer : spacers_) {
      Model::move_uses(*spacer->outputs[0], *spacer->inputs[0]);
      model_.unlink(*spacer);
    }
  }
  Instrumented(const Instrumented&) = delete;
  Instrumented& operator=(const Instrumented&) = delete;

  int64_t random_count() const { return random_count_; }

  std::vector<Session::Output> run(const Feed& feed) {
    // A random operator's draws depend on the runs before, so each run then starts afresh.
    if (random_count_ > 0) session_.reset();
    if (!session_ && runnable_) session_ = runnable_->open(runtime_, {.threads = 0});
    TensorSource memory;
    return session_->run(feed_for(model_, feed), memory);
  }

 private:
  void seed(Node& node) {
    const bool is_dropout = node.op->is("Dropout");
    ++random_count_;
    if (node.attribute("seed") || (is_dropout && model_.opset() < 12)) return;
    // Its bytes in the file tell it from the others, and stay with it through every rewrite.
    const auto seed = static_cast<int64_t>(std::hash<std::string_view>{}(node.source) % 1'000'003);
    node.attributes.push_back(is_dropout ? Attribute::of("seed", seed)
                                         : Attribute::of("seed", static_cast<float>(seed)));
    seeded_.push_back(&node);
  }

  /// An Identity of the value, which is not linked yet.
  Node& new_spacer(Value& value, const Node& beside) {
    Node& spacer = *model_.new_node(Operator::get("Identity"), {&value}, beside.scope);
    spacer.order = beside.order;
    model_.add_output(spacer, "spacer");
    return *spacers_.emplace_back(&spacer);
  }

  void separate(Node& cast) {
    Node& spacer = new_spacer(*cast.inputs[0], cast);
    model_.link(spacer);
    Model::set_input(cast, 0, spacer.outputs[0]);
  }

  /// The CPU provider computes in float from one node to the next, and past a lone Identity too.
  void round(Value& value) {
    for (int i = 0; i < 2; ++i) {
      Node& spacer = new_spacer(value, *value.producer);
      Model::move_uses(value, *spacer.outputs[0]);
      model_.link(spacer);
    }
  }

  const Runtime& runtime_;
  Model& model_;
  std::vector<Node*> seeded_;
  std::vector<Node*> spacers_;
  int64_t random_count_ = 0;
  std::optional<Runnable> runnable_;
  std::optional<Session> session_;
};

}  // namespace

double Reference::tolerance_for(const Model& model, bool exact) {
  double epsilon = 0;
  for_each_node(*model.graph, [&](const Node& node) {
    const bool computes = !node.op->is("Cast") && node.output(0);
    if (computes) epsilon = std::max(epsilon, epsilon_of(node.outputs[0]->facts.type));
  });
  if (epsilon > epsilon_of(ElementType::float32)) return exact ? 2 * epsilon : 20 * epsilon;
  return exact ? 1e-5 : 2e-4;
}

Reference::Reference(const Runtime& runtime, Model& model, std::vector<Sample> given,
                     double tolerance, const Bridge* bridge)
    : runtime_(runtime), tolerance_(tolerance) {
  Instrumented instrumented(runtime, model);
  seeded_count_ = instrumented.random_count();
  const auto add = [&](Sample sample) {
    if (bridge) round_inputs(*bridge, sample.feed);
    std::vector<Session::Output> outputs = instrumented.run(sample.feed);
    runs_.push_back({std::move(sample), std::move(outputs)});
    if (bridge) cross(*bridge, runs_.back());
  };
  for (Sample& sample : given) add(std::move(sample));
  if (!runs_.empty()) return;
  std::optional<RuntimeError> first_error;
  const auto attempt = [&](const Recipe& recipe) {
    try {
      Sample sample = make_sample(model, recipe);
      const auto is_same = [&](const Run& run) { return run.sample.label == sample.label; };
      if (recipe.apart != Recipe::Apart::none && std::ranges::any_of(runs_, is_same)) return false;
      add(std::move(sample));
      return true;
    } catch (const RuntimeError& error) {
      if (!first_error) first_error.emplace(error);
      return false;
    }
  };
  for (const Recipe& first : first_recipes()) {
    if (!attempt(first)) continue;
    const auto vary = [&](int64_t size, int64_t step, bool tame, Recipe::Apart apart = {}) {
      attempt({size, step, tame, apart, first.with_cache});
    };
    if (first.size != 1) {
      vary(std::max(first.size + 3, 2 * first.size), first.step, first.tame);
      vary(1, 0, first.tame);
    }
    if (!first.tame) vary(first.size + 1, first.step, true);
    using enum Recipe::Apart;
    for (const auto apart : {within_an_input, between_inputs, all}) {
      if (!model.trusts_dim_names) vary(first.size, first.step, first.tame, apart);
    }
    break;
  }
  if (runs_.empty() && first_error)
    throw RuntimeError(first_error->what(), first_error->unsupported);
}

void Reference::cross(const Bridge& bridge, Run& run) {
  const auto output = [&](const std::string& name) {
    return std::ranges::find(run.outputs, name, &Session::Output::name);
  };
  Feed feed;
  for (const Bridge::Link& link : bridge.inputs) {
    const auto computed = output(link.source);
    if (run.sample.feed.contains(link.source)) feed[link.name] = run.sample.feed[link.source];
    if (computed != run.outputs.end() && computed->tensors.size() == 1)
      feed[link.name] = computed->tensors[0];
  }
  std::vector<Session::Output> outputs;
  outputs.reserve(bridge.outputs.size());
  for (const Bridge::Link& link : bridge.outputs)
    outputs.push_back({link.name, output(link.source)->tensors});
  run.sample.feed = std::move(feed);
  run.outputs = std::move(outputs);
}

double Reference::error_of(Model& model) const {
  Instrumented instrumented(runtime_, model, true);
  std::vector<Squares> sums(model.graph->outputs.size());
  for (const Run& run : runs_) {
    if (run.sample.is_apart) continue;
    const std::vector<Session::Output> actual = instrumented.run(run.sample.feed);
    for (size_t i = 0; i < sums.size(); ++i) {
      if (actual[i].tensors.size() != run.outputs[i].tensors.size()) return INFINITY;
      for (size_t k = 0; k < actual[i].tensors.size(); ++k)
        sums[i].add(*run.outputs[i].tensors[k], *actual[i].tensors[k]);
    }
  }
  double error = 0;
  for (const Squares& sum : sums) error = std::max(error, sum.error());
  return error;
}

const Sample& Reference::sample(std::string_view label) const {
  return std::ranges::find(runs_, label,
                           [](const Run& run) { return std::string_view(run.sample.label); })
      ->sample;
}

void Reference::compare(const Run& run, const std::vector<Session::Output>& actual,
                        Verdict& verdict) const {
  for (size_t i = 0; i < run.outputs.size() && !verdict.difference; ++i) {
    const std::vector<TensorPtr>& expected = run.outputs[i].tensors;
    std::optional<std::string> difference;
    if (expected.size() != actual[i].tensors.size()) difference = "it has another number of items";
    for (size_t k = 0; k < expected.size() && !difference; ++k) {
      const Tensor& was = *expected[k];
      const Tensor& now = *actual[i].tensors[k];
      const double tolerance = std::max(tolerance_, 2 * epsilon_of(was.type));
      const double typical = typical_magnitude(was);
      difference = find_difference(was, now, {tolerance, tolerance * typical});
      if (!difference)
        verdict.largest_error =
            std::max(verdict.largest_error, largest_error(was, now, {1, typical}));
    }
    if (difference) verdict.output = run.outputs[i].name;
    if (difference)
      verdict.difference = fmt::format("output \"{}\" differs at {}: {}", run.outputs[i].name,
                                       run.sample.label, *difference);
  }
}

Reference::Verdict Reference::judge(Model& model, std::string_view name) const {
  Instrumented instrumented(runtime_, model);
  Verdict verdict;
  for (const Run& run : runs_) {
    try {
      compare(run, instrumented.run(run.sample.feed), verdict);
    } catch (const RuntimeError& error) {
      // A fused kernel may lean on equal names, as long as it refuses other sizes.
      if (run.sample.is_apart) {
        verdict.refused = run.sample.label;
        continue;
      }
      verdict.difference =
          fmt::format("{} does not run at {}: {}", name, run.sample.label, error.what());
    }
    if (verdict.difference) {
      verdict.sample = run.sample.label;
      break;
    }
  }
  return verdict;
}

std::vector<std::string> Reference::labels() const {
  std::vector<std::string> all;
  all.reserve(runs_.size());
  for (const Run& run : runs_) all.push_back(run.sample.label);
  return all;
}

}  // namespace rewrite
