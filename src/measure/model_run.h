#pragma once

#include <optional>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/runnable.h"

namespace rewrite {

using Outputs = std::vector<Session::Output>;

/// A model in the runtime, made fit to be compared with another: random operators get a seed that a
/// rewrite does not change.
class ModelRun {
 public:
  enum class Way : uint8_t {
    /// Node by node, as it is written.
    as_written,
    /// The same with float16 rounded after each node, as on a GPU.
    rounded,
    /// As users run it, with the runtime's own optimisations.
    optimised,
  };

  /// The model needs its facts, and must outlive this.
  ModelRun(const Runtime& runtime, const Model& model, Way way);

  /// Throws RuntimeError.
  Outputs run(const Feed& feed);
  int64_t random_count() const { return random_count_; }

 private:
  void seed(Node& node);
  Node& new_spacer(Value& value, const Node& beside);

  const Runtime& runtime_;
  Model model_;
  Way way_;
  int64_t random_count_ = 0;
  std::optional<Runnable> runnable_;
  std::optional<Session> session_;
};

}  // namespace rewrite
