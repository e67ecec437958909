#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "interpreter/facts/catalog.h"

// What is done to a model on request, before any rule runs. All of these throw InputError.
namespace rewrite {

/// Pins nodes and values, by name, with their producers.
void keep_named(Model& model, const std::vector<std::string>& names);

/// Fixes the shapes of inputs, and symbolic dimensions, in the declared interface. A symbol that
/// an input shape fixes is fixed everywhere.
void fix_sizes(Model& model, const std::map<std::string, std::vector<int64_t>>& input_shapes,
               std::map<std::string, int64_t> dims);
/// Writes the sizes that have become known into the declared outputs. The model needs its facts.
void declare_known_outputs(Model& model);

/// Replaces calls of the model's own functions with their bodies. Returns how many.
int64_t inline_functions(Model& model);

void convert_opset(Model& model, int64_t opset, const Declarations& declarations);

}  // namespace rewrite
