#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace rewrite {

/// A node that `--float16` narrows.
struct NarrowingSite {
  uint32_t node = 0;
  /// Sites of one kind play the same part in their layers.
  std::string kind;
  std::string name;
  /// What is lost by leaving it wide: the bytes of its weights, and a little for its Casts.
  int64_t worth = 0;
};

/// The error of the model in which just the marked sites are narrow. It may be infinite.
using ErrorMeter = absl::FunctionRef<double(const std::vector<bool>& is_narrow)>;

/// Which sites can be narrow with an error of at most `budget`, given that not all can. None, if
/// that is the only choice that it finds.
std::vector<bool> fit_budget(std::span<const NarrowingSite> sites, double budget,
                             ErrorMeter measure);

}  // namespace rewrite
