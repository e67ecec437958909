#pragma once

#include <optional>

#include "interpreter/graph/model.h"
#include "src/model/temporaries.h"
#include "src/runtime/session.h"

namespace rewrite {

/// A copy of a model in a form that the runtime can load: in memory, or a large one on disk.
class Runnable {
 public:
  explicit Runnable(Model& model);

  /// Throws RuntimeError.
  Session open(const Runtime& runtime, const Session::Setup& setup) const;

 private:
  std::string bytes_;
  std::optional<Temporary> folder_;
};

}  // namespace rewrite
