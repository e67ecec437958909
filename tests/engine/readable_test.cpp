// Expressions in a replacement, shapes, optional nodes, `when`, stages and refused forms.
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

TEST_SUITE_BEGIN("readable");

Packs whole_pack(const std::string& text) {
  return Packs::load({}, false, {"version: 1\n" + text});
}

std::string error_in(const std::string& text) {
  try {
    whole_pack(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string after(const Packs& packs, std::string_view graph, const Options& options = {}) {
  return operators_of(soundly_rewritten(packs, model_of(graph), options).model);
}

TEST_CASE("an expression stands for an attribute, an input, an operator and a count") {
  const Packs packs = whole_pack(R"yaml(
define:
  flipped(op): |
    let pair = [Less, Greater]
    pair[1 - index(pair, op)]
rules:
  - id: flip
    match: y = @op(Neg(a), Neg(b))
    where: op in [Less, Greater]
    replace: y = @(flipped(op))(a, b)
  - id: last-part
    match: y = Slice(x, @start, [99], @axes)
    shapes: {x: [N]}
    replace: |
      @(len(start))..., y = Split<axis=@(axes[0] if 0 < N else 0)>(x, @([start[0], N - start[0]]))
)yaml");
  CHECK(after(packs,
              "g (float[3] a, float[3] b) => (bool[3] y) "
              "{ c = Neg(a)  d = Neg(b)  y = Less(c, d) }") == "Greater 1");
  CHECK(after(packs,
              "g (float[5] x) => (float[3] y) <int64[1] s = {2}, int64[1] e = {99}, "
              "int64[1] a = {0}> { y = Slice(x, s, e, a) }") == "Split 1");
}

TEST_CASE("a name in shapes is one size, and ~ lets the name of an axis vouch for it") {
  const auto fires = [](const std::string& shapes, const std::string& a, const std::string& b) {
    const Packs packs = packs_of(
        "  - {id: r, match: 'y = Sub(a, b)', replace: 'y = Add(a, Neg(b))', shapes: " + shapes +
        "}");
    const std::string model =
        model_of("g (float[" + a + "] a, float[" + b + "] b) => (float[] y) { y = Sub(a, b) }");
    return rewritten(packs, model).report.rewrites().contains("r");
  };
  CHECK(fires("{a: [N, 3], b: [N, _]}", "2,3", "2,1"));
  CHECK(!fires("{a: [N, 3], b: [N, _]}", "2,3", "1,3"));
  CHECK(!fires("{a: [N, 3]}", "2,2,3", "3"));
  CHECK(!fires("{a: [N], b: [N]}", "n", "n"));
  CHECK(fires("{a: [N], b: [~N]}", "n", "n"));
  CHECK(!fires("{a: [N], b: [~N]}", "n", "m"));
  CHECK(fires("{a: [lead..., _, C], b: [lead..., 1, C]}", "2,4,5,3", "2,4,1,3"));
  CHECK(!fires("{a: [lead..., _, C], b: [lead..., 1, C]}", "2,4,5,3", "4,1,3"));
  CHECK(fires("{a: [_..., C], b: [_..., C]}", "3", "4,3"));
}

TEST_CASE("symbolic sizes become the target of a Reshape") {
  const Packs packs = packs_of(R"yaml(
  - id: flatten
    match: y = Flatten<axis=2>(x)
    shapes: {x: [A, B, C]}
    replace: y = Reshape(x, @([A * B, C])))yaml");
  CHECK(after(packs, "g (float[n,m,3] x) => (float[?,3] y) { y = Flatten<axis=2>(x) }") ==
        "Reshape 1");
  CHECK_HAS(after(packs, "g (float[n,m,k] x) => (float[?,k] y) { y = Flatten<axis=2>(x) }"),
            "Shape");
}

TEST_CASE("an optional node is made only where it was matched") {
  const Packs packs = packs_of(R"yaml(
  - id: drop-sign
    match: y = Abs(Transpose?<perm=@p>(Neg(x)))
    replace: y = Abs(Transpose?<perm=@p>(x)))yaml");
  CHECK(after(packs, "g (float[2,3] x) => (float[2,3] y) { n = Neg(x)  y = Abs(n) }") == "Abs 1");
  CHECK(after(packs,
              "g (float[2,3] x) => (float[3,2] y) "
              "{ n = Neg(x)  t = Transpose(n)  y = Abs(t) }") == "Abs 1, Transpose 1");
}

TEST_CASE("an operator is applied to each of a list") {
  const Packs packs = packs_of(R"yaml(
  - id: negate-parts
    match: y = Neg(Concat<axis=@axis>(xs...))
    replace: y = Concat<axis=@axis>([Neg(x) for x in xs]...))yaml");
  CHECK(after(packs,
              "g (float[1] a, float[2] b, float[3] c) => (float[6] y) "
              "{ j = Concat<axis=0>(a, b, c)  y = Neg(j) }") == "Concat 1, Neg 3");
}

TEST_CASE("when holds a rule back, and lint does not let it excuse a wrong one") {
  const std::string rule = "  - {id: r, match: y = Abs(x), when: rank(x) == 7, replace: y = x}";
  CHECK(after(packs_of(rule), "g (float[3] x) => (float[3] y) { y = Abs(x) }") == "Abs 1");
  const Scratch scratch(Files{{"p.yaml", pack_text(rule)}});
  CHECK_HAS(scratch.run("lint p.yaml").err, "counterexample");
}

TEST_CASE("an earlier stage goes first, whatever the priorities") {
  const Packs packs = packs_of(R"yaml(
  - {id: late, stage: fuse, priority: 9, match: y = Relu(x), replace: 'y = Max(x, 0)'}
  - {id: early, stage: lower, match: y = Relu(x), replace: 'y = Clip(x, 0)'})yaml");
  CHECK(after(packs, "g (float[3] x) => (float[3] y) { y = Relu(x) }") == "Clip 1");
}

constexpr std::string_view picky = R"yaml(
targets:
  picky:
    lacks: [Neg]
    refuses:
      - {match: 'y = Sub(a, _)', where: rank(a) == 1, why: 'a difference of rank {rank(a)}'}
      - {match: y = Abs(_), why: any Abs}
rules:
  - {id: fuse, match: 'y = Add(a, Mul(b, -1))', replace: 'y = Sub(a, b)'}
  - {id: sub-by-neg, fallback: true, match: 'y = Sub(a, b)', replace: 'y = Add(a, Neg(b))'}
  - {id: neg-by-sub, fallback: true, priority: 1, match: y = Neg(x), replace: 'y = Sub(Mul(x, 0), x)'}
  - {id: neg-by-mul, fallback: true, match: y = Neg(x), replace: 'y = Mul(x, -1)'}
)yaml";

TEST_CASE("lowerings lead from what a target refuses to what it accepts, and only there") {
  const Packs packs = whole_pack(std::string(picky));
  const Options options{.target = "picky"};
  const char* vector = "g (float[3] a, float[3] b) => (float[3] y) { y = Sub(a, b) }";
  CHECK(after(packs, vector) == "Sub 1");
  CHECK(after(packs, vector, options) == "Add 1, Mul 1");
  CHECK(after(packs, "g (float[2,3] a, float[3] b) => (float[2,3] y) { y = Sub(a, b) }", options) ==
        "Sub 1");
  const std::string message =
      failure_of(Error::Kind::finding, packs,
                 model_of("g (float[3] x) => (float[3] y) { y = Abs(x) }"), options);
  CHECK_HAS(message, "the target picky refuses any Abs");
  CHECK_HAS(message, "Abs \"y\"");
}

TEST_CASE("a syntax error says what to write") {
  const auto error_of_rule = [](const std::string& body) {
    return error_in("rules:\n  - id: r\n" + body);
  };
  CHECK_HAS(error_of_rule("    match: y = Elu<alpha=@(1)>(x)\n    replace: y = x"),
            "compare it in where");
  CHECK_HAS(error_of_rule("    match: y = Abs(Neg(x)?)\n    replace: y = x"), "Cast?<to=@t>(x)");
  CHECK_HAS(error_of_rule("    match: y = Elu<alpha=@a>(x)\n    replace: y = Elu<alpha=@a + 1>(x)"),
            "axis=@(n - 1)");
  CHECK_HAS(error_of_rule("    match: y = Abs(x)\n    shapes: {x: [2 * N]}\n    replace: y = x"),
            "put the arithmetic in where");
  CHECK_HAS(error_in("define:\n  f(x): |\n    let a = x\n    let b = a\n"), "without let");
}

TEST_CASE("never-ends points at the user's own rule") {
  const Packs packs = Packs::load({}, true, {pack_text(R"yaml(
  - {id: zigzag, priority: -5, match: y = Tanh(x), replace: y = Identity(Tanh(x))})yaml")});
  CHECK(failure_of(Error::Kind::finding, packs,
                   model_of("g (float[3] x) => (float[3] y) { y = Tanh(x) }"))
            .starts_with("<text 1>:3:"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
