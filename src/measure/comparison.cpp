#include "src/measure/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace rewrite {

std::optional<std::string> find_form_difference(const Tensor& expected, const Tensor& actual) {
  if (expected.type == actual.type && expected.dims == actual.dims) return std::nullopt;
  return fmt::format("it was {}[{}] and is now {}[{}]", name_of(expected.type),
                     fmt::join(expected.dims, ","), name_of(actual.type),
                     fmt::join(actual.dims, ","));
}

std::optional<std::string> find_difference(const Tensor& expected, const Tensor& actual,
                                           Tolerance tolerance) {
  if (auto difference = find_form_difference(expected, actual)) return difference;
  if (!expected.is_readable())
    return compare(expected, actual) == 0 ? std::nullopt
                                          : std::optional<std::string>("its elements differ");
  const int64_t count = expected.size();
  for (int64_t i = 0; i < count; ++i) {
    if (!is_real(expected.type)) {
      if (expected.integer_at(i) == actual.integer_at(i)) continue;
      return fmt::format("element {} was {} and is now {}", i, expected.integer_at(i),
                         actual.integer_at(i));
    }
    const double was = expected.real_at(i);
    const double now = actual.real_at(i);
    const bool near =
        std::isfinite(was) &&
        std::abs(was - now) <= tolerance.relative * std::abs(was) + tolerance.absolute;
    if (was == now || near || (std::isnan(was) && std::isnan(now))) continue;
    const int digits = expected.type == ElementType::float64 ? 17 : 9;
    return fmt::format("element {} was {:.{}g} and is now {:.{}g}", i, was, digits, now, digits);
  }
  return std::nullopt;
}

double typical_magnitude(const Tensor& tensor) {
  // Masks of the lowest float would otherwise hide every difference beside them.
  const double largest_counted = std::min(1e9, largest_of(tensor.type) / 4);
  double squares = 0;
  int64_t counted = 0;
  const int64_t count = tensor.is_readable() ? tensor.size() : 0;
  for (int64_t i = 0; i < count; ++i) {
    const double number = tensor.real_at(i);
    if (std::abs(number) < largest_counted) squares += number * number, ++counted;
  }
  return counted == 0 ? 0 : std::sqrt(squares / static_cast<double>(counted));
}

double largest_error(const Tensor& expected, const Tensor& actual, Tolerance tolerance) {
  double largest = 0;
  for (int64_t i = 0, count = is_real(expected.type) ? expected.size() : 0; i < count; ++i) {
    const double was = expected.real_at(i);
    const double error = std::abs(was - actual.real_at(i)) /
                         (tolerance.relative * std::abs(was) + tolerance.absolute);
    if (std::isfinite(error)) largest = std::max(largest, error);
  }
  return largest;
}

bool differ_in_sign_of_zero(const Tensor& a, const Tensor& b) {
  for (int64_t i = 0, count = is_real(a.type) ? a.size() : 0; i < count; ++i) {
    if (a.real_at(i) == 0 && b.real_at(i) == 0 &&
        std::signbit(a.real_at(i)) != std::signbit(b.real_at(i)))
      return true;
  }
  return false;
}

}  // namespace rewrite
