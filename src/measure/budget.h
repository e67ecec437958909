#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "src/pipeline/narrowing.h"

namespace rewrite {

/// The error of the model in which just the marked sites are narrow. It may be infinite.
using ErrorMeter = absl::FunctionRef<double(const std::vector<bool>& is_narrow)>;

/// Which sites can be narrow with an error of at most `budget`, given that not all can. None, if
/// that is the only choice that it finds.
std::vector<bool> fit_budget(std::span<const NarrowingSite> sites, double budget,
                             ErrorMeter measure);

}  // namespace rewrite
