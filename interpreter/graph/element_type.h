#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

/// ONNX's TensorProto.DataType. Types that are not named here are carried by their number.
enum class ElementType : int32_t {
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
};

class TypeSet {
 public:
  static TypeSet all() { return TypeSet(~uint64_t{0}); }
  TypeSet() = default;

  void insert(ElementType type) { bits_ |= bit(type); }
  bool contains(ElementType type) const { return (bits_ & bit(type)) != 0; }
  bool includes(TypeSet other) const { return (other.bits_ & ~bits_) == 0; }
  TypeSet operator&(TypeSet other) const { return TypeSet(bits_ & other.bits_); }
  TypeSet operator|(TypeSet other) const { return TypeSet(bits_ | other.bits_); }
  bool operator==(const TypeSet&) const = default;
  /// The only member, or `unknown`.
  ElementType sole() const;
  std::vector<ElementType> members() const;

 private:
  explicit TypeSet(uint64_t bits) : bits_(bits) {}
  static uint64_t bit(ElementType type) {
    const auto number = static_cast<uint32_t>(type);
    return uint64_t{1} << (number < 64 ? number : 63);
  }
  uint64_t bits_ = 0;
};

/// The name in ONNX text, such as `float16`.
std::string name_of(ElementType type);
std::optional<ElementType> element_type_named(std::string_view name);
/// Zero for strings and unknown types.
int bit_width(ElementType type);
/// float16, bfloat16, float and double.
bool is_real(ElementType type);
/// The integers of 8 to 64 bits.
bool is_integer(ElementType type);
bool is_signed(ElementType type);
/// Whether single elements can be read and written: reals, integers and bool.
bool is_plain(ElementType type);
/// Whether every value of `from` is a value of `to`.
bool is_lossless(ElementType from, ElementType to);
/// The distance from 1 to the next value of a real type.
double epsilon_of(ElementType type);
double largest_of(ElementType type);
double round_to(ElementType type, double number);
bool holds(ElementType type, int64_t number);
bool holds(ElementType type, double number);

}  // namespace rewrite
