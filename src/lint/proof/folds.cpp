// The part of numbers.h for sums, products and extremes. Each gets a name, and two are equal if
// their terms are, under some order of their indices.
#include <algorithm>
#include <numeric>

#include "src/lint/proof/arrays.h"
#include "src/lint/proof/numbers.h"
#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

constexpr size_t most_folds = 40;
constexpr size_t most_reordered_indices = 3;
constexpr int64_t most_written_out = 4;

Sym joined(World& world, const std::string& kind, const Sym& a, const Sym& b) {
  if (kind == "sum" || kind == "product")
    return compute(world, kind == "sum" ? "+" : "*", a, b, Place::element);
  const Sym rises = is_below(world, a, b, false, Place::guard);
  return either(world, kind == "max" ? rises.term : !rises.term, b, a).value().only_if(rises.valid);
}

std::optional<Sym> written_out(World& world, const Fold& fold) {
  int64_t count = 1;
  for (const Expr& extent : fold.extents) {
    if (!extent.number() || extent.number() > INT16_MAX || count > INT32_MAX) return std::nullopt;
    count *= extent.number().value_or(0);
  }
  // Only over the reals does the order not matter.
  if (!world.is_concrete && count > (world.arithmetic == Arithmetic::real ? most_written_out : 1))
    return std::nullopt;
  if (count == 0)
    return fold.kind[0] == 'm' ? Sym::unknown() : Sym::integer(fold.kind == "sum" ? 0 : 1);
  std::optional<Sym> total;
  for (int64_t at = 0; at < count; ++at) {
    Index index;
    for (int64_t rest = at; const Expr& extent : fold.extents) {
      index.emplace_back(rest % extent.number().value_or(1));
      rest /= extent.number().value_or(1);
    }
    total = total ? joined(world, fold.kind, *total, fold.term(index)) : fold.term(index);
    if (world.is_concrete) total->term = total->term.simplified();
  }
  return total;
}

/// For each way to pair their indices: whether the second's term refines the first's at an index of
/// the solver's choice, which is one where it does not if there is any. Empty if the two have the
/// very same terms.
std::optional<Exprs> agreements(World& world, const Fold& a, const Fold& b) {
  Exprs all;
  if (a.kind != b.kind || a.extents.size() != b.extents.size()) return all;
  std::vector<size_t> order(a.extents.size());
  std::iota(order.begin(), order.end(), 0);
  do {
    Expr fits;
    Expr is_empty = false;
    for (size_t i = 0; i < order.size(); ++i) {
      fits = fits && equal(a.extents[order[i]], b.extents[i]);
      is_empty = is_empty || a.extents[i] <= 0;
    }
    if (!world.path.follows(fits)) continue;
    const Index index = index_into(world, a.extents);
    Index paired;
    for (const size_t at : order) paired.push_back(index[at]);
    const size_t outer_count = world.folds.size();
    const Sym first = closed(world, a.term(index));
    const Sym second = closed(world, b.term(paired));
    const Expr same = refines(world, first, second);
    world.folds.resize(outer_count);
    if (same.truth() == true && first.valid.is_same(second.valid)) return std::nullopt;
    all.push_back(is_empty || same);
  } while (order.size() <= most_reordered_indices && std::ranges::next_permutation(order).found);
  return all;
}

Sym named(World& world, const std::shared_ptr<const Fold>& fold) {
  if (world.folds.size() > most_folds) throw Unsupported{"it has too many sums"};
  std::vector<std::pair<Sym, Expr>> ties;
  for (size_t i = 0; i < world.folds.size(); ++i) {
    const std::shared_ptr<World::NamedFold> other = world.folds[i];
    if (other->fold == fold) return other->value;
    if (std::exchange(other->is_busy, true)) continue;
    const auto found = agreements(world, *other->fold, *fold);
    other->is_busy = false;
    if (!found) return other->value;
    for (const Expr& holds : *found) ties.emplace_back(other->value, holds);
  }
  const size_t outer_count = world.folds.size();
  const Sym first = closed(world, fold->term(Index(fold->extents.size(), 0)));
  const Sym any = closed(world, fold->term(index_into(world, fold->extents)));
  world.folds.resize(outer_count);
  Sym value = any;
  value.literal.reset();
  value.term =
      world.path.fresh(any.is(Sym::Kind::real) ? real_sort(world, any.format) : any.term.sort());
  const bool is_total = any.valid.truth() == true && fold->kind[0] != 'm';
  value.valid = is_total ? Expr() : world.path.fresh_truth();
  Expr is_single;
  for (const Expr& extent : fold->extents) is_single = is_single && equal(extent, 1);
  if (!world.path.follows(!is_single))
    world.path.assume(
        implies(is_single, refines(world, value, first) && refines(world, first, value)));
  for (const auto& [earlier, holds] : ties)
    world.path.assume(implies(holds, refines(world, earlier, value)));
  world.folds.push_back(std::make_shared<World::NamedFold>(fold, value));
  return value;
}

}  // namespace

Sym closed(World& world, const Sym& number) {
  if (!number.sum) return number;
  Sym rest = number;
  rest.sum = nullptr;
  const Sym total = named(world, number.sum);
  return rest.literal == 0 ? total.only_if(rest.valid)
                           : compute(world, "+", rest, total, Place::element);
}

Sym folded(World& world, Fold fold) {
  if (std::optional<Sym> total = written_out(world, fold)) return *total;
  // An index that takes one value is none.
  Fold brief{fold.kind};
  std::ranges::copy_if(fold.extents, std::back_inserter(brief.extents),
                       [](const Expr& each) { return each.number() != 1; });
  brief.term = [fold](const Index& index) {
    Index whole;
    for (size_t next = 0; const Expr& extent : fold.extents)
      whole.push_back(extent.number() == 1 ? Expr(0) : index[next++]);
    return fold.term(whole);
  };
  const auto shared = std::make_shared<const Fold>(std::move(brief));
  const size_t outer_count = world.folds.size();
  const bool is_linear = fold.kind == "sum" && world.arithmetic == Arithmetic::real &&
                         fold.term(Index(fold.extents.size(), 0)).is(Sym::Kind::real);
  world.folds.resize(outer_count);
  if (!is_linear) return named(world, shared);
  Sym open = Sym::real(0);
  open.sum = shared;
  return open;
}

}  // namespace rewrite::proof
