#pragma once

#include "src/lint/proof/numbers.h"

// The two readings of a real: as a number of mathematics, and as one of IEEE 754.
namespace rewrite::proof {

/// The format in which these meet: that of the first which has one.
ElementType common_format(std::span<const Sym> numbers);
Z3_sort real_sort(const World& world, ElementType format);
/// Of any number, rounded to this format.
Expr real_term(World& world, const Sym& number, ElementType format);
Sym real_of(Expr term, ElementType format, Expr valid = {});
Expr is_nan(const Expr& term);
Expr is_infinite(const Expr& term);
/// Toward zero. It has no value for a NaN or an infinity.
Sym truncated(World& world, const Sym& number);
/// Of a term that is a numeral; else NaN.
double double_of(const Expr& numeral);

}  // namespace rewrite::proof
