#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"

namespace rewrite {

/// An input or output of an operator.
struct Formal {
  enum class Arity : uint8_t { single, optional, variadic };
  std::string name;
  /// Formals with the same variable have the same type. Empty where they need not.
  std::string type_variable;
  TypeSet types;
  Arity arity = Arity::single;
};

struct AttributeSpec {
  std::string name;
  AttributeKind kind = AttributeKind::unknown;
  bool required = false;
  std::optional<Attribute> fallback;
};

/// One version of an operator.
struct Schema {
  const Operator* op = nullptr;
  int64_t since = 1;
  bool deprecated = false;
  std::vector<Formal> inputs;
  std::vector<Formal> outputs;
  size_t min_inputs = 0;
  size_t max_inputs = 0;
  size_t min_outputs = 0;
  size_t max_outputs = 0;
  std::vector<AttributeSpec> attributes;
  /// Any attribute is allowed.
  bool open = false;
  /// libonnx's own schema; null for operators that it does not define.
  const void* native = nullptr;

  /// Null past the end.
  const Formal* input(size_t index) const;
  const Formal* output(size_t index) const;
  const AttributeSpec* attribute(std::string_view name) const;
  /// Of an elementwise operator. Such a version takes equal shapes, unless `broadcast` is set.
  bool predates_broadcasting() const { return since < (inputs.size() == 1 ? 8 : 7); }
};

/// The schema of an operator of which nothing is known but its name.
Schema open_schema(const Operator* op);

/// Why the node does not fit the schema in its counts, attributes or element types; else empty.
std::string find_misfit(const Node& node, const Schema& schema);

/// Whether an input that the schema requires is not there.
bool lacks_input(const Node& node, const Schema& schema);
bool lacks_attribute(const Node& node, const Schema& schema);

/// Has libonnx register its schemas. Until it has, only one thread may use it.
void load_onnx_schemas();

/// Every version of an operator that libonnx defines, oldest first.
std::span<const Schema> schema_history(const Operator* op);
/// Null if the operator is not in that opset, or the opset is newer than libonnx.
const Schema* onnx_schema(const Operator* op, int64_t opset);
/// Zero for a domain that libonnx does not define.
int64_t newest_opset(std::string_view domain = "");
std::vector<const Operator*> onnx_operators();
/// The default of an attribute in the first version of the operator that has it, or null.
const Attribute* original_default(const Operator* op, std::string_view attribute);

/// The FunctionProto by which ONNX defines this node at an opset. Empty if it has none.
std::string onnx_function_body(const Node& node, const Schema& schema, int64_t opset);

/// Runs libonnx's inference on a node that fits its schema. Returns the reason if it is refused.
std::string run_onnx_inference(const Node& node, const Schema& schema, std::vector<Facts>& outputs);

}  // namespace rewrite
