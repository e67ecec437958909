#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rewrite {

/// The name of an operator. There is one object for each, so pointers compare.
struct Operator {
  std::string domain;  // empty for ONNX's own
  std::string name;
  uint32_t index = 0;  // dense, for tables

  static const Operator* get(std::string_view name, std::string_view domain = "");
  bool is(std::string_view onnx_name) const { return name == onnx_name && domain.empty(); }
  std::string full_name() const { return domain.empty() ? name : domain + "." + name; }
};

/// ONNX's own domain has two spellings.
inline std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

}  // namespace rewrite
