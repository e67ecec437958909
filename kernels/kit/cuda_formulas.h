#pragma once

#include "kernels/kit/plan.h"

namespace rewrite::kernels {

using Launcher = void (*)(const Job& job, void* stream);

/// In the order of `for_each_formula`.
std::vector<Launcher> cuda_launchers();

}  // namespace rewrite::kernels
