#pragma once

#include <optional>
#include <string>

#include "interpreter/engine/rule_pass.h"
#include "src/lint/search/execution.h"
#include "src/lint/search/values.h"

namespace rewrite {

struct Outcome {
  enum class Kind : uint8_t {
    agrees,
    /// The original cannot run, or ONNX defines no result for it.
    no_evidence,
    /// The runtime has no kernel for the replacement.
    unsupported,
    differs,
    /// They differ, but not if ONNX's own functions take the place of the runtime's kernels.
    runtime_at_fault,
    /// They agree, but the runtime's optimiser spoils the rewritten graph and not the original.
    optimiser_at_fault,
  };
  Kind kind = Kind::no_evidence;
  std::string reason;
  /// The inputs and both results.
  std::string detail;
  /// Of an exact rule whose results agree but for that.
  bool changes_sign_of_zero = false;
  /// Every value of the inputs' types was tried.
  bool is_exhaustive = false;
  /// Of a lossy rule on ordinary inputs: the norm of the change over that of the original.
  std::optional<double> error;
};

/// What a rule promises of its results.
struct Claim {
  Numerics numerics;
  std::optional<Tolerance> tolerance;

  /// Made-up inputs do not meet an assumption, so with one only the types and shapes are compared.
  static Claim of(const Rule& rule) {
    return rule.assumes.empty() ? Claim{rule.numerics, rule.tolerance} : Claim{Numerics::lossy};
  }
};

struct Sampling {
  uint64_t seed = 0;
  /// Without it, only ordinary values.
  bool thorough = true;
  /// Whether to try every value, where the graphs are elementwise and the types are narrow.
  bool exhaustive = false;
  /// The rule's own numbers, past which a lossy one may go wrong.
  std::span<const double> bounds;
  /// Whether to run both graphs whole too, with the runtime's own optimisations on.
  bool optimised = true;
};

/// Runs a model before and after a rewrite on the inputs that a rule of these numerics must get
/// right. Without `after` it only finds out whether the model runs.
Outcome compare_runs(Catalog& before, Catalog* after, const Claim& claim, const FixedInputs& fixed,
                     NodeRunner& runner, Sampling sampling);

struct Application {
  int64_t count = 0;
  /// Why a replacement was dropped as contradictory.
  std::optional<std::string> contradiction;
};

/// Runs one rule alone on a model that has its facts. Throws NeverEnds.
Application apply_rule(const Rule& rule, Catalog& catalog, NodeRunner& runner, int64_t most);

}  // namespace rewrite
