// --quantize, --float16 and --max-error.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <random>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using Json = nlohmann::json;

std::string matrix(const std::string& name, int rows, int columns, float outlier = 0) {
  std::mt19937 random(rows + name[0]);
  std::vector<float> numbers(static_cast<size_t>(rows) * columns);
  for (float& each : numbers) each = static_cast<float>(random() % 2001) / 10000 - 0.1F;
  for (int i = 0; i < columns && outlier != 0; ++i) numbers[i] = outlier;
  return fmt::format("float[{},{}] {} = {{{:.4f}}}", rows, columns, name, fmt::join(numbers, ","));
}

const std::string two_layers =
    model_of(fmt::format("g (float[n,64] x) => (float[n,64] y) <{}, {}> {{ a = MatMul(x, v)  b = "
                         "Tanh(a)  y = MatMul(b, w) }}",
                         matrix("v", 64, 64), matrix("w", 64, 64)));

Json precision_of(const Rewritten& result) {
  return Json::parse(result.report.json()).at("precision");
}

TEST_SUITE_BEGIN("precision");

TEST_CASE("each scheme shrinks the weights, and its error is measured") {
  const auto try_with = [](Options options, double size, double error) {
    options.check = true;
    const Rewritten result = rewritten(built_in_packs(), two_layers, options);
    CHECK(result.model.size() < size * two_layers.size());
    CHECK(precision_of(result).at("error") > 0);
    CHECK(precision_of(result).at("error") < error);
  };
  try_with({.quantize = "int8"}, 0.32, 0.03);
  try_with({.quantize = "int4"}, 0.22, 0.2);
  try_with({.float16 = true}, 0.53, 0.003);
}

TEST_CASE("the budget leaves the harmful node wide, and only that") {
  // The input's first element is 0, so the large weights coarsen the others and add nothing.
  const std::string model = model_of(
      fmt::format("g (float[n,63] x) => (float[n,64] y) <int64[4] pads = {{0,1,0,0}}, {}, {}> "
                  "{{ p = Pad(x, pads)  a = MatMul(p, v)  b = Tanh(a)  y = MatMul(b, w) }}",
                  matrix("v", 64, 64, 12), matrix("w", 64, 64)));
  const Rewritten result =
      rewritten(built_in_packs(), model, {.quantize = "int8", .max_error = 0.03});
  CHECK(precision_of(result).at("error") <= 0.03);
  CHECK(operator_counts(result.model).at("MatMulInteger") == 1);
  CHECK_HAS(precision_of(result).at("wide").at(0).at("node"), "\"a\"");
}

TEST_CASE("a sum that would overflow int32 stays in float") {
  const auto quantised = [](int depth) {
    const std::string model =
        model_of(fmt::format("g (float[n,{}] x) => (float[n,2] y) <{}> {{ y = MatMul(x, w) }}",
                             depth, matrix("w", depth, 2)));
    return operator_counts(rewritten(built_in_packs(), model, {.quantize = "int8"}).model)
        .contains("MatMulInteger");
  };
  CHECK(quantised(65536));
  CHECK(!quantised(66400));
}

TEST_CASE("float16 leaves alone what would not load, or would be wrong") {
  for (const char* text :
       {R"(<ir_version: 8, opset_import: ["ai.onnx.ml" : 5]>
           g (float[n,1] x) => (float[n,1] y) { y = ai.onnx.ml.TreeEnsemble<
             n_targets = 1, tree_roots = [0], nodes_featureids = [0], nodes_modes = uint8[1] {0},
             nodes_splits = float[1] {1}, nodes_truenodeids = [0], nodes_trueleafs = [1],
             nodes_falsenodeids = [1], nodes_falseleafs = [1], leaf_targetids = [0, 0],
             leaf_weights = float[2] {1, 2}>(x) })",
        "g (float[4] x) => (float[4] y) { y = OptionalGetElement(x) }",
        R"(g (float[2,3] x, float[3] s, float[3] m) => (float[2,3] y, float[3] a, float[3] b)
           { y, a, b = BatchNormalization<training_mode = 1>(x, s, s, m, m) })"}) {
    INFO(std::string(text));
    const Rewritten result = rewritten(built_in_packs(), model_of(text), {.float16 = true});
    CHECK(!operator_counts(result.model).contains("Cast"));
  }
}

TEST_CASE("a kept node stays wide") {
  const Rewritten result =
      rewritten(built_in_packs(), two_layers, {.keep = {"a"}, .quantize = "int8"});
  CHECK(operator_counts(result.model).at("MatMul") == 1);
  CHECK(operator_counts(result.model).at("MatMulInteger") == 1);
}

TEST_CASE("the reader of a kept weight stays wide") {
  const Rewritten result =
      rewritten(built_in_packs(), two_layers, {.keep = {"v"}, .quantize = "int8"});
  CHECK(operator_counts(result.model).at("MatMul") == 1);
  CHECK(result.model.size() < 0.7 * two_layers.size());
}

TEST_CASE("a weight that no scheme is for is named") {
  const std::string model = model_of(fmt::format(
      "g (float[64,64] x) => (float[64,64] y) <{}> {{ y = Mul(x, w) }}", matrix("w", 64, 64)));
  CHECK_HAS(precision_of(rewritten(built_in_packs(), model, {.quantize = "int4"})).dump(),
            "no scheme is for a weight in this place of Mul");
}

TEST_CASE("rows that the block does not divide get 8 bits, and an odd block is refused") {
  const std::string model = model_of(fmt::format(
      "g (float[n,72] x) => (float[n,64] y) <{}> {{ y = MatMul(x, w) }}", matrix("w", 72, 64)));
  CHECK_HAS(precision_of(rewritten(built_in_packs(), model, {.quantize = "int4"})).dump(),
            "store-weight-in-int8");
  Options options{.quantize = "int4"};
  options.set["int4_block"] = "24";
  CHECK_HAS(failure_of(Error::Kind::finding, built_in_packs(), model, options), "must be 16");
}

TEST_CASE("an activation that overflows float16 is found, although the CPU would hide it") {
  const std::string model = model_of(R"(
      g (float[64] x) => (float[64] y) <float k = {4}> {
        a = Mul(x, k)  b = Exp(a)  c = Sqrt(b)  y = Add(c, x) })");
  CHECK_HAS(
      failure_of(Error::Kind::finding, built_in_packs(), model, {.check = true, .float16 = true}),
      "output \"y\" has another shape, or is no longer finite");
  const Rewritten result = rewritten(built_in_packs(), model, {.float16 = true, .max_error = 0.01});
  CHECK_HAS(precision_of(result).at("wide").dump(), "Exp");
}

TEST_CASE("a tied weight is stored once") {
  const std::string model = model_of(
      fmt::format("g (int64[n] ids) => (float[n,512] y) <{}> "
                  "{{ rows = Gather(e, ids)  h = Tanh(rows)  t = Transpose(e)  y = MatMul(h, t) }}",
                  matrix("e", 512, 32)));
  // As for a table of real size, whose Transpose is too large to fold.
  const Options unfolded{.check = true, .max_growth = "0", .quantize = "int8"};
  CHECK(rewritten(built_in_packs(), model, unfolded).model.size() < 0.35 * model.size());
  CHECK(rewritten(built_in_packs(), model, {.max_growth = "0", .float16 = true}).model.size() <
        0.55 * model.size());
  CHECK(rewritten(built_in_packs(), model, {.check = true, .quantize = "int4"}).model.size() <
        0.35 * model.size());
}

TEST_CASE("float16 has Casts only at the interface, unless that is converted too") {
  CHECK(operators_of(rewritten(built_in_packs(), two_layers, {.float16 = true}).model) ==
        "Cast 2, MatMul 2, Tanh 1");
  CHECK(operators_of(
            rewritten(built_in_packs(), two_layers, {.check = true, .float16_io = true}).model) ==
        "MatMul 2, Tanh 1");
}

TEST_CASE("a second run narrows nothing that the first left wide, and says so") {
  const std::string model = model_of(R"(
      g (float[64] x) => (float[64] y) <float k = {4}> {
        t = Tanh(x)  s = Add(x, t)  a = Mul(s, k)  b = Exp(a)  c = Sqrt(b)  y = Add(c, x) })");
  const Rewritten first = rewritten(built_in_packs(), model, {.float16 = true, .max_error = 0.01});
  const Rewritten second = rewritten(built_in_packs(), first.model, {.float16 = true});
  CHECK(precision_of(first).at("narrowed") > 0);
  CHECK(nodes_of(second.model) == nodes_of(first.model));
  CHECK_HAS(second.report.warnings().at(0), "nothing-narrowed");
}

TEST_CASE("a mask stays in float up to its Softmax, and bodies are converted") {
  const std::string model = model_of(R"(
      g (float[n,4] x, bool[n,4] keep, bool c) => (float[n,4] y) <float low = {-3.4e38}> {
        masked = Where(keep, x, low)  odds = Softmax(masked)
        y = If(c) <then_branch = t () => (float[n,4] a) { a = Tanh(odds) },
                   else_branch = e () => (float[n,4] b) { b = Sigmoid(odds) }> })");
  const Rewritten result = rewritten(built_in_packs(), model, {.check = true, .float16 = true});
  CHECK(precision_of(result).at("error") < 0.005);
  CHECK(precision_of(result).at("narrowed") == 3);
}

TEST_CASE("a constant that float16 cannot hold keeps its node wide") {
  const std::string model = model_of(
      "g (float[3] x) => (float[3] y) <float k = {1e6}> { s = Sin(x)  m = Mul(s, k)  y = Atan(m) "
      "}");
  const Rewritten result = rewritten(built_in_packs(), model, {.check = true, .float16 = true});
  CHECK_HAS(precision_of(result).at("wide").dump(), "a constant is too large");
}

TEST_CASE("what float16 cannot hold stays wide as it leaves a body or becomes a size") {
  for (const char* text : {
           R"(g (float[3] x, bool c) => (float[3] y) {
                k = If(c) <then_branch = t () => (float a) { a = Constant<value = float {1e6}>() },
                           else_branch = e () => (float b) { b = Constant<value = float {2e6}>() }>
                y = Div(x, k) })",
           R"(g (int64[3] x, bool c) => (int64[3] y) <int64 far = {4099}> {
                i = Add(x, far)
                k = If(c) <then_branch = t () => (float[3] a) { a = Cast<to = 1>(i) },
                           else_branch = e () => (float[3] b) { n = Neg(i)  b = Cast<to = 1>(n) }>
                y = Cast<to = 7>(k) })",
           R"(g (bool[1,1,30,2] x, float[4] k) => (int64[4] y)
              <float[4] tenth = {1, 1, 0.1, 1}, float one = {1}> {
                unit = Clip(k, one, one)  scales = Mul(unit, tenth)  f = Cast<to = 1>(x)
                r = Resize(f, "", scales)  y = Shape(r) })"}) {
    CAPTURE(text);
    const Options options{.check = true, .float16 = true};
    CHECK(precision_of(rewritten(built_in_packs(), model_of(text), options)).at("error") == 0);
  }
}

TEST_CASE("rotary angles stay in float, frequencies and all") {
  const std::string model = model_of(R"(
      g (int64[n,1,3] at) => (float[n,2,3] y)
      <float[1,2,1] rate = {0.7314, 0.1129}, int64 far = {4001}, int64[3] ones = {1, 0, 0}> {
        size = Shape(at)  batch = Pow(size, ones)  rates = Expand(rate, batch)
        late = Add(at, far)  time = Cast<to = 1>(late)  angle = MatMul(rates, time)  y = Cos(angle) })");
  const Options options{.check = true, .float16 = true};
  CHECK(precision_of(rewritten(built_in_packs(), model, options)).at("error") < 1e-3);
}

TEST_CASE("a float16 model loads with the runtime's own fusions on") {
  const Scratch scratch(Files{{"m.onnx", model_of(fmt::format(R"(
      g (float[2,3,64] x) => (float[3,2,64] y) <{}>
      {{ r = Tanh(x)  t = Transpose<perm = [1, 0, 2]>(r)  y = MatMul(t, w) }})",
                                                              matrix("w", 64, 64)))}});
  CHECK_HAS(scratch.succeed("m.onnx --float16 --bench --dry-run"), "Timed");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
