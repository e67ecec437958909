#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "interpreter/graph/tensor.h"

namespace rewrite {

struct Graph;

/// ONNX's AttributeProto.AttributeType. Other kinds are carried by their number.
enum class AttributeKind : int32_t {
  unknown = 0,
  real = 1,
  integer = 2,
  string = 3,
  tensor = 4,
  graph = 5,
  reals = 6,
  integers = 7,
  strings = 8,
  tensors = 9,
  graphs = 10,
};

struct Attribute {
  /// Inside a function: whatever the caller gives for this attribute.
  struct Reference {
    std::string_view name;
    bool operator==(const Reference&) const = default;
  };
  /// `monostate` stands for a kind that is not interpreted, and lives only in `source`.
  using Payload = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, std::vector<TensorPtr>,
                               std::vector<Graph*>, Reference>;

  std::string name;
  AttributeKind kind = AttributeKind::unknown;
  Payload payload;
  /// The AttributeProto that this was read from, for the fields that pass through.
  std::string_view source;

  static Attribute of(std::string name, int64_t number) {
    return {std::move(name), AttributeKind::integer, number};
  }
  static Attribute of(std::string name, float number) {
    return {std::move(name), AttributeKind::real, number};
  }
  static Attribute of(std::string name, std::string text) {
    return {std::move(name), AttributeKind::string, std::move(text)};
  }
  static Attribute of(std::string name, std::vector<int64_t> numbers) {
    return {std::move(name), AttributeKind::integers, std::move(numbers)};
  }
  static Attribute of(std::string name, std::vector<float> numbers) {
    return {std::move(name), AttributeKind::reals, std::move(numbers)};
  }
  static Attribute of(std::string name, TensorPtr tensor) {
    return {std::move(name), AttributeKind::tensor, std::vector{std::move(tensor)}};
  }

  template <class T>
  const T* get() const {
    return std::get_if<T>(&payload);
  }
  /// Null unless it holds exactly one tensor.
  TensorPtr tensor() const;
  /// Bit for bit. Different graph objects are never the same.
  bool same_value(const Attribute& other) const;
};

}  // namespace rewrite
