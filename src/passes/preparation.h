#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "interpreter/facts/catalog.h"

// What is done to a model on request, before any rule runs. All of these throw InputError.
namespace rewrite {

/// Pins nodes and values, by name or else by glob, with their producers. `with_readers` pins the
/// nodes that read such a weight too.
void keep_named(Model& model, const std::vector<std::string>& names, bool with_readers);

/// Fixes the shapes of inputs, and symbolic dimensions, in the declared inputs. A symbol that
/// an input shape fixes is fixed everywhere.
void fix_sizes(Model& model, const std::map<std::string, std::vector<int64_t>>& input_shapes,
               std::map<std::string, int64_t> dims);
/// Writes the sizes that have become known into all declarations but the inputs', and takes out the
/// symbols that are gone. The model needs its facts.
void declare_known_sizes(Model& model);

/// Marks the outputs that are declared with a size which does not follow from the inputs, as a
/// trace leaves them. Returns a warning for each that certainly does not. The model needs its
/// facts.
std::vector<std::string> mark_misdeclared_outputs(Model& model);
/// Declares the sizes of outputs that are proved to be others than the model said.
void correct_declared_outputs(Model& model);

/// Replaces calls of the model's own functions with their bodies. Returns how many.
int64_t inline_functions(Model& model);

/// Returns the operators of ONNX's domain that are not ONNX's, which are carried over as they are.
std::set<std::string> convert_opset(Model& model, int64_t opset, const Declarations& declarations);

}  // namespace rewrite
