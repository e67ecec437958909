#include "src/lint/proof/arrays.h"

#include <algorithm>

namespace rewrite::proof {
namespace {

Exprs padded(Exprs terms, size_t length, const Expr& filler) {
  if (terms.size() > length)
    terms.erase(terms.begin(), terms.end() - static_cast<ptrdiff_t>(length));
  terms.insert(terms.begin(), length - terms.size(), filler);
  return terms;
}

Expr are_equal(const Exprs& a, const Exprs& b) {
  Expr all;
  for (size_t i = 0; i < a.size(); ++i) all = all && equal(a[i], b[i]);
  return all;
}

/// A place that is provably one which was read before gives the same term, which spares the solver
/// the arithmetic on it.
Sym read_unknown(World& world, Array& array, const Index& index) {
  for (size_t i = 0; i < array.reads.size(); ++i) {
    if (world.path.follows(are_equal(index, array.reads[i].first))) return array.reads[i].second;
  }
  const Sym element = any_element(world, *array.type);
  for (const auto& [other, earlier] : array.reads) {
    if (earlier.term.sort() == element.term.sort())
      world.path.assume(implies(are_equal(index, other), equal(element.term, earlier.term)));
  }
  return element;
}

/// Digits that the two numberings share at either end are taken over, and the rest is divided up.
Index unravel(World& world, Position position, const Exprs& dims) {
  Solver& solver = world.path.solver;
  std::erase_if(position, [](const Digit& digit) { return digit.base.number() == 1; });
  Index index(dims.size(), 0);
  std::deque<size_t> open;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!world.path.follows(equal(dims[i], 1))) open.push_back(i);
  }
  for (const bool from_back : {true, false}) {
    while (!open.empty() && !position.empty()) {
      const auto digit = from_back ? position.end() - 1 : position.begin();
      const size_t axis = from_back ? open.back() : open.front();
      if (world.path.follows(equal(digit->base, dims[axis]))) {
        index[axis] = digit->value;
        from_back ? open.pop_back() : open.pop_front();
      } else if (!world.path.follows(equal(digit->base, 1))) {
        break;
      }
      position.erase(digit);
    }
  }
  Expr flat = 0;
  for (const Digit& digit : position) flat = solver.product(flat, digit.base) + digit.value;
  for (; open.size() > 1; open.pop_back()) {
    index[open.back()] = solver.remainder(flat, dims[open.back()]);
    flat = solver.quotient(flat, dims[open.back()]);
  }
  if (!open.empty()) index[open.front()] = flat;
  return index;
}

}  // namespace

Array& any_array(World& world, TypeVariable& type) {
  Array& array = world.new_array(type, {}, {});
  array.rank = world.path.fresh_integer();
  world.path.assume(within(array.rank, 0, bound + 1));
  for (int64_t back = bound; back > 0; --back) {
    const Expr size = array.dims.emplace_back(world.path.fresh_integer());
    world.path.assume(within(size, 0, int64_t{1} << size_bits) &&
                      implies(array.rank < back, equal(size, 1)));
    world.path.sizes.push_back(size);
  }
  array.element = [&world, &array](const Index& index) {
    return read_unknown(world, array, index);
  };
  return array;
}

Array& array_of(World& world, const Sym& numbers, TypeVariable& type) {
  const std::span<const Sym> items = numbers.elements();
  return array_of(world, {items.begin(), items.end()}, Exprs(numbers.items ? 1 : 0, items.size()),
                  type);
}

Array& array_of(World& world, std::vector<Sym> elements, Exprs dims, TypeVariable& type) {
  Array& array = world.new_array(
      type, dims, [&world, &type, elements = std::move(elements), dims](const Index& index) {
        Expr flat = 0;
        for (size_t i = 0; i < dims.size(); ++i) flat = flat * dims[i] + index[i];
        if (const auto at = (world.is_concrete ? flat.simplified() : flat).number();
            at || elements.empty())
          return stored_as(
              world, at >= 0 && at < std::ssize(elements) ? elements[*at] : Sym::integer(0), type);
        Sym element = stored_as(world, elements.back(), type);
        for (size_t i = elements.size() - 1; i-- > 0;)
          element =
              either(world, equal(flat, i), stored_as(world, elements[i], type), element).value();
        return element;
      });
  array.is_constant = true;
  return array;
}

Exprs shape_of(World& world, Array& array) {
  const int64_t rank = world.path.settle(array.rank, 0, std::ssize(array.dims));
  array.rank = rank;
  // Its own function still takes all the indices.
  for (Expr& size : std::span(array.dims).first(array.dims.size() - rank)) size = 1;
  return padded(array.dims, rank, 1);
}

Expr product_of(World& world, const Exprs& sizes) {
  Expr product = 1;
  for (const Expr& size : sizes) product = world.path.solver.product(product, size);
  return product;
}

Expr size_of(World& world, const Array& array) {
  return array.reshaped ? size_of(world, *array.reshaped) : product_of(world, array.dims);
}

Expr is_inside(const Array& array, const Index& index) {
  Expr all;
  for (size_t i = 0; i < index.size(); ++i) all = all && within(index[i], 0, array.dims[i]);
  return all;
}

Index index_into(World& world, const Exprs& dims) {
  Index index;
  for (const Expr& size : dims) {
    index.push_back(size.number() == 1 ? Expr(0) : world.path.fresh_integer());
    world.path.assume(within(index.back(), 0, larger_of(size, 1)));
  }
  return index;
}

Sym element_at(World& world, Array& array, Index index) {
  index = padded(std::move(index), array.dims.size(), 0);
  if (world.is_concrete) {
    for (Expr& each : index) each = each.number() ? each : each.simplified();
    return array.element(index);
  }
  for (const auto& [other, element] : array.reads) {
    if (std::ranges::equal(index, other, &Expr::is_same)) return element;
  }
  const Sym element = array.element(index);
  array.reads.emplace_back(index, element);
  for (size_t i = 0; i < array.laws.size(); ++i) {
    const auto law = array.laws[i];
    world.path.assume(implies(is_inside(array, index), law(element)));
  }
  return element;
}

Sym broadcast_at(World& world, Array& array, const Index& index) {
  Index own = padded(index, array.dims.size(), 0);
  for (size_t i = 0; i < own.size(); ++i) own[i] = choice(equal(array.dims[i], 1), 0, own[i]);
  return element_at(world, array, own);
}

Sym element_in_order(World& world, Array& array, const Index& index, const Exprs& shape) {
  if (array.reshaped) return element_in_order(world, *array.reshaped, index, shape);
  Position position;
  for (size_t i = 0; i < index.size(); ++i) position.push_back({index[i], shape[i]});
  const bool is_first =
      std::ranges::all_of(index, [](const Expr& each) { return each.number() == 0; });
  return element_at(world, array, is_first ? Index() : unravel(world, position, array.dims));
}

std::vector<Sym> elements_of(World& world, Array& array, int64_t most) {
  const int64_t count = world.path.settle(size_of(world, array), 0, most);
  std::vector<Sym> all;
  for (int64_t i = 0; i < count; ++i) all.push_back(element_in_order(world, array, {i}, {count}));
  return all;
}

Expr holds_for_all(World& world, Array& array, const std::function<Expr(const Sym&)>& test) {
  if (const auto count = size_of(world, array).number();
      count && (count <= bound || world.is_concrete)) {
    Expr all;
    for (const Sym& element : elements_of(world, array)) all = all && test(element);
    return all;
  }
  // If it fails anywhere, it does at the solver's own index.
  const Index worst = index_into(world, array.dims);
  const Expr holds = world.path.fresh_truth();
  world.path.assume(
      equal(holds, implies(is_inside(array, worst), test(element_at(world, array, worst)))));
  for (size_t i = 0; i < array.reads.size(); ++i) {
    const auto [index, element] = array.reads[i];
    world.path.assume(implies(holds && is_inside(array, index), test(element)));
  }
  array.laws.emplace_back(
      [holds, test](const Sym& element) { return implies(holds, test(element)); });
  return holds;
}

std::pair<Array, Expr> broadcast_of(std::span<Array* const> arrays) {
  Array whole;
  Expr fits;
  for (const Array* array : arrays) {
    if (!array) continue;
    const size_t length = std::max(whole.dims.size(), array->dims.size());
    whole.rank = whole.rank.number() == 0 ? array->rank : larger_of(whole.rank, array->rank);
    whole.dims = padded(whole.dims, length, 1);
    const Exprs dims = padded(array->dims, length, 1);
    for (size_t i = 0; i < length; ++i) {
      fits =
          fits && (equal(whole.dims[i], dims[i]) || equal(whole.dims[i], 1) || equal(dims[i], 1));
      if (dims[i].number() != 1)
        whole.dims[i] = choice(equal(whole.dims[i], 1), dims[i], whole.dims[i]);
    }
  }
  return {whole, fits};
}

Expr have_one_shape(const Array& a, const Array& b) {
  const size_t length = std::max(a.dims.size(), b.dims.size());
  return equal(a.rank, b.rank) && are_equal(padded(a.dims, length, 1), padded(b.dims, length, 1));
}

}  // namespace rewrite::proof
