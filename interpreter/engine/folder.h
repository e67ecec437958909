#pragma once

#include <optional>
#include <span>
#include <vector>

#include "interpreter/facts/catalog.h"

namespace rewrite {

/// Computes one node. The program around this library supplies it.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// Null stands for an omitted input or output. Empty if the node cannot be run.
  virtual std::optional<std::vector<TensorPtr>> evaluate(const Node& node, int64_t opset,
                                                         std::span<const TensorPtr> inputs) = 0;

  /// Gives a result that the model will keep a place where it costs no memory.
  virtual TensorPtr hold(TensorPtr result) { return result; }
};

/// Of the operators that do heavy arithmetic on weights. They are always folded, and never written.
constexpr std::string_view weights_domain = "weights";

constexpr int64_t default_fold_limit = 1 << 20;

/// Computes nodes whose inputs are all constant, within a budget.
class Folder {
 public:
  /// One result may be as large as its inputs together, or else `limit` bytes.
  Folder(Catalog& catalog, Evaluator& evaluator, int64_t limit = default_fold_limit);

  /// Whether the node may be computed now, and its results are known to fit the budget.
  bool can_fold(const Node& node, std::span<const Facts> outputs) const;
  /// An upper bound on the size of the results, or nothing if none is known.
  static std::optional<int64_t> output_bytes(const Node& node, std::span<const Facts> outputs);
  /// Empty if it cannot be evaluated.
  std::optional<std::vector<TensorPtr>> fold(const Node& node, std::span<const Facts> outputs);

  /// The same for an operator of `weights_domain`.
  std::optional<std::vector<TensorPtr>> fold_weights(const Node& node);
  /// For those results of `fold` that are not just a step toward others.
  TensorPtr hold(TensorPtr result) { return evaluator_.hold(std::move(result)); }

 private:
  std::optional<std::vector<TensorPtr>> compute(const Node& node, std::span<const Facts> outputs);

  Catalog& catalog_;
  Evaluator& evaluator_;
  int64_t limit_;
};

/// Of a node whose inputs are all constant.
bool has_finite_inputs(const Node& node);
std::vector<Facts> output_facts(const Node& node);
/// The tensor whose every element the facts give, or null.
TensorPtr known_tensor(const Facts& facts);

}  // namespace rewrite
