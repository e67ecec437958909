#pragma once

#include <span>
#include <vector>

#include "interpreter/graph/hash_map.h"
#include "src/measure/feeds.h"
#include "src/measure/model_run.h"

// Trying a few nodes of a model alone, on the inputs that they get in the whole.
namespace rewrite {

/// Runs a model for values of its main graph in place of its outputs.
class Probe {
 public:
  /// The model must outlive this.
  Probe(const Runtime& runtime, const Model& model, std::span<const Value* const> values);
  /// One for each of the values. Throws RuntimeError.
  std::vector<TensorPtr> run(const Feed& feed);

 private:
  Model model_;
  std::optional<ModelRun> run_;
};

/// What values were on one sample, by id.
using Recording = HashMap<uint32_t, TensorPtr>;

/// Large tensors go to `store`. Throws RuntimeError.
Recording record(const Runtime& runtime, const Model& model, std::span<const Value* const> values,
                 const Feed& feed, TensorSource& store);

/// Some nodes as a model of their own, which shares their weights and text.
struct Part {
  /// The nodes are in order, have no bodies, and need not be linked.
  Part(const Model& whole, std::span<Node* const> nodes, std::span<Value* const> results);

  /// What the nodes read and none of them makes, constants aside.
  static std::vector<const Value*> inputs_of(std::span<Node* const> nodes);
  Feed feed(const Recording& recording) const;
  /// Declares the inputs with their recorded sizes, as the runtime fuses only where it knows that
  /// sizes are equal. The facts stay as they are.
  void declare_sizes(const Recording& recording);

  Model model;
  /// For each node's first output in the whole, by id, that in the part.
  HashMap<uint32_t, uint32_t> outputs;

 private:
  std::vector<uint32_t> input_ids_;
};

}  // namespace rewrite
