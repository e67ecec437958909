#pragma once

#include <string_view>

#include "src/lint/proof/symbolic.h"

// Single numbers, in the arithmetic of their world. All of these throw Unsupported.
namespace rewrite::proof {

/// A guard has no value where it divides by zero or orders a NaN. An element follows IEEE there.
enum class Place : uint8_t { guard, element };

/// `+`, `-`, `*`, `/`, `//`, `%` or `**`.
Sym compute(World& world, std::string_view symbol, const Sym& a, const Sym& b, Place place);
Sym negated(World& world, const Sym& a);
Sym absolute_of(World& world, const Sym& a);
Sym is_equal(World& world, const Sym& a, const Sym& b);
/// With `or_equal`, `a <= b`.
Sym is_below(World& world, const Sym& a, const Sym& b, bool or_equal, Place place);
Sym as_truth(World& world, const Sym& a);
Expr as_integer(const Sym& a);
/// Empty if the two are too unlike to be one value.
std::optional<Sym> either(World& world, const Expr& condition, const Sym& yes, const Sym& no);

/// floor, ceil, round, sqrt, is_nan, is_inf, or any other function, such as exp, by its laws.
Sym apply_function(World& world, const std::string& name, std::span<const Sym> arguments);

/// An element that may be any of its type.
Sym any_element(World& world, TypeVariable& type);
/// A number as a tensor of this type holds it: rounded, or wrapped.
Sym stored_as(World& world, const Sym& number, TypeVariable& type);
/// An element as a guard reads it.
Sym read_by_guard(World& world, const Sym& element);
/// Whether the type holds the number exactly.
Expr is_held_by(World& world, const Sym& number, TypeVariable& type);
/// The second has a value wherever the first has, and they are equal, or both NaN.
Expr refines(World& world, const Sym& first, const Sym& second);

/// The same number, with its `sum` given a name.
Sym closed(World& world, const Sym& number);
Sym folded(World& world, Fold fold);

}  // namespace rewrite::proof
