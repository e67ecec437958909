// Several roots, named patterns, imports, parameters, names, `once` and targets, on whole models.
#include <fmt/format.h>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

TEST_SUITE_BEGIN("language");

Packs text_pack(const std::string& text) { return Packs::load({}, false, {"version: 1\n" + text}); }

constexpr std::string_view projections = R"(
  - id: pack
    numerics: close
    match: |
      q = MatMul(x, @wq)
      k = MatMul(x, @wk)
    where: let sizes = [shape(wq)[1], shape(wk)[1]]
    replace: q, k = Split<axis=-1>(MatMul(x, Concat<axis=1>(@wq, @wk)), @sizes))";

const std::string exp_model = "g (float[3] x) => (float[3] y) { inner = Exp(x)  y = Exp(inner) }";

constexpr std::string_view clamp = R"(
parameters: {ceiling: 9.0, block: "*"}
rules:
  - id: clamp
    numerics: lossy
    once: true
    match: y = Exp(x)
    where: matches(name(y), block)
    replace: y = Min(Exp(x), @ceiling)
)";

TEST_CASE("a pack's defaults hold for the rules that say nothing, and assumptions are reported") {
  const Packs packs = text_pack(R"(
defaults: {numerics: lossy}
rules:
  - {id: rough, match: y = Erf(x), replace: y = Tanh(x)}
  - {id: hopeful, numerics: exact, assumes: x is never negative., match: y = Abs(x), replace: y = x})");
  const Rewritten result =
      rewritten(packs, model_of("g (float[2] x) => (float[2] y) { a = Abs(x)  y = Erf(a) }"));
  CHECK(operators_of(result.model) == "Erf 1");
  CHECK_HAS(result.report.text(), "x is never negative.");
}

TEST_CASE("two roots become one node") {
  const Rewritten result = soundly_rewritten(packs_of(projections), model_of(R"(
      g (float[n,2] x) => (float[n,1] y, float[n,2] k) <float[2,1] a = {1,2}, float[2,2] b = {3,4,5,6}> {
        q = MatMul(x, a)  y = Relu(q)  k = MatMul(x, b) })"));
  CHECK(operators_of(result.model) == "MatMul 1, Relu 1, Split 1");
}

TEST_CASE("lines of one form take their nodes in the order of the graph") {
  const Rewritten result = rewritten(packs_of(projections), model_of(R"(
      g (float[n,1] x) => (float[n,1] first, float[n,2] second)
      <float[1,1] a = {1}, float[1,2] b = {2,3}> { first = MatMul(x, a)  second = MatMul(x, b) })"));
  CHECK_HAS(nodes_of(result.model), "first, second = Split");
}

TEST_CASE("an error rule and explain look inside functions") {
  const Scratch scratch(
      Files{{"p.yaml", pack_text("  - {id: no-exp, match: y = Exp(_), error: forbidden}\n")},
            {"m.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 11, "own" : 1]>
          g (float[2] x) => (float[2] y) { y = own.Grow(x) }
          <domain: "own", opset_import: ["" : 11]> Grow (a) => (b) { b = Exp(a) })"}});
  CHECK_HAS(scratch.refuse(1, "m.onnxtxt --rules p.yaml"), "forbidden");
  CHECK_HAS(scratch.succeed("explain no-exp m.onnxtxt --rules p.yaml"), "Matches at 1 node");
}

TEST_CASE("a definition is not written out for an input of unknown type") {
  const Packs packs = text_pack("targets: {chip: {lacks: [LayerNormalization]}}\n");
  CHECK_HAS(failure_of(Error::Kind::finding, packs, model_of(R"(
                <ir_version: 10, opset_import: ["" : 18, "own" : 1]>
                g (float[4,4] x, float[4] w) => (float[4,4] y)
                { t = own.Mystery(x)  y = LayerNormalization(t, w) })"),
                       {.target = "chip"}),
            "lacks LayerNormalization");
}

TEST_CASE("a list of strings is set without quotes") {
  const Packs packs = text_pack(R"(
parameters: {names: '["none"]'}
rules:
  - {id: drop, numerics: lossy, match: y = Exp(x), where: name(y) in names, replace: y = Abs(x)}
)");
  Options options{.numerics = "lossy"};
  options.set["names"] = "[other, inner]";
  CHECK(operators_of(rewritten(packs, model_of(exp_model), options).model) == "Abs 1, Exp 1");
}

TEST_CASE("a rewrite that would make a cycle is not made") {
  const Packs packs = packs_of(R"(
  - id: stack
    match: |
      p = Add(x, a)
      q = Mul(x, b)
    replace: |
      u, v = Split<axis=0, num_outputs=2>(Concat<axis=0>(a, b))
      p = Sum(x, u)
      q = Div(x, Reciprocal(v)))");
  const std::string ports = "g (float[2] x, float[2] a) => (float[2] q) ";
  CHECK(rewritten(packs, model_of(ports + "{ p = Add(x, a)  r = Relu(p)  q = Mul(x, r) }"))
            .report.rewrites()
            .empty());
  CHECK(rewritten(packs, model_of("g (float[2] x, float[2] a) => (float[2] p, float[2] q) "
                                  "{ p = Add(x, a)  r = Relu(a)  q = Mul(x, r) }"))
            .report.rewrites()
            .contains("stack"));
}

TEST_CASE("the readers of an inner root move to the new node") {
  const Packs packs = text_pack(R"(
ops:
  - domain: com.acme
    optional: [spare]
    definition: |
      AddRelu (a, b) => (y, spare, total) { total = Add(a, b)  spare = Neg(a)  y = Relu(total) }
rules:
  - id: fuse
    match: |
      total = Add(a, b)
      y = Relu(total)
    roots: [total]
    replace: y, "", total = com.acme.AddRelu(a, b))");
  const Rewritten result = rewritten(packs, model_of(R"(
      g (float[3] a, float[3] b) => (float[3] z) { t = Add(a, b)  n = Neg(t)  y = Relu(t)  z = Sub(y, n) })"),
                                     {.check = true});
  CHECK(operators_of(result.model) == "Neg 1, Sub 1, com.acme.AddRelu 1");
}

TEST_CASE("many siblings merge, in a balanced tree or in one step") {
  constexpr int count = 600;
  std::string nodes, joined;
  for (int i = 0; i < count; ++i) {
    nodes +=
        fmt::format("w{0} = Constant<value=float[2,1] {{{0},1}}>()  p{0} = MatMul(x, w{0})\n", i);
    joined += fmt::format("{}p{}", i > 0 ? ", " : "", i);
  }
  const std::string model = model_of(fmt::format(
      "g (float[n,2] x) => (float[n,{}] y) {{ {} y = Concat<axis=1>({}) }}", count, nodes, joined));
  CHECK(operator_counts(rewritten(packs_of(projections), model, {.check = true}).model)["MatMul"] ==
        1);
  const Packs at_once = packs_of(R"(
  - id: pack-all
    numerics: close
    match: part = MatMul(x, w)
    siblings: {common: [x], where: const(w)}
    where: let sizes = [shape(each)[1] for each in w]
    replace: part... = Split<axis=-1>(MatMul(x, Concat<axis=1>(w...)), @sizes))");
  CHECK(operators_of(rewritten(at_once, model, {.check = true}).model) ==
        "Concat 1, MatMul 1, Split 1");
}

TEST_CASE("a rule that applies once wraps each node once, where the names fit") {
  const Packs packs = text_pack(std::string(clamp));
  const auto run = [&](std::map<std::string, std::string> set) {
    return rewritten(packs, model_of(exp_model), {.numerics = "lossy", .set = std::move(set)})
        .model;
  };
  CHECK(operators_of(run({})) == "Exp 2, Min 2");
  CHECK(operators_of(run({{"block", "in*"}})) == "Exp 2, Min 1");
  CHECK_HAS(nodes_of(run({{"ceiling", "-7"}})), "-7");
  const auto refusal = [&](const char* name, const char* value) {
    return failure_of(Error::Kind::bad_input, packs, model_of(exp_model), {.set = {{name, value}}});
  };
  CHECK_HAS(refusal("ceiling", "high"), "the parameter ceiling cannot be \"high\"");
  CHECK_HAS(refusal("cieling", "1"), "did you mean ceiling?");
}

TEST_CASE("--keep takes globs, and an exact name wins") {
  const std::string model = model_of(R"(g (float[2] x) => (float[2] y) {
      "a*" = Identity(x)  ab = Identity("a*")  ac = Identity(ab)  y = Relu(ac) })");
  CHECK(operator_counts(rewritten(built_in_packs(), model, {.keep = {"a*"}}).model)["Identity"] ==
        1);
  CHECK(operator_counts(
            rewritten(built_in_packs(), model, {.keep = {"a[bc]"}}).model)["Identity"] == 2);
}

TEST_CASE("a target's gaps are not fused into, are written out, or end the run") {
  const Packs packs =
      Packs::load({}, true, {"version: 1\ntargets: {chip: {lacks: [HardSwish, Tanh]}}"});
  const Options chip{.targets = {"chip", "cuda"}};
  const std::string ports = "g (float[3] x) => (float[3] y) ";
  CHECK(operators_of(
            soundly_rewritten(packs, model_of(ports + "{ y = HardSwish(x) }"), chip).model) ==
        "HardSigmoid 1, Mul 1");
  CHECK(operators_of(rewritten(packs, model_of(ports + "{ y = HardSwish(x) }")).model) ==
        "HardSwish 1");
  const std::string message =
      failure_of(Error::Kind::finding, packs, model_of(ports + "{ y = Tanh(x) }"), chip);
  CHECK_HAS(message, "the target chip lacks Tanh");
  CHECK_HAS(message, "Tanh \"y\"");
  CHECK_HAS(failure_of(Error::Kind::bad_input, packs, model_of(exp_model), {.target = "chop"}),
            "chip, cuda");
}

TEST_CASE("a lacked operator is written out without its optional outputs, or named") {
  const Packs packs = Packs::load(
      {}, true, {"version: 1\ntargets: {chip: {lacks: [LayerNormalization, SequenceMap]}}"});
  const Options chip{.targets = {"chip"}};
  const std::string norm =
      model_of("g (float[2,3] x, float[3] k) => (float[2,3] y) { y = LayerNormalization(x, k) }");
  CHECK(
      !operator_counts(soundly_rewritten(packs, norm, chip).model).contains("LayerNormalization"));
  const std::string map = model_of(R"(g (seq(float[2]) x) => (seq(float[2]) y) {
      y = SequenceMap<body = each (float[2] a) => (float[2] b) { b = Neg(a) }>(x) })");
  CHECK_HAS(failure_of(Error::Kind::finding, packs, map, chip), "lacks SequenceMap");
}

TEST_CASE("a new node never broadcasts in an opset that cannot") {
  const Packs packs =
      packs_of("  - {id: cap, once: true, match: y = Exp(x), replace: 'y = Min(Exp(x), 9)'}");
  const auto at = [&](int opset) {
    const std::string text = fmt::format(R"(<ir_version: 8, opset_import: ["" : {}]>)", opset);
    return operators_of(
        rewritten(packs, model_of(text + "g (float[] x) => (float[] y) { y = Exp(x) }")).model);
  };
  CHECK(at(7) == "Exp 1");
  CHECK(at(8) == "Exp 1, Min 1");
}

TEST_CASE("imports are relative, count once, and yield to the pack's own names") {
  const Scratch scratch(Files{
      {"m.onnxtxt", "g (float[3] x) => (float[3] y) { a = Neg(x)  y = Abs(a) }"},
      {"packs/common/base.yaml",
       "version: 1\npatterns:\n  flipped(x): Neg(x)\ndefine:\n  fits_here(x): rank(x) == 7\n"},
      {"packs/own.yaml", R"(version: 1
import: [prelude, common/base.yaml]
define:
  fits_here(x): rank(x) == 1
rules:
  - {id: drop-sign, match: y = Abs(flipped(x)), where: fits_here(x), replace: y = Abs(x)}
)"},
      {"lost.yaml", "version: 1\nimport: [nowhere.yaml]\n"},
      {"loop.yaml", "version: 1\nimport: [loop.yaml]\n"}});
  CHECK_HAS(scratch.succeed("--check --rules packs/own.yaml packs/common/../common m.onnxtxt"),
            "drop-sign");
  CHECK_HAS(scratch.refuse(2, "--rules lost.yaml m.onnxtxt"),
            "lost.yaml:2:10: error: nowhere.yaml");
  CHECK_HAS(scratch.refuse(2, "--rules loop.yaml m.onnxtxt"), "imports this pack in turn");
}

TEST_CASE("a fault in a named pattern shows its definition and its use") {
  const auto fault = [](const std::string& patterns) {
    const Scratch scratch(
        Files{{"p.yaml", "version: 1\npatterns:\n  " + patterns +
                             "\nrules:\n  - {id: r, match: y = Abs(f(x)), replace: y = x}\n"}});
    return scratch.refuse(1, "lint p.yaml");
  };
  CHECK_HAS(fault("f(x): Rellu(x)"), "p.yaml:3:9: error: unknown operator Rellu");
  CHECK_HAS(fault("f(x): Rellu(x)"), "p.yaml:5:28: note: it is used here");
  CHECK_HAS(fault("f(x): Neg(f(x))"), "[recursive]");
  CHECK_HAS(fault("f(x, z): Add(x, z)"), "f takes 2 arguments, not 1");
}

TEST_CASE(
    "lint names a rule that matches its result, a value computed twice and a broken tolerance") {
  const auto lint = [](std::string_view rules) {
    return Scratch(Files{{"p.yaml", pack_text(rules)}}).run("lint p.yaml").err;
  };
  CHECK_HAS(
      lint("  - {id: wrap, numerics: lossy, match: y = Exp(x), replace: 'y = Min(Exp(x), 9)'}"),
      "once: true");
  CHECK_HAS(lint(R"(
  - id: fuse
    kind: fuse
    numerics: close
    match: |
      t = Add(a, b)
      y = Add(t, c)
    shared: [t]
    replace: y = Sum(a, b, c))"),
            "list it under roots:");
  const auto approximation = [&](const char* tolerance) {
    return lint(fmt::format(R"(
  - id: approximate
    numerics: lossy
    tolerance: {{absolute: {}}}
    match: y = Gelu(x)
    types: {{x: [float]}}
    replace: y = Mul(x, Sigmoid(Mul(x, 1.702))))",
                            tolerance));
  };
  CHECK_HAS(approximation("0.01"), "[counterexample]");
  CHECK(!has(approximation("0.03"), "error"));
}

TEST_CASE("a test with Resize by sizes is executed") {
  const Scratch scratch(Files{{"p.yaml", pack_text(R"(
  - id: blur
    match: y = Resize<mode="nearest">(x, "", "", sizes)
    replace: y = Resize<mode="linear">(x, "", "", sizes)
    tests:
      - given: |
          g (float[1,1,2,2] x) => (float[1,1,4,4] y) <int64[4] s = {1,1,4,4}> { y = Resize(x, "", "", s) }
        expect: y = Resize<mode="linear">(x, "", "", s))")}});
  CHECK_HAS(scratch.refuse(1, "lint --tests-only p.yaml"), "its graph is a counterexample");
}

TEST_CASE("explain sees merged duplicates, and names the rule that goes first") {
  const Scratch scratch(Files{
      {"m.onnxtxt", "g (float[3] x) => (float[3] y) { a = Exp(x)  b = Exp(x)  y = Max(a, b) }"},
      {"p.yaml", pack_text(R"(
  - {id: first, priority: 1, match: 'y = Max(t, t)', replace: y = t}
  - {id: second, match: 'y = Max(t, t)', replace: y = Abs(t)})")}});
  const std::string text = scratch.succeed("explain --rules p.yaml second m.onnxtxt");
  CHECK_HAS(text, "Matches at 1 node");
  CHECK_HAS(text, "first takes the nodes first");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
