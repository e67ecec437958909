#pragma once

#include "src/lint/proof/original.h"
#include "src/lint/search/instance.h"

namespace rewrite::proof {

/// The graph that a solution describes, with the inputs that it names. Empty if that is too large,
/// or cannot be written.
std::optional<Instance> instance_of(World& world, const Original& original,
                                    const Solution& solution);

}  // namespace rewrite::proof
