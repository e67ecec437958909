#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string_view>
#include <vector>

#include "interpreter/graph/model.h"

// Symbolic sizes as tensors.
namespace rewrite {

/// Adds a node and gives its output, or null. Gather and Concat work on axis 0.
using EmitNode = absl::FunctionRef<Value*(std::string_view op, std::vector<Value*> inputs)>;

/// An int64 vector of these sizes, computed from the shapes of `sources`. Null if they do not tell.
Value* compute_sizes(std::span<const Dim> sizes, std::span<Value* const> sources, Model& model,
                     EmitNode emit);

/// A constant target that reshapes a tensor of the shape `from` to these sizes, also where one is
/// 0.
std::optional<std::vector<int64_t>> constant_target(const std::optional<Shape>& from,
                                                    std::span<const Dim> sizes);

}  // namespace rewrite
