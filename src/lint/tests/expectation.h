#pragma once

#include "interpreter/facts/catalog.h"
#include "interpreter/language/rule_check.h"
#include "interpreter/language/source.h"

namespace rewrite {

/// Whether a model is the graph that a test's `expect` describes, up to the names of inner values.
/// Throws PackError, or TextError for a fault in ONNX text.
bool meets_expectation(Catalog& result, const Text& expect, const PackContext& context);

/// The lines of two texts, marked "-" where only the first has them and "+" where only the second.
std::string line_diff(std::string_view expected, std::string_view actual);

}  // namespace rewrite
