#include "interpreter/graph/element_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace rewrite {
namespace {

enum class Family : uint8_t { other, real, signed_integer, unsigned_integer, boolean };

struct Layout {
  std::string_view name;
  int bits = 0;
  Family family = Family::other;
  int digits = 0;        // binary digits of magnitude that are held exactly
  int max_exponent = 0;  // of a real type: its values are below 2^max_exponent
};

using enum Family;
constexpr std::array<Layout, 27> layouts{{
    {"?"},
    {"float", 32, real, 24, 128},
    {"uint8", 8, unsigned_integer, 8},
    {"int8", 8, signed_integer, 7},
    {"uint16", 16, unsigned_integer, 16},
    {"int16", 16, signed_integer, 15},
    {"int32", 32, signed_integer, 31},
    {"int64", 64, signed_integer, 63},
    {"string"},
    {"bool", 8, boolean, 1},
    {"float16", 16, real, 11, 16},
    {"double", 64, real, 53, 1024},
    {"uint32", 32, unsigned_integer, 32},
    {"uint64", 64, unsigned_integer, 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, real, 8, 128},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
}};

const Layout& layout_of(ElementType type) {
  const auto number = static_cast<size_t>(type);
  return layouts[number < layouts.size() ? number : 0];
}

/// From -1022 to 1023. It is needed for each element, where ldexp is too slow.
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

}  // namespace

ElementType TypeSet::sole() const {
  return std::has_single_bit(bits_) ? static_cast<ElementType>(std::countr_zero(bits_))
                                    : ElementType::unknown;
}

std::vector<ElementType> TypeSet::members() const {
  std::vector<ElementType> types;
  for (size_t number = 1; number < layouts.size(); ++number) {
    if (contains(static_cast<ElementType>(number)))
      types.push_back(static_cast<ElementType>(number));
  }
  return types;
}

std::string name_of(ElementType type) {
  const auto number = static_cast<size_t>(type);
  return number < layouts.size() ? std::string(layouts[number].name)
                                 : "type" + std::to_string(static_cast<int32_t>(type));
}

std::optional<ElementType> element_type_named(std::string_view name) {
  for (size_t number = 1; number < layouts.size(); ++number) {
    if (layouts[number].name == name) return static_cast<ElementType>(number);
  }
  return std::nullopt;
}

int bit_width(ElementType type) { return layout_of(type).bits; }
bool is_real(ElementType type) { return layout_of(type).family == real; }
bool is_plain(ElementType type) { return layout_of(type).family != other; }
bool is_signed(ElementType type) {
  return is_real(type) || layout_of(type).family == signed_integer;
}

bool is_integer(ElementType type) {
  const Family family = layout_of(type).family;
  return family == signed_integer || family == unsigned_integer;
}

bool is_lossless(ElementType from, ElementType to) {
  if (from == to) return true;
  if (!is_plain(from) || !is_plain(to)) return false;
  if (is_signed(from) && !is_signed(to)) return false;
  return layout_of(from).digits <= layout_of(to).digits &&
         layout_of(from).max_exponent <= layout_of(to).max_exponent;
}

double epsilon_of(ElementType type) {
  return is_real(type) ? power_of_two(1 - layout_of(type).digits) : 0.0;
}

double largest_of(ElementType type) {
  const Layout& layout = layout_of(type);
  return is_real(type) ? (2 - epsilon_of(type)) * power_of_two(layout.max_exponent - 1)
                       : power_of_two(layout.digits) - 1;
}

double round_to(ElementType type, double number) {
  if (!is_real(type) || type == ElementType::float64 || !std::isfinite(number)) return number;
  const Layout& layout = layout_of(type);
  int exponent = 0;
  std::frexp(number, &exponent);
  const int last_digit = std::max(exponent, 3 - layout.max_exponent) - layout.digits;
  const double rounded =
      std::nearbyint(number * power_of_two(-last_digit)) * power_of_two(last_digit);
  return std::abs(rounded) > largest_of(type)
             ? std::copysign(std::numeric_limits<double>::infinity(), number)
             : rounded;
}

bool holds(ElementType type, int64_t number) {
  if (is_real(type)) {
    const double rounded = round_to(type, static_cast<double>(number));
    return holds(ElementType::int64, rounded) && static_cast<int64_t>(rounded) == number;
  }
  if (!is_plain(type) || (number < 0 && !is_signed(type))) return false;
  return 64 - std::countl_zero(static_cast<uint64_t>(number < 0 ? ~number : number)) <=
         layout_of(type).digits;
}

bool holds(ElementType type, double number) {
  if (is_real(type)) return std::isnan(number) || round_to(type, number) == number;
  const double bound = power_of_two(layout_of(type).digits);
  return is_plain(type) && std::trunc(number) == number && number < bound &&
         number >= (is_signed(type) ? -bound : 0);
}

}  // namespace rewrite
