#include "interpreter/graph/dim.h"

#include <algorithm>
#include <array>

#include "src/measure/random.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

constexpr std::array<int64_t, 5> sizes{0, 1, 2, 3, 12};
constexpr size_t points = sizes.size() * sizes.size();

/// An expression in n and m, and its integer value for each pair of `sizes`.
struct Sampled {
  Dim dim;
  std::array<int64_t, points> values{};
};

Sampled leaf(Random& random) {
  const size_t which = random.below(3);
  const int64_t number = random.between(-2, 4);
  Sampled result{which == 2 ? Dim(number) : Dim::named(which == 0 ? "n" : "m")};
  for (size_t i = 0; i < points; ++i) {
    result.values[i] =
        which == 2 ? number : sizes[which == 0 ? i % sizes.size() : i / sizes.size()];
  }
  return result;
}

template <class Operation>
Sampled combine(Dim dim, const Sampled& a, const Sampled& b, const Operation& operation) {
  Sampled result{std::move(dim)};
  std::ranges::transform(a.values, b.values, result.values.begin(), operation);
  return result;
}

Sampled expression(Random& random, int depth) {
  if (depth == 0 || random.chance(0.2)) return leaf(random);
  const Sampled a = expression(random, depth - 1);
  const Sampled b = expression(random, depth - 1);
  switch (random.below(6)) {
    case 0: return combine(a.dim + b.dim, a, b, std::plus());
    case 1: return combine(a.dim - b.dim, a, b, std::minus());
    case 2: return combine(a.dim * b.dim, a, b, std::multiplies());
    case 3: return combine(smaller(a.dim, b.dim), a, b, std::ranges::min);
    case 4: return combine(larger(a.dim, b.dim), a, b, std::ranges::max);
    default: {
      const int64_t divisor = random.between(1, 4);
      return combine(floor_quotient(a.dim, Dim(divisor)), a, a,
                     [&](int64_t x, int64_t) { return x / divisor - (x % divisor < 0); });
    }
  }
}

TEST_SUITE_BEGIN("dims");

TEST_CASE("whatever the algebra claims is true of integers") {
  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    const Sampled a = expression(random, 3);
    const Sampled b = expression(random, 2);
    const std::optional<bool> equal = are_equal(a.dim, b.dim);
    const std::optional<bool> less = is_less(a.dim, b.dim);
    const std::optional<Dim> quotient = exact_quotient(a.dim, b.dim);
    const bool zero_follows = a.dim.zero_implies_zero(b.dim);
    for (size_t i = 0; i < points; ++i) {
      const int64_t x = a.values[i];
      const int64_t y = b.values[i];
      INFO(a.dim.text(), " is ", x, " and ", b.dim.text(), " is ", y);
      REQUIRE(a.dim.lower() <= x);
      REQUIRE(x <= a.dim.upper());
      if (a.dim.is_constant()) REQUIRE(a.dim.value() == x);
      if (a.dim == b.dim) REQUIRE(x == y);
      if (equal) REQUIRE(*equal == (x == y));
      if (less) REQUIRE(*less == (x < y));
      if (quotient && !quotient->is_unknown() && y != 0) REQUIRE(x % y == 0);
      if (zero_follows && x == 0) REQUIRE(y == 0);
    }
  }
}

TEST_CASE("equal polynomials have one form") {
  const Dim n = Dim::named("n");
  const Dim m = Dim::named("m");
  CHECK((n + m) * (n - m) == n * n - m * m);
  CHECK((n * m + 1).hash() == (1 + m * n).hash());
  CHECK((n + 3 - n).is(3));
  CHECK(exact_quotient(n * m * 12, m * 4) == n * 3);
  CHECK(floor_quotient(n * 4, 2) == n * 2);
  CHECK_FALSE(exact_quotient(n * 3, 2));
}

TEST_CASE("a symbol may be 0 or 1") {
  const Dim n = Dim::named("n");
  CHECK_FALSE(are_equal(n, 1).has_value());
  CHECK_FALSE(is_less(0, n).has_value());
  CHECK(is_less(n, 0) == false);
  CHECK(is_less(n, n + 1) == true);
  CHECK(broadcast(n, Dim(1)) == n);
  CHECK(broadcast(n, Dim(3)) == Dim(3));
  CHECK(broadcast(n, Dim::named("m")) != n);
  CHECK_FALSE(broadcast(Dim(2), Dim(3)));
}

TEST_CASE("overflow gives an unknown, which equals nothing") {
  CHECK((Dim(INT64_MAX) + 1).is_unknown());
  CHECK((Dim(INT64_MIN) - 1).is_unknown());
  CHECK((Dim::named("n") * INT64_MAX * 2).is_unknown());
  CHECK_FALSE(Dim::unknown() == Dim::unknown());
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
