#pragma once

// Of one formula. They keep a launch's arguments under CUDA's 4 KiB.
namespace rewrite::kernels {

constexpr int max_inputs = 12;
constexpr int max_outputs = 8;
constexpr int max_attributes = 16;
constexpr int max_reductions = 8;
/// After neighbours that broadcast alike are merged.
constexpr int max_axes = 16;

}  // namespace rewrite::kernels
