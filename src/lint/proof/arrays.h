#pragma once

#include "src/lint/proof/numbers.h"

// Making and reading the tensors of a proof.
namespace rewrite::proof {

/// One of any shape and any elements.
Array& any_array(World& world, TypeVariable& type);
/// A scalar, or a vector of a list.
Array& array_of(World& world, const Sym& numbers, TypeVariable& type);
/// One of this shape with these elements, in their order.
Array& array_of(World& world, std::vector<Sym> elements, Exprs dims, TypeVariable& type);

/// Forks over the rank.
Exprs shape_of(World& world, Array& array);
Expr size_of(World& world, const Array& array);
Expr product_of(World& world, const Exprs& sizes);
Expr is_inside(const Array& array, const Index& index);
/// Some index that lies inside, unless the tensor is empty.
Index index_into(World& world, const Exprs& dims);

/// The index is aligned at the end.
Sym element_at(World& world, Array& array, Index index);
/// The same, where axes of size 1 repeat.
Sym broadcast_at(World& world, Array& array, const Index& index);
/// The element that has the place of `index` in a tensor of this shape.
Sym element_in_order(World& world, Array& array, const Index& index, const Exprs& shape);
/// All of them, in order. Forks over their number, up to `most`.
std::vector<Sym> elements_of(World& world, Array& array, int64_t most = bound);

/// Whether the test holds for every element, however many there are.
Expr holds_for_all(World& world, Array& array, const std::function<Expr(const Sym&)>& test);

/// The shape that these broadcast to, as a tensor without elements, and whether they do.
std::pair<Array, Expr> broadcast_of(std::span<Array* const> arrays);
Expr have_one_shape(const Array& a, const Array& b);

}  // namespace rewrite::proof
