#pragma once

#include <string>
#include <string_view>

#include "interpreter/graph/error.h"

// The services of libonnx that work on whole messages. They take and give encoded bytes, which
// keeps its headers out of the rest of the tree.
namespace rewrite {

class TextError : public InputError {
 public:
  TextError(const std::string& cause, size_t at) : InputError(cause), offset(at) {}
  /// Where in the text it went wrong.
  size_t offset;
};

/// Parses ONNX text. A graph without a model header gets `default_opset`, and version 1 of any
/// other domain that it uses.
std::string parse_model_text(std::string_view text, int64_t default_opset);
std::string parse_function_text(std::string_view text);

/// These throw InputError with libonnx's reason.
void check_model_bytes(const std::string& model);
std::string convert_model_bytes(const std::string& model, int64_t opset);

/// The oldest IR version that goes with an opset.
int64_t ir_version_for(int64_t opset);

}  // namespace rewrite
