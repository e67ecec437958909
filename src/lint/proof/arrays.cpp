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

/// Where the two numberings share a boundary, each side of it is a problem of its own. Only what is
/// left is divided up.
Index unravel(World& world, std::span<const Digit> digits, std::span<const Expr> dims) {
  Solver& solver = world.path.solver;
  const auto have_one_size = [&](std::span<const Digit> some, std::span<const Expr> sizes,
                                 bool by_looks) {
    Exprs bases;
    for (const Digit& digit : some) bases.push_back(digit.base);
    const Expr same =
        equal(product_of(world, bases), product_of(world, {sizes.begin(), sizes.end()}));
    return by_looks ? same.truth() == true : world.path.follows(same);
  };
  for (const bool by_looks : {true, false}) {
    for (size_t sum = 1; dims.size() > 1 && sum < digits.size() + dims.size(); ++sum) {
      for (size_t i = sum - std::min(sum, dims.size()); i <= std::min(sum, digits.size()); ++i) {
        const size_t k = sum - i;
        for (const auto& [cut, axis] : {std::pair(i, k), {digits.size() - i, dims.size() - k}}) {
          if (cut == i && axis == k ? !have_one_size(digits.first(i), dims.first(k), by_looks)
                                    : !have_one_size(digits.last(i), dims.last(k), by_looks))
            continue;
          Index index = unravel(world, digits.first(cut), dims.first(axis));
          std::ranges::copy(unravel(world, digits.subspan(cut), dims.subspan(axis)),
                            std::back_inserter(index));
          return index;
        }
      }
    }
  }
  Expr flat = 0;
  for (const Digit& digit : digits) flat = solver.product(flat, digit.base) + digit.value;
  Index index(dims.size(), 0);
  for (size_t axis = dims.size(); axis-- > 0;) {
    index[axis] = axis == 0 ? flat : solver.remainder(flat, dims[axis]);
    if (axis > 0) flat = solver.quotient(flat, dims[axis]);
  }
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
  if (array.reshaped) return size_of(world, *array.reshaped);
  if (!array.rank.number() && world.path.follows(array.rank <= 1)) return array.dims.back();
  return product_of(world, array.dims);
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
  Sym element = array.element(index);
  if (world.path.follows(element.valid)) element.valid = true;
  array.reads.emplace_back(index, element);
  for (size_t i = 0; i < array.laws.size(); ++i) {
    const auto law = array.laws[i];
    world.path.assume(implies(is_inside(array, index), law(element)));
  }
  return element;
}

Sym broadcast_at(World& world, Array& array, const Index& index) {
  if (array.is_constant && world.path.follows(equal(size_of(world, array), 1)))
    return element_at(world, array, {});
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
  if (is_first) return element_at(world, array, {});
  return element_at(world, array, unravel(world, position, shape_of(world, array)));
}

std::vector<Sym> elements_of(World& world, Array& array, int64_t most) {
  const int64_t count = world.path.settle(size_of(world, array), 0, most);
  std::vector<Sym> all;
  const bool is_vector = count > 1 && world.path.follows(equal(array.dims.back(), count));
  for (int64_t i = 0; i < count; ++i)
    all.push_back(is_vector ? element_at(world, array, {i})
                            : element_in_order(world, array, {i}, {count}));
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
