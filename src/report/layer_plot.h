#pragma once

#include <span>
#include <string>

#include "src/pipeline/summary.h"

namespace rewrite {

/// A section of the HTML report with each layer's error against its time. Empty if none was
/// measured.
std::string plot_layers(std::span<const Summary::Narrowing::Layer> layers);

}  // namespace rewrite
