// What --check runs, and what it says.
#include <fmt/format.h>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

TEST_SUITE_BEGIN("check");

TEST_CASE("a result that only the runtime's optimiser gets wrong fails the check, and lint") {
  // ONNX Runtime fuses this Transpose into the product, and takes the vector for a matrix.
  const std::string rule = R"yaml(
  - id: turn
    numerics: close
    match: y = MatMul(v, w)
    shapes: {v: [_], w: [_, _]}
    replace: y = MatMul(Transpose<perm=[1,0]>(w), v))yaml";
  const std::string model =
      model_of("g (float[3] v, float[3,3] w) => (float[3] y) { y = MatMul(v, w) }");
  const std::string message =
      failure_of(Error::Kind::finding, packs_of(rule), model, {.check = true});
  CHECK_HAS(message, "with the runtime's optimisations on");
  CHECK_HAS(message, "--disable turn");
  const Scratch scratch(Files{{"p.yaml", pack_text(rule)}});
  CHECK_HAS(scratch.run("lint p.yaml").err, "with its optimisations on");
}

TEST_CASE("a model that magnifies rounding is said to, and no rule is blamed") {
  // The runtime, like the rule, folds the factor into the weights.
  const std::string model = model_of(R"(
      g (float[1,2,8,8] x) => (float[1,2,8,8] y)
      <float[2,2,1,1] w = {0.3, 0.7, -0.9, 0.11}, float[2,1,1] k = {1.37, 0.71}, float far = {1e7}> {
        c = Conv(x, w)  m = Mul(c, k)  a = Abs(m)  b = Mul(a, far)  y = Sin(b) })");
  const std::string message =
      failure_of(Error::Kind::finding, built_in_packs(), model, {.check = true});
  CHECK_HAS(message, "too sensitive");
  CHECK(!has(message, "the first rewrite"));
}

TEST_CASE("a trade is made only on request, and is then stated") {
  const std::string model = model_of(R"(<ir_version: 10, opset_import: ["" : 23]>
      g (float[B,2,S,8] q, float[B,2,T,8] k, float[B,2,T,8] v) => (float[B,2,S,8] y) {
        kt = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, kt)  p = Softmax(s)  y = MatMul(p, v) })");
  CHECK(!has(operators_of(rewritten(built_in_packs(), model).model), "Attention"));
  const Rewritten fused = rewritten(built_in_packs(), model, {.opset = 23, .check = true});
  CHECK_HAS(operators_of(fused.model), "Attention");
  CHECK_HAS(fused.report.text(), "Input axes of one name");
  CHECK_HAS(fused.report.text(), "empty");
  CHECK_HAS(fused.report.warnings().at(0), "equal-names");
}

TEST_CASE("a branch that cannot run, and is never taken, does not keep the result from loading") {
  const std::string model = model_of(R"(
      g (bool c, float[N,3] x, float[4,5] w) => (float[A,B] y, float[4,5] z) <int64[2] two = {2, 2}> {
        s0 = Shape(x)  n = Mul(s0, two)  s = Div(n, two)  r = Reshape(x, s)  v = Identity(w)  z = Neg(v)
        y = If(c) <then_branch = t () => (float[A,B] a) { a = Relu(r) },
                   else_branch = e () => (float[A,B] b) { b = MatMul(r, w) }> })");
  CHECK(operators_of(rewritten(built_in_packs(), model).model) ==
        "Div 1, If 1, MatMul 1, Mul 1, Neg 1, Relu 1, Reshape 1, Shape 1");
}

TEST_CASE("a target's own runtime is asked too, and its answer counts") {
  // In place of Python: it is given the script, the runtime, the model and the folder.
  const auto python = [](const std::string& body) { return "#!/bin/sh\n" + body + "\n"; };
  const Scratch scratch(Files{{"m.onnxtxt", "g (float[3] x) => (float[3] y) { y = Neg(x) }"},
                              {"absent", python("exit 3")},
                              {"refusing", python("echo no such layer; exit 1")},
                              {"wrong", python(R"(echo 1.0; cp "$4/in0.npy" "$4/out0.npy")")}});
  const auto run = [&](const std::string& name) {
    return scratch.run("m.onnxtxt --target tract --check --dry-run",
                       "chmod +x " + name + " && export REWRITE_PYTHON=./" + name);
  };
  CHECK_HAS(run("absent").out, "not run in tract");
  CHECK_HAS(run("refusing").err, "does not run: no such layer");
  CHECK_HAS(run("wrong").err, "output \"y\" has an error of 2");
}

TEST_CASE("a check leaves nothing in the user's folders") {
  const Scratch scratch(Files{{"m.onnxtxt", "g (float[3] x) => (float[3] y) { y = Neg(x) }"}});
  const Files before = scratch.files();
  CHECK(scratch
            .run("m.onnxtxt --check --dry-run",
                 "unset ORT_DISABLE_TELEMETRY CI XDG_CACHE_HOME XDG_DATA_HOME && export HOME=$PWD")
            .status == 0);
  const bool is_as_it_was = scratch.files() == before;
  CHECK(is_as_it_was);
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
