// The functions of evaluator.h.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "interpreter/language/builtins.h"
#include "src/lint/proof/evaluator.h"
#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

using Arguments = std::span<const Sym>;
using Translation = Sym (*)(Evaluator&, Arguments);

constexpr int64_t longest_range = 2 * bound + 2;

Exprs integers_of(const Sym& items) {
  Exprs all;
  for (const Sym& item : items.elements()) all.push_back(as_integer(item));
  return all;
}

Array& tensor_in(Evaluator& in, const Sym& argument) {
  if (!argument.array) throw Unsupported{"this is no tensor"};
  in.is_vague |= !argument.array->is_constant;
  return *argument.array;
}

/// True at most where the condition is, as the engine may not know.
Expr if_known(World& world, const Expr& condition) {
  if (condition.truth() == false) return false;
  const Expr is_known = world.path.fresh_truth();
  world.path.wishes.push_back(is_known);
  return is_known && condition;
}

template <class Make>
Sym remembered(std::map<std::string, Sym>& memory, const std::string& key, const Make& make) {
  if (!memory.contains(key)) memory[key] = make();
  return memory[key];
}

Sym known_of(Evaluator& in, Arguments x) {
  const Sym truth = as_truth(in.world, x[0]);
  const Expr holds = truth.valid && truth.term;
  return Sym::boolean(in.is_vague ? if_known(in.world, holds) : holds);
}

Sym const_of(Evaluator& in, Arguments x) {
  if (x[0].is(Sym::Kind::absent)) return Sym::boolean(false);
  Expr all;
  for (const Sym& each : x[0].elements()) {
    if (each.array && !each.array->is_constant)
      all = all && remembered(each.array->memory, "const", [&] {
                     return Sym::boolean(in.world.path.fresh_truth());
                   }).term;
    if (!each.array) all = all && each.valid;
  }
  const bool has_numbers =
      std::ranges::any_of(x[0].elements(), [](const Sym& each) { return !each.array; });
  return Sym::boolean(in.is_vague && has_numbers ? if_known(in.world, all) : all, x[0].valid);
}

Sym finite_of(Evaluator& in, Arguments x) {
  Array& array = tensor_in(in, x[0]);
  World& world = in.world;
  if (world.arithmetic == Arithmetic::opaque) read_by_guard(world, element_at(world, array, {}));
  if (world.arithmetic != Arithmetic::ieee) return Sym::boolean(true);
  return remembered(array.memory, "finite", [&] {
    return Sym::boolean(holds_for_all(world, array, [](const Sym& each) {
      return !is_nan(each.term) && !is_infinite(each.term);
    }));
  });
}

Sym magnitude_of(Evaluator& in, Arguments x) {
  Array& array = tensor_in(in, x[0]);
  World& world = in.world;
  return remembered(array.memory, "magnitude", [&] {
    const auto size = [&world](const Sym& element) {
      return absolute_of(
          world, real_of(real_term(world, read_by_guard(world, element), ElementType::float64),
                         ElementType::float64));
    };
    const Index where = index_into(world, array.dims);
    const Sym largest =
        either(world, is_inside(array, where), size(element_at(world, array, where)), Sym::real(0))
            .value();
    world.path.assume(holds_for_all(world, array, [&world, size, largest](const Sym& each) {
      return is_nan(largest.term) ||
             is_below(world, size(each), largest, true, Place::element).term;
    }));
    return largest;
  });
}

Sym range_of(Evaluator& in, Arguments given) {
  World& world = in.world;
  std::vector<Sym> x;
  for (const Sym& each : given) x.push_back(each.single());
  if (!std::ranges::all_of(x, [](const Sym& each) { return each.is(Sym::Kind::integer); }))
    throw Unsupported{"it makes a range of reals"};
  const Expr start = x.size() > 1 ? x[0].term : 0;
  const Expr step = x.size() > 2 ? x[2].term : 1;
  const Expr stop = x[x.size() > 1 ? 1 : 0].term;
  if (!world.path.branch(Sym::list(x).wholly_valid() && !equal(step, 0))) return Sym::unknown();
  const bool rises = world.path.branch(step > 0);
  Exprs items;
  const int64_t most = start.number() && stop.number() ? 64 * bound : longest_range;
  for (Expr item = start; world.path.branch(rises ? item < stop : item > stop);
       item = item + step) {
    if (std::ssize(items) == most && most > longest_range)
      throw Unsupported{"it makes a long list"};
    if (std::ssize(items) == most) throw DeadEnd{};
    items.push_back(item);
  }
  return Sym::integers(items);
}

Sym sorted_of(Evaluator& in, Arguments x) {
  std::vector<Sym> items(x[0].elements().begin(), x[0].elements().end());
  Expr valid = x[0].wholly_valid();
  for (size_t end = 1; end < items.size(); ++end) {
    for (size_t i = end; i > 0; --i) {
      const Sym falls = is_below(in.world, items[i], items[i - 1], false, Place::guard);
      valid = valid && falls.valid;
      const Sym low = either(in.world, falls.term, items[i], items[i - 1]).value();
      items[i] = either(in.world, falls.term, items[i - 1], items[i]).value();
      items[i - 1] = low;
    }
  }
  return Sym::list(std::move(items), valid);
}

Sym distinct_of(Evaluator& in, Arguments x) {
  const Arguments items = x[0].elements();
  Expr all;
  for (size_t i = 0; i < items.size(); ++i) {
    for (size_t k = 0; k < i; ++k) all = all && !are_equal(in.world, items[i], items[k]).term;
  }
  return Sym::boolean(all, x[0].wholly_valid());
}

template <bool Decisive>
Sym quantified(Evaluator& in, Arguments x) {
  Expr decides = false;
  Expr are_valid = x[0].valid;
  for (const Sym& each : x[0].elements()) {
    const Sym truth = as_truth(in.world, each);
    decides = decides || (truth.valid && (Decisive ? truth.term : !truth.term));
    are_valid = are_valid && truth.valid;
  }
  return Sym::boolean(Decisive ? decides : !decides, are_valid || decides);
}

template <bool Largest>
Sym extreme_of(Evaluator& in, Arguments x) {
  const Arguments items = x.size() == 1 ? x[0].elements() : x;
  if (items.empty()) return Sym::unknown();
  Sym best = items[0].single();
  for (const Sym& each : items.subspan(1)) {
    const Sym item = each.single();
    if (best.items || item.items) return Sym::unknown();
    const Sym rises = is_below(in.world, best, item, false, Place::guard);
    const Expr takes = Largest ? rises.term : !rises.term;
    const std::optional<Sym> merged = either(in.world, takes, item, best);
    best = (merged ? *merged : in.world.path.branch(takes) ? item : best).only_if(rises.valid);
  }
  return best;
}

template <char Symbol>
Sym accumulated(Evaluator& in, Arguments x) {
  std::optional<Sym> total;
  in.is_vague |= Symbol == '*';
  for (const Sym& each : x[0].elements())
    total = total ? compute(in.world, std::string(1, Symbol), *total, each.single(), in.place)
                  : each.single();
  return total.value_or(Sym::integer(Symbol == '*' ? 1 : 0));
}

Sym zip_of(Evaluator& /*in*/, Arguments x) {
  std::vector<Sym> rows;
  for (size_t i = 0;
       std::ranges::all_of(x, [&](const Sym& each) { return i < each.elements().size(); }); ++i) {
    std::vector<Sym> row;
    for (const Sym& sequence : x) row.push_back(sequence.elements()[i]);
    rows.push_back(Sym::list(std::move(row)));
  }
  return Sym::list(std::move(rows));
}

Sym length_of(Evaluator& /*in*/, Arguments x) { return Sym::integer(x[0].elements().size()); }

Sym enumerate_of(Evaluator& in, Arguments x) {
  return zip_of(in, std::array{range_of(in, std::array{length_of(in, x)}), x[0]});
}

template <bool Counts>
Sym search_of(Evaluator& in, Arguments x) {
  Expr result = 0;
  Expr is_found = Counts;
  Expr valid;
  for (size_t i = x[0].elements().size(); i-- > 0;) {
    const Sym same = are_equal(in.world, x[0].elements()[i], x[1]);
    result = Counts ? result + choice(same.term, 1, 0) : choice(same.term, i, result);
    is_found = is_found || same.term;
    valid = valid && same.valid;
  }
  return Sym::integer(result, valid && is_found);
}

Sym positive_of(Evaluator& in, Arguments x) {
  if (x[0].items) {
    std::vector<Sym> items;
    for (const Sym& axis : *x[0].items) items.push_back(positive_of(in, std::array{axis, x[1]}));
    return Sym::list(std::move(items), x[0].valid);
  }
  if (!x[0].is(Sym::Kind::integer)) return Sym::unknown();
  const Sym rank = x[1].single().is(Sym::Kind::integer) ? x[1].single() : Sym::unknown();
  const Expr axis = x[0].term;
  return Sym::integer(choice(axis < 0, axis + rank.term, axis),
                      x[0].valid && (axis >= 0 || rank.valid));
}

Sym broadcasts_to_of(Evaluator& /*in*/, Arguments x) {
  const Exprs part = integers_of(x[0]);
  const Exprs whole = integers_of(x[1]);
  if (part.size() > whole.size()) return Sym::boolean(false);
  Expr all;
  for (size_t i = 0; i < part.size(); ++i)
    all = all && (equal(part[i], 1) || equal(part[i], whole[whole.size() - part.size() + i]));
  return Sym::boolean(all, x[0].wholly_valid() && x[1].wholly_valid());
}

/// Which of its three answers the engine gives for an axis depends on what it knows of the size.
Sym reshape_target_of(Evaluator& in, Arguments x) {
  if (!x[1].items) return Sym::unknown();
  World& world = in.world;
  const Exprs from = x[0].items ? integers_of(x[0]) : Exprs();
  const Exprs to = integers_of(x[1]);
  std::string key = "target";
  for (const Exprs* sizes : {&from, &to}) {
    for (const Expr& size : *sizes) key += fmt::format("{}{}", sizes == &to ? ',' : ' ', size.id());
  }
  in.is_vague = false;
  return remembered(world.memory, key, [&] {
    Exprs target;
    for (const Expr& size : to) {
      const Expr copies =
          target.size() < from.size() ? if_known(world, equal(size, from[target.size()])) : false;
      target.push_back(choice(if_known(world, size > 0), size, choice(copies, 0, -1)));
    }
    return Sym::integers(target).only_if(x[1].valid);
  });
}

Sym fits_of(Evaluator& in, Arguments x) {
  if (!x[1].is(Sym::Kind::type)) return Sym::unknown();
  Expr all;
  for (const Sym& each : x[0].elements()) all = all && is_held_by(in.world, each, *x[1].type);
  return Sym::boolean(all, x[0].wholly_valid());
}

Sym real_in(Evaluator& in, Arguments x) {
  const Sym number = x[0].single();
  if (number.is(Sym::Kind::real)) return number;
  return real_of(real_term(in.world, number, ElementType::float64), ElementType::float64,
                 number.valid);
}

Sym producer_of(Evaluator& in, Arguments x) {
  const Array& array = tensor_in(in, x[0]);
  if (!array.producer && !array.is_constant)
    throw Unsupported{"it asks for a producer outside the pattern"};
  return in.world.text(array.producer ? array.producer->full_name() : "");
}

/// A list of exactly this many elements.
Sym items_of(Evaluator& in, Arguments x) {
  Array& array = tensor_in(in, x[0]);
  const int64_t count = in.world.path.settle(as_integer(x[1]), 0, 2 * bound);
  array.memory["is long"] = {};
  std::vector<Sym> items;
  for (int64_t i = 0; i < count; ++i) items.push_back(element_at(in.world, array, {i}));
  return Sym::list(std::move(items), equal(array.rank, 1) &&
                                         equal(array.dims.empty() ? 1 : array.dims.back(), count));
}

Sym vector_of(Evaluator& in, Arguments x) {
  const Exprs& dims = x[0].array->dims;
  const int64_t count = in.world.path.settle(dims.empty() ? 1 : dims.back(), 0, bound);
  return items_of(in, std::array{x[0], Sym::integer(count)});
}

/// The rank of a result. Saying it early spares the cases that lie past the bound.
Sym bounded_of(Evaluator& in, Arguments x) {
  if (in.world.is_in_original) in.world.path.assume(as_integer(x[0]) <= bound);
  return x[0];
}

const std::map<std::string_view, Translation>& translations() {
  static const std::map<std::string_view, Translation> table{
      {"abs",
       [](Evaluator& in, Arguments x) {
         return x[0].single().items ? Sym::unknown() : absolute_of(in.world, x[0].single());
       }},
      {"all", quantified<false>},
      {"any", quantified<true>},
      {"broadcasts_to", broadcasts_to_of},
      {"by_name",
       [](Evaluator& in, Arguments x) { return in.world.has_trusted_names = true, x[0]; }},
      {"const", const_of},
      {"count", search_of<true>},
      {"distinct", distinct_of},
      {"dtype", [](Evaluator& in, Arguments x) { return Sym::of(*tensor_in(in, x[0]).type); }},
      {"enumerate", enumerate_of},
      {"finite", finite_of},
      {"fits", fits_of},
      {"float", real_in},
      {"index", search_of<false>},
      {"int", [](Evaluator& in, Arguments x) { return truncated(in.world, x[0].single()); }},
      {"known", known_of},
      {"len", length_of},
      {"magnitude", magnitude_of},
      {"max", extreme_of<true>},
      {"min", extreme_of<false>},
      {"positive", positive_of},
      {"present",
       [](Evaluator& /*in*/, Arguments x) { return Sym::boolean(!x[0].is(Sym::Kind::absent)); }},
      {"producer", producer_of},
      {"product", accumulated<'*'>},
      {"range", range_of},
      {"rank", [](Evaluator& in, Arguments x) { return Sym::integer(tensor_in(in, x[0]).rank); }},
      {"reshape_target", reshape_target_of},
      {"reversed",
       [](Evaluator& /*in*/, Arguments x) {
         return Sym::list({x[0].elements().rbegin(), x[0].elements().rend()});
       }},
      {"shape", [](Evaluator& in,
                   Arguments x) { return Sym::integers(shape_of(in.world, tensor_in(in, x[0]))); }},
      {"size", [](Evaluator& in,
                  Arguments x) { return Sym::integer(size_of(in.world, tensor_in(in, x[0]))); }},
      {"sorted", sorted_of},
      {"sum", accumulated<'+'>},
      {"values",
       [](Evaluator& in, Arguments x) { return values_for_guard(in.world, tensor_in(in, x[0])); }},
      {"zip", zip_of},
      // Only meanings have these.
      {"at",
       [](Evaluator& in, Arguments x) {
         return element_at(in.world, *x[0].array, integers_of(x[1])).only_if(x[1].wholly_valid());
       }},
      {"broadcast_at",
       [](Evaluator& in, Arguments x) {
         return broadcast_at(in.world, *x[0].array, integers_of(x[1]));
       }},
      {"items", items_of},
      {"vector", vector_of},
      {"bounded", bounded_of},
      {"each_case",
       [](Evaluator& in, Arguments x) {
         return Sym::boolean(in.world.path.branch(as_truth(in.world, x[0]).term), x[0].valid);
       }},
      {"is_real",
       [](Evaluator& in, Arguments x) {
         return Sym::boolean(in.world.is_among(*x[0].type, types_where(is_real)));
       }},
      {"bits", [](Evaluator& in,
                  Arguments x) { return Sym::integer(bit_width(in.world.settle(*x[0].type))); }},
      {"unsupported",
       [](Evaluator& in, Arguments x) -> Sym {
         throw Unsupported{*in.world.letters_of(x[0].term) + " has no meaning here"};
       }},
  };
  return table;
}

}  // namespace

Sym call_function(Evaluator& evaluator, std::string_view name, std::span<const Sym> arguments) {
  World& world = evaluator.world;
  const auto builtin = std::ranges::find(builtins(), name, &Builtin::name);
  const bool is_builtin = builtin != builtins().end();
  const auto translation = translations().find(name);
  Expr valid;
  for (const Sym& argument : is_builtin && builtin->total ? Arguments() : arguments)
    valid = valid && argument.valid && !argument.is(Sym::Kind::absent);
  if (valid.truth() == false) return Sym::unknown();
  const bool has_text = std::ranges::count(arguments, Sym::Kind::text, &Sym::kind) > 0;
  if (translation != translations().end() &&
      (!has_text || !is_builtin || builtin->total || arguments[0].items))
    return translation->second(evaluator, arguments).only_if(valid);
  if (!is_builtin) return apply_function(world, std::string(name), arguments);
  // The interpreter answers the rest, where nothing is symbolic.
  std::vector<Datum> data;
  for (const Sym& argument : arguments) {
    if (argument.is(Sym::Kind::type)) world.settle(*argument.type);
    std::optional<Datum> datum = to_datum(world, argument);
    if (!datum || !builtin->call) throw Unsupported{fmt::format("it calls {}", name)};
    data.push_back(std::move(*datum));
  }
  return from_datum(world, builtin->call(data));
}

}  // namespace rewrite::proof
