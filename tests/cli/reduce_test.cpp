#include "src/measure/npz.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

const Files files{{"m.onnxtxt", R"(
    g (float[n,4] x) => (float[n,4] y, float[n,4] z) <float k = {0}> {
      a = Relu(x)  b = Mul(a, k)  c = Exp(b)  d = Erf(c)  e = Neg(d)  y = Tanh(e)  z = Sin(a) })"}};

TEST_SUITE_BEGIN("reduce");

TEST_CASE("reduce leaves the nodes at fault, with the inputs that they had") {
  const Scratch scratch(files);
  CHECK_HAS(scratch.succeed(R"(reduce m.onnxtxt -- sh -c '! grep -q Erf "$1"' sh)"),
            "Reduced 7 nodes to 1");
  CHECK(operators_of(scratch.read("m.reduced.onnx")) == "Erf 1");
  CHECK(read_npz(scratch.path("m.reduced.npz"), {"c"}).at("c")->real_at(0) == 1);
  scratch.succeed(
      std::string("reduce m.onnxtxt -o two.onnx -- sh -c '") + REWRITE_PROGRAM +
      R"( {} --dry-run --inputs {inputs} && grep -q Sin {} && grep -q Neg {} && exit 3')");
  CHECK(operators_of(scratch.read("two.onnx")) == "Neg 1, Sin 1");
}

TEST_CASE("reduce keeps to the way in which the command failed") {
  const Scratch scratch(files);
  const std::string command =
      R"( -- sh -c 'grep -q Exp {} && echo boom; grep -q Tanh {} && kill -SEGV $$; exit 1')";
  CHECK_HAS(scratch.succeed("reduce m.onnxtxt" + command), "signal 11");
  CHECK(operators_of(scratch.read("m.reduced.onnx")) == "Tanh 1");
  scratch.succeed("reduce m.onnxtxt --match boom" + command);
  CHECK(operators_of(scratch.read("m.reduced.onnx")) == "Exp 1, Tanh 1");
}

TEST_CASE("reduce refuses what it cannot do, and writes nothing") {
  const Scratch scratch(files);
  CHECK_HAS(scratch.refuse(1, "reduce m.onnxtxt -- true"), "the command succeeds");
  CHECK_HAS(scratch.refuse(1, "reduce m.onnxtxt --match boom -- false"), "does not print");
  CHECK_HAS(scratch.refuse(2, "reduce m.onnxtxt"), "needs a command");
  CHECK_HAS(scratch.refuse(2, "reduce m.onnxtxt -- no-such-program"), "no such program");
  CHECK_HAS(scratch.refuse(2, "reduce m.onnxtxt -o m.onnxtxt -- false"), "would replace");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
