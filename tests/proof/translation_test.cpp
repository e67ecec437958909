// The prover's reading of expressions, against the interpreter's on random values.
#include <fmt/format.h>

#include "interpreter/language/evaluate.h"
#include "interpreter/language/names.h"
#include "src/lint/proof/evaluator.h"
#include "src/lint/proof/reals.h"
#include "src/measure/random.h"
#include "tests/harness.h"

namespace rewrite::proof {
namespace {

/// `a` and `b` are integers, `xs` and `ys` lists of them, and `u` and `v` reals.
constexpr std::array expressions{"a + b * a - 3",
                                 "a // b",
                                 "a % b",
                                 "-a",
                                 "a ** 2",
                                 "2 ** a",
                                 "abs(a)",
                                 "a < b",
                                 "a <= b",
                                 "a > b",
                                 "a >= b",
                                 "a == b",
                                 "a != b",
                                 "not a",
                                 "a > 0 and xs[5] > 0",
                                 "a > 0 or xs[a] > 0",
                                 "a if b > 0 else xs[a]",
                                 "xs if a > 0 else [b]",
                                 "xs + ys",
                                 "xs * a",
                                 "xs == ys",
                                 "a in xs",
                                 "a not in xs",
                                 "xs[a]",
                                 "xs[a:b]",
                                 "xs[::a]",
                                 "xs[b::-1]",
                                 "[x + a for x in xs if x > b]",
                                 "[x - y for x, y in zip(xs, ys)]",
                                 "[i * x for i, x in enumerate(xs)]",
                                 "all(x > a for x in xs)",
                                 "any([ys[x] > 0 for x in xs])",
                                 "broadcasts_to([abs(x) for x in xs], [abs(y) for y in ys])",
                                 "count(xs, a)",
                                 "index(xs, a)",
                                 "distinct(xs)",
                                 "default(a, b)",
                                 "present(a)",
                                 "len(xs)",
                                 "max(xs)",
                                 "min(xs)",
                                 "max(a, b, 1)",
                                 "sum(xs)",
                                 "product(xs)",
                                 "positive(xs, 4)",
                                 "positive(a, b)",
                                 "range(a)",
                                 "range(a, b)",
                                 "range(a, 4, b)",
                                 "reversed(xs)",
                                 "sorted(xs)",
                                 "known(xs[a] > 0)",
                                 "const(xs)",
                                 "by_name(xs)",
                                 "fits(a * 50, int8)",
                                 "fits(xs, uint8)",
                                 "fits(u, float16)",
                                 "u + v",
                                 "u - v",
                                 "u * v",
                                 "u / v",
                                 "u // v",
                                 "u % v",
                                 "-u",
                                 "abs(u)",
                                 "u < v",
                                 "u >= a",
                                 "u == v",
                                 "max(u, v)",
                                 "int(u)",
                                 "float(a)",
                                 "lossless(int8, float16)"};

Expr is_exactly(World& world, const Sym& got, const Datum& wanted) {
  if (wanted.is_unknown()) return !got.valid;
  if (!wanted.list()) return refines(world, from_datum(world, wanted), got);
  if (!got.items || got.items->size() != wanted.list()->size()) return false;
  Expr all = got.valid;
  for (size_t i = 0; i < got.items->size(); ++i)
    all = all && is_exactly(world, (*got.items)[i], (*wanted.list())[i]);
  return all;
}

/// The solver knows its value only as a fact, so no term is worked out before it sees it.
Sym disguised(World& world, const Datum& datum) {
  if (datum.get<double>())
    return real_of(real_term(world, from_datum(world, datum), ElementType::float64),
                   ElementType::float64);
  std::vector<Sym> items;
  for (const Datum& item : datum.elements()) {
    items.push_back(Sym::integer(world.path.fresh_integer()));
    world.path.assume(equal(items.back().term, item.integer().value_or(0)));
  }
  return datum.list() ? Sym::list(items) : items[0];
}

std::vector<Binding> random_bindings(Random& random) {
  const auto whole = [&] { return Datum(Dim(static_cast<int64_t>(random.below(7)) - 3)); };
  const auto several = [&] {
    Datum::List items(random.below(4));
    std::ranges::generate(items, whole);
    return Datum(items);
  };
  const auto real = [&] {
    return Datum::real(std::array{0.0, 0.1, -2.5, 3.0, 70000.0}[random.below(5)]);
  };
  std::vector<Binding> bindings;
  for (const Datum& datum : {whole(), whole(), several(), several(), real(), real()})
    bindings.push_back({.bound = true, .datum = datum});
  return bindings;
}

TEST_SUITE_BEGIN("translation");

TEST_CASE("the translation of each function and operator agrees with the interpreter") {
  const Context context;
  Random random(7);
  std::deque<Text> texts;
  std::vector<Variable> variables;
  for (const char* name : {"a", "b", "xs", "ys", "u", "v"}) {
    const Type type{name[0] >= 'u' && name[0] < 'x' ? Type::Base::real : Type::Base::integer,
                    name[0] >= 'x' ? 1 : 0};
    variables.push_back({.span = Span::of(texts.emplace_back(Text{.value = name})),
                         .kind = Variable::Kind::known,
                         .type = type});
  }
  for (const char* source : expressions) {
    Expression expression =
        parse_whole_expression(Span::of(texts.emplace_back(Text{.value = source})));
    Expansions expansions;
    std::vector<int> reads;
    check_expression(expression, {Definitions(), variables, expansions}, reads);
    for (int round = 0; round < 12; ++round) {
      const std::vector<Binding> bindings = random_bindings(random);
      const Datum wanted = evaluate(expression, {bindings});
      INFO(describe_values(expression, {bindings}), ": ", std::string(source), " is ",
           wanted.text());
      CasePath path(INT64_MAX);
      World world(path, Arithmetic::ieee);
      std::vector<Sym> values;
      for (const Binding& binding : bindings) values.push_back(disguised(world, binding.datum));
      const Sym got = Evaluator(world, [&](int slot, bool /*as_tensor*/, bool& /*is_vague*/) {
                        return values[slot];
                      }).raw(expression);
      CHECK(path.solver.solve(!is_exactly(world, got, wanted), {}, {}).is_impossible);
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::proof
