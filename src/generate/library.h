#pragma once

#include <string>
#include <vector>

#include "interpreter/language/pack.h"
#include "src/model/files.h"

namespace rewrite {

struct KernelRequest {
  /// Globs over the names of operators.
  std::vector<std::string> only;
  std::vector<std::string> disable;
  /// Either may be empty.
  Path library;
  Path source;
  /// The installed files that every library is built with.
  Path kit;
};

struct KernelResult {
  std::vector<std::string> operators;
  bool has_cuda = false;
};

/// For the operators that the packs define and store. Throws Error or InputError.
KernelResult generate_kernels(const RuleSet& rules, const KernelRequest& request);

}  // namespace rewrite
