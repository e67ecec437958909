#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "interpreter/graph/model.h"

// What the engine must know of operators beyond their schemas.
namespace rewrite {

struct Schema;

enum class Trait : uint32_t {
  commutative = 1 << 0,
  /// Draws afresh on each run.
  random = 1 << 1,
  /// Marks where a backend uses integer kernels.
  quantization = 1 << 2,
  /// Elementwise over inputs that broadcast together.
  broadcasts = 1 << 3,
  /// Its one output has the shape of its first input.
  keeps_shape = 1 << 4,
  /// Adds up many elements, in an order that ONNX leaves open.
  sums = 1 << 5,
  /// Computes a function whose last digits ONNX leaves open.
  approximates = 1 << 6,
  /// Orders its elements, and ONNX does not say where NaN goes.
  orders = 1 << 7,
  /// The size of its output depends on the data, but is at most rank times that of its input.
  selects = 1 << 8,
  /// Its output has the elements of its first input, in their order.
  reshapes = 1 << 9,
  /// The runtime's kernel is sound with an empty input. Many others divide by its size.
  takes_empty = 1 << 10,
  /// The runtime's kernel is known to end the process on an empty input.
  traps_on_empty = 1 << 11,
  /// Each element comes from the same one of the first input; other inputs are scalars.
  elementwise = 1 << 12,
  /// Makes one element of all those along some axes.
  reduction = 1 << 13,
  /// Elementwise, and keeps the order of the numbers that it is defined for.
  increasing = 1 << 14,
  /// Slides a window, with `strides`, `dilations` and `pads`.
  windowed = 1 << 15,
  /// Its first input is a batch of channels.
  channels_first = 1 << 16,
  /// Its second input holds the weights of its window.
  convolution = 1 << 17,
  /// Works along one axis from opset 13 on, and along all from that axis before.
  softmax = 1 << 18,
  recurrent = 1 << 19,
  casts = 1 << 20,
  /// Each element of its result is one of its inputs', and it does not only reshape.
  moves = 1 << 21,
  /// Its result is of ordinary size, however large its input.
  bounded = 1 << 22,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

/// Those that rules can ask for.
constexpr std::array<std::pair<std::string_view, Trait>, 9> trait_names{
    {{"broadcasts", Trait::broadcasts},
     {"commutative", Trait::commutative},
     {"convolution", Trait::convolution},
     {"elementwise", Trait::elementwise},
     {"increasing", Trait::increasing},
     {"recurrent", Trait::recurrent},
     {"reduction", Trait::reduction},
     {"reshapes", Trait::reshapes},
     {"softmax", Trait::softmax}}};

/// An attribute that later became an input.
struct MovedAttribute {
  std::string_view attribute;
  size_t input;
  int64_t input_since;
  AttributeKind kind = AttributeKind::integers;
  /// The element type of the input; `unknown` for that of input 0.
  ElementType type = ElementType::int64;
};

using MaybeShape = std::optional<Shape>;
using ShapeRule = MaybeShape (*)(const Node&);
using Elements = std::span<const Dim>;
using ElementRule = Dim (*)(Elements);

/// One row of operator_table.cpp. The functions throw CannotRun.
struct OperatorRecord {
  Trait traits{};
  /// The shape of its one output, where libonnx would give up on symbols.
  ShapeRule shape = nullptr;
  /// One element of its result, from those of small integer tensors.
  ElementRule element = nullptr;
  /// Refuses operands that ONNX forbids and libonnx lets through.
  void (*check)(const Node&, const Schema&) = nullptr;
  std::vector<MovedAttribute> moved;
};

const OperatorRecord& record_of(const Operator* op);

/// Whether it has one of these traits.
inline bool has_trait(const Operator* op, Trait traits) {
  return (static_cast<uint32_t>(record_of(op).traits) & static_cast<uint32_t>(traits)) != 0;
}

/// Whether two runs of this node can differ. Dropout does only in training mode.
bool is_random(const Node& node, int64_t opset);

/// Old opsets switch a node to another meaning in ways that a rule's author would not think of, and
/// that the runtime cannot run for lint. This is the attribute that does so here, or empty.
std::string_view legacy_switch(const Node& node, int64_t opset);
/// Whether the node works otherwise because it has further outputs, read or not.
bool is_switched_by_outputs(const Node& node);

/// Whether the shape of this input shows in the result, although the operator does not broadcast.
bool shapes_result(const Node& node, const Value& input);
/// The tensor as an attribute of this operator holds it.
TensorPtr as_attribute_of(const Operator* op, TensorPtr tensor);
/// The input that did not exist while the others were attributes, and was then all ones.
std::optional<size_t> implied_ones_input(const Operator* op, int64_t opset);

std::span<const MovedAttribute> moved_attributes(const Operator* op);
const MovedAttribute* moved_attribute(const Operator* op, std::string_view attribute);
/// The attribute of a node as the constant that later opsets take, or null.
TensorPtr moved_constant(const Node& node, const MovedAttribute& moved);

/// Whether ONNX's prose gives this attribute a default that depends on the node, as for `perm`.
bool has_implied_default(const Operator* op, std::string_view attribute);
/// That default. Empty if the ranks it depends on are unknown.
std::optional<std::vector<int64_t>> implied_default(const Node& node, std::string_view attribute);
bool is_implied_default(const Node& node, const Attribute& attribute);

/// Whether an integer attribute of this name holds an element type.
bool names_element_type(std::string_view attribute);

}  // namespace rewrite
