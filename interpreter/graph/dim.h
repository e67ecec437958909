#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rewrite {

struct Polynomial;

/// An integer that may depend on sizes known only at run time, such as `batch*sequence + 1`.
///
/// It is kept as a polynomial in a normal form, so equal expressions compare equal. Every symbol
/// may be 0 or 1. What overflows or grows too complex becomes `unknown()`, which equals nothing.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}
  static Dim unknown();
  /// A `dim_param` of a graph input, equal to all others of that name.
  static Dim named(std::string_view name);
  /// One axis of the graph input with this id. Its name says nothing, except to `by_name`.
  static Dim input_axis(std::string_view name, uint32_t value_id, size_t axis);
  /// The size of one axis of the value with this id, of which nothing else is known.
  static Dim size_of(uint32_t value_id, size_t axis);
  /// A number of which only these bounds are known.
  static Dim between(int64_t lower, int64_t upper);
  /// One element of an integer tensor. It can be moved about, but takes part in no arithmetic.
  static Dim element_of(uint32_t value_id, size_t index);

  bool is_constant() const { return terms_ == nullptr; }
  bool is_unknown() const;
  bool is(int64_t value) const { return is_constant() && constant_ == value; }
  int64_t value() const { return constant_; }
  int64_t lower() const;
  int64_t upper() const;
  /// The greatest value id among its symbols, or 0.
  uint32_t newest_value() const;
  bool shares_symbol_with(const Dim& other) const;
  /// Whether its constant or a coefficient is larger than this, in either direction.
  bool has_number_above(int64_t limit) const;
  /// Whether `other` is provably 0 wherever this is.
  bool zero_implies_zero(const Dim& other) const;

  /// What it is if axes of one name have one size, and a name such as `past + 1` is that sum.
  Dim by_name() const;
  /// Whether it is one symbol and nothing else.
  bool is_symbol() const;
  /// With each symbol replaced by what `meaning` gives for it.
  Dim substituted(absl::FunctionRef<Dim(const Dim&)> meaning) const;

  /// Whether the two are the same expression, and so provably equal.
  bool operator==(const Dim& other) const;
  size_t hash() const;
  std::string text() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  /// The quotient where the division leaves nothing over, whatever the symbols are.
  friend std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);
  /// Division that rounds down.
  friend Dim floor_quotient(const Dim& a, const Dim& b);
  friend Dim smaller(const Dim& a, const Dim& b);
  friend Dim larger(const Dim& a, const Dim& b);
  /// One of the two, without saying which.
  friend Dim either(const Dim& a, const Dim& b);
  /// The size that two axes broadcast to, given that they do. Empty if they never can.
  friend std::optional<Dim> broadcast(const Dim& a, const Dim& b);

 private:
  friend struct DimAlgebra;
  int64_t constant_;
  std::shared_ptr<const Polynomial> terms_;
};

using Shape = std::vector<Dim>;

struct DimHash {
  size_t operator()(const Dim& dim) const { return dim.hash(); }
};

/// These are empty where the answer depends on the symbols.
std::optional<bool> are_equal(const Dim& a, const Dim& b);
std::optional<bool> is_less(const Dim& a, const Dim& b);

/// `a` unless it is 0, and then `b`.
Dim first_nonzero(const Dim& a, const Dim& b);
Dim product(std::span<const Dim> dims);
std::optional<Shape> broadcast(const Shape& a, const Shape& b);
std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims);

}  // namespace rewrite
