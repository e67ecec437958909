#include "src/runtime/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "interpreter/codec/encode.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/model/save.h"
#include "src/runtime/comparison.h"

namespace rewrite {
namespace {

constexpr uint64_t largest_in_memory = 1 << 30;

/// A model made fit to be compared, for as long as this lives.
class Instrumented {
 public:
  explicit Instrumented(Model& model) : model_(model) {
    std::vector<Node*> nodes = all_sorted_nodes(*model.graph);
    for (const Function& function : model.functions)
      std::ranges::copy(all_sorted_nodes(*function.body), std::back_inserter(nodes));
    for (Node* node : nodes) {
      if (is_random(*node, model.opset())) seed(*node);
      if (node->op->is("Cast") && node->input(0) && node->inputs[0]->producer &&
          node->inputs[0]->producer->op->is("Cast"))
        separate(*node);
    }
    if (encode_model(model).size() > largest_in_memory) {
      folder_ = unused_sibling(std::filesystem::temp_directory_path() / "model");
      std::filesystem::create_directory(folder_);
      StagedModel staged(folder_ / "model.onnx");
      staged.write(model, {.external_data = true});
      staged.commit();
    }
  }

  ~Instrumented() {
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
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
    if (!session_)
      session_ = folder_.empty() ? Session::from_bytes(encode_model(model_).flatten(), 0)
                                 : Session::from_file(folder_ / "model.onnx", 0);
    TensorSource memory;
    return session_->run(feed, memory);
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

  void separate(Node& cast) {
    Node* spacer = model_.new_node(Operator::get("Identity"), {cast.inputs[0]}, cast.scope);
    spacer->order = cast.order;
    model_.link(*spacer);
    Model::set_input(cast, 0, model_.add_output(*spacer, "between_casts"));
    spacers_.push_back(spacer);
  }

  Model& model_;
  std::vector<Node*> seeded_;
  std::vector<Node*> spacers_;
  int64_t random_count_ = 0;
  Path folder_;
  std::optional<Session> session_;
};

/// By the coarsest type that the model computes in.
double tolerance_for(const Model& model, bool exact) {
  double epsilon = 0;
  for_each_node(*model.graph, [&](const Node& node) {
    const bool computes = !node.op->is("Cast") && node.output(0);
    if (computes) epsilon = std::max(epsilon, epsilon_of(node.outputs[0]->facts.type));
  });
  if (epsilon > epsilon_of(ElementType::float32)) return exact ? 2 * epsilon : 20 * epsilon;
  return exact ? 1e-5 : 2e-4;
}

}  // namespace

Reference::Reference(Model& model, std::optional<Sample> given, bool exact)
    : tolerance_(tolerance_for(model, exact)) {
  Instrumented instrumented(model);
  seeded_count_ = instrumented.random_count();
  if (given) {
    require_fitting(model, *given);
    runs_.push_back({*given, instrumented.run(given->feed)});
    return;
  }
  std::optional<RuntimeError> first_error;
  const auto attempt = [&](Recipe recipe) {
    try {
      Sample sample = make_sample(model, recipe);
      runs_.push_back({sample, instrumented.run(sample.feed)});
      return true;
    } catch (const RuntimeError& error) {
      if (!first_error) first_error.emplace(error);
      return false;
    }
  };
  // Sizes may have to be equal, or large enough for a network's strides.
  for (const auto& [small, large, step] :
       {std::tuple(2, 5, 1), {2, 5, 0}, {32, 64, 0}, {1, 1, 0}}) {
    for (const bool tame : {false, true}) {
      if (!runs_.empty() || !attempt({small, step, tame})) continue;
      if (large != small) attempt({large, step, tame});
      if (small != 1) attempt({1, 0, tame});
      if (!tame) attempt({small + 1, step, true});
    }
  }
  if (runs_.empty() && first_error)
    throw RuntimeError(first_error->what(), first_error->unsupported);
}

std::optional<std::string> Reference::compare(const Run& run,
                                              const std::vector<Session::Output>& actual) const {
  for (size_t i = 0; i < run.outputs.size(); ++i) {
    const std::vector<TensorPtr>& expected = run.outputs[i].tensors;
    std::optional<std::string> difference;
    if (expected.size() != actual[i].tensors.size()) difference = "it has another number of items";
    for (size_t k = 0; k < expected.size() && !difference; ++k) {
      const double tolerance = std::max(tolerance_, 2 * epsilon_of(expected[k]->type));
      difference =
          rewrite::find_difference(*expected[k], *actual[i].tensors[k],
                                   {tolerance, tolerance * typical_magnitude(*expected[k])});
    }
    if (difference)
      return fmt::format("output \"{}\" differs at {}: {}", run.outputs[i].name, run.sample.label,
                         *difference);
  }
  return std::nullopt;
}

std::optional<std::string> Reference::find_difference(Model& model) const {
  Instrumented instrumented(model);
  for (const Run& run : runs_) {
    try {
      if (auto difference = compare(run, instrumented.run(run.sample.feed))) return difference;
    } catch (const RuntimeError& error) {
      return fmt::format("the rewritten model does not run at {}: {}", run.sample.label,
                         error.what());
    }
  }
  return std::nullopt;
}

std::vector<std::string> Reference::labels() const {
  std::vector<std::string> all;
  all.reserve(runs_.size());
  for (const Run& run : runs_) all.push_back(run.sample.label);
  return all;
}

}  // namespace rewrite
