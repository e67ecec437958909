#include "interpreter/codec/libonnx.h"

#include "interpreter/codec/libonnx_layout.h"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/version_converter/convert.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

namespace rewrite {
namespace {

constexpr int max_bracket_nesting = 256;

/// The parser makes its tables on first use, behind guards that ThreadSanitizer cannot see.
std::mutex parser_mutex;

class Parser : public onnx::OnnxParser {
 public:
  using OnnxParser::OnnxParser;

  template <class Proto>
  Proto parse_all() {
    require_shallow();
    const std::scoped_lock lock(parser_mutex);
    Proto proto;
    std::string cause;
    try {
      const onnx::Common::Status status = Parse(proto);
      if (!status.IsOK())
        cause = status.ErrorMessage().substr(status.ErrorMessage().rfind('\n') + 1);
    } catch (const std::exception& error) {
      cause = std::string("cannot read this value (") + error.what() + ")";
    }
    if (cause.empty() && !EndOfInput()) cause = "unexpected text after the end";
    if (!cause.empty()) throw TextError(cause, next_ - start_);
    return proto;
  }

 private:
  /// libonnx's parser recurses without a limit.
  void require_shallow() const {
    int depth = 0;
    for (const char* at = start_; at < end_; ++at) {
      if (*at == '#') at = std::find(at, end_ - 1, '\n');
      if (*at == '"') {
        for (++at; at < end_ && *at != '"'; ++at) at += *at == '\\' && at + 1 < end_;
        if (at == end_) return;
      }
      if (*at == '(' || *at == '{') ++depth;
      if (*at == ')' || *at == '}') depth = std::max(depth - 1, 0);
      if (depth > max_bracket_nesting)
        throw TextError("brackets are nested deeper than the limit of 256", at - start_);
    }
  }
};

void collect_domains(const onnx::GraphProto& graph, std::set<std::string>& domains) {
  for (const onnx::NodeProto& node : graph.node()) {
    domains.insert(node.domain());
    for (const onnx::AttributeProto& attribute : node.attribute())
      collect_domains(attribute.g(), domains);
  }
}

template <class Work>
auto with_model(const std::string& bytes, const Work& work) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw InputError("libonnx cannot read the model");
  try {
    return work(model);
  } catch (const std::exception& error) {
    // What comes before this is a place in libonnx's source.
    constexpr std::string_view start = "` failed: ";
    const std::string message = error.what();
    const size_t at = message.find(start);
    throw InputError(at == std::string::npos ? message : message.substr(at + start.size()));
  }
}

}  // namespace

std::string parse_model_text(std::string_view text, int64_t default_opset) {
  const std::string terminated(text);
  auto model = Parser(terminated.c_str()).parse_all<onnx::ModelProto>();
  if (model.opset_import().empty()) {
    std::set<std::string> domains{""};
    collect_domains(model.graph(), domains);
    for (const std::string& domain : domains) {
      onnx::OperatorSetIdProto& opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(domain.empty() ? default_opset : 1);
    }
  }
  if (!model.has_ir_version())
    model.set_ir_version(std::max<int64_t>(10, ir_version_for(model.opset_import(0).version())));
  return model.SerializeAsString();
}

std::string parse_function_text(std::string_view text) {
  const std::string terminated(text);
  return Parser(terminated.c_str()).parse_all<onnx::FunctionProto>().SerializeAsString();
}

void check_model_bytes(const std::string& model) {
  with_model(model, [](const onnx::ModelProto& proto) { onnx::checker::check_model(proto, true); });
}

std::string convert_model_bytes(const std::string& model, int64_t opset) {
  return with_model(model, [&](const onnx::ModelProto& proto) {
    return onnx::version_conversion::ConvertVersion(proto, static_cast<int>(opset))
        .SerializeAsString();
  });
}

int64_t ir_version_for(int64_t opset) {
  // The first opsets of IR versions 4, 5 and so on.
  constexpr std::array first_opsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 3 + std::ranges::count_if(first_opsets, [&](int first) { return first <= opset; });
}

}  // namespace rewrite
