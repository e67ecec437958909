#pragma once

#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/session.h"

namespace rewrite {

/// What became of a model in a runtime that is a Python package.
struct ForeignRun {
  enum class Outcome : uint8_t { ran, refused, not_installed };
  Outcome outcome = Outcome::not_installed;
  /// The runtime's version, or why it refused.
  std::string words;
  std::vector<TensorPtr> outputs;
};

/// In a process of its own, as runtimes crash. The feed's tensors must fit .npy files. The Python
/// is that of REWRITE_PYTHON, or else the one that this program is installed for, or else the
/// PATH's.
ForeignRun run_elsewhere(const std::string& runtime, const Model& model, const Feed& feed,
                         bool with_definitions);

}  // namespace rewrite
