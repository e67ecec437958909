// Converting the opset, inlining functions and fixing sizes, where each is easy to get wrong.
#include <fmt/format.h>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/codec/type_codec.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using enum Error::Kind;

std::string at_opset(int opset, std::string_view graph) {
  return model_of(fmt::format("<ir_version: 8, opset_import: [\"\" : {}]>\n{}", opset, graph));
}

std::string with_function(std::string_view graph, std::string_view function) {
  const char* opsets = R"(opset_import: ["" : 18, "local" : 1])";
  return model_of(fmt::format("<ir_version: 10, {0}>\n{1}\n<domain: \"local\", {0}>\n{2}", opsets,
                              graph, function));
}

std::string resizing(std::string_view call, std::string_view scales) {
  return fmt::format(
      "g (float[1,1,4,4] x) => (float[1,1,?,?] y) <float[4] s = {{1, 1, {}}}> {{ y = {}(x, s) }}",
      scales, call);
}

std::string on_cube(std::string_view call) {
  return fmt::format("g (float[2,3,4] x) => (float[2,3,4] y) {{ y = {} }}", call);
}

constexpr std::string_view both_branches =
    "F <b> (c) => (y) { y = If<then_branch: graph = @b, else_branch: graph = @b>(c) }";

TEST_SUITE_BEGIN("preparation");

TEST_CASE("a conversion keeps the meaning where it changed between opsets") {
  for (const auto& [from, to, graph] : std::vector<std::tuple<int, int, std::string>>{
           {10, 18, resizing("Resize<mode = \"linear\">", "2, 2")},
           {10, 13, resizing("Resize", "1.25, 1.25")},
           {10, 13, resizing("Resize", "0.75, 0.75")},
           {9, 18, resizing("Upsample<mode = \"linear\">", "2, 2")},
           {11, 13, on_cube("Hardmax(x)")},
           {11, 18, on_cube("Softmax<axis = -2>(x)")},
           {12, 13, on_cube("LogSoftmax<axis = 2>(x)")},
           {13, 9, on_cube("Softmax(x)")},
           {10, 13, "g (float16[9] x) => (float16[9] y) { y = Clip<min = 0.0, max = 1.0>(x) }"},
           {10, 13, "g (double[3] x) => (double[5] y) { y = Pad<pads = [1, 1], value = 1.5>(x) }"},
       }) {
    INFO(from, " to ", to, ": ", graph);
    const Rewritten result = soundly_rewritten(packs_of(""), at_opset(from, graph), {.opset = to});
    CHECK(decode_model(result.model).opset() == to);
  }
}

TEST_CASE("a conversion that would change the meaning is refused, and names the node") {
  for (const auto& [from, to, graph, reason] :
       std::vector<std::tuple<int, int, std::string, std::string>>{
           {10, 13, resizing("Resize", "0.75, 1.5"), "rounds up along one axis"},
           {11, 10, on_cube("Concat<axis = -1>(x)"), "cannot be negative"},
           {13, 10, "g (float[3] x) => (float[3,1] y) <int64[1] a = {-1}> { y = Unsqueeze(x, a) }",
            "cannot be negative"},
           {9, 13, "g (float[3] x) => (float[3] m) { y, m = Dropout(x) }", "would be bool[3]"},
           {8, 7, "g (float[2,3] x, float[3] z) => (float[2,3] y) { y = Max(x, z) }",
            "does not broadcast"},
           {18, 21,
            "g (float[1,4,3] x, float[2] s) => (float[1,4,3] y) { y = "
            "GroupNormalization<num_groups = 2>(x, s, s) }",
            "for each group"},
       }) {
    const std::string message =
        failure_of(bad_input, packs_of(""), at_opset(from, graph), {.opset = to});
    CHECK_HAS(message, "\"y\": ");
    CHECK_HAS(message, reason);
  }
}

TEST_CASE("a conversion down lists every node that has no form there, and why") {
  const std::string message = failure_of(finding, packs_of(""), at_opset(19, R"(
      g (float[2,3,4] x, int64[6] p, int32[2] a) => (float[?,?,?] y, int32[2] b) {
        b = BitwiseXor(a, a)  y = Pad<mode = "wrap">(x, p) })"),
                                         {.opset = 11});
  for (const char* part : {"BitwiseXor \"b\"", "Pad \"y\"", "mode cannot be \"wrap\""})
    CHECK_HAS(message, part);
}

TEST_CASE("an If that a target refuses gives way to the one branch whose rank fits") {
  const Scratch scratch(
      Files{{"p.yaml", "version: 1\ntargets: {plain: {lacks: [If]}}\n"}, {"m.onnxtxt", R"(
      g (float[2,n] x, bool c) => (float[2,1] y) <int64[1] axes = {1}> {
        t = If(c) <then_branch = t () => (float[2] a) { a = Squeeze(x, axes) },
                   else_branch = e () => (float[2,n] b) { b = Identity(x) }>
        y = Unsqueeze(t, axes) })"}});
  scratch.succeed("--rules p.yaml --target plain m.onnxtxt -o out.onnx");
  CHECK(operators_of(scratch.read("out.onnx")) == "Squeeze 1, Unsqueeze 1");
}

TEST_CASE("the example of an accelerator needs no rules of its own") {
  const Scratch scratch(Files{{"m.onnxtxt", R"(
      g (float[2,3] x, float[3,3] w, float[3] s) => (float[2,3] y)
      { t = Gemm(x, w, s)  y = LayerNormalization(t, s) })"}});
  scratch.succeed("m.onnxtxt --check -o out.onnx --target quad --add-rules " +
                  source_path("rules/examples/accelerator.yaml").string());
  const auto counts = operator_counts(scratch.read("out.onnx"));
  CHECK(counts.contains("MatMul"));
  CHECK(!counts.contains("Gemm"));
  CHECK(!counts.contains("LayerNormalization"));
}

TEST_CASE("a conversion past the runtime's kernels is warned of") {
  const std::string model = at_opset(18, on_cube("RandomNormalLike(x)"));
  CHECK(rewritten(packs_of(""), model, {.opset = 21}).report.warnings().empty());
  CHECK_HAS(rewritten(packs_of(""), model, {.opset = 23}).report.warnings().at(0),
            "try --opset 21");
}

TEST_CASE("a graph that a function uses twice is inlined twice") {
  const std::string model = with_function(R"(
    g (bool c) => (float[2] y) {
      y = local.F<b = t () => (float[2] r) { r = Constant<value = float[2] {1, 2}>() }>(c)
    })",
                                          both_branches);
  const Rewritten result = soundly_rewritten(packs_of(""), model, {.inline_functions = true});
  CHECK(operators_of(result.model) == "If 1");
  CHECK(decode_model(result.model).functions.empty());
}

TEST_CASE("graphs passed to functions cannot make inlining endless") {
  const std::string refers_to_itself = with_function(R"(
    g (bool c) => (float[2] y) {
      y = local.F<b = t () => (float[2] r) { r = If<then_branch: graph = @b, else_branch: graph = @b>(c) }>(c)
    })",
                                                     both_branches);
  CHECK(
      rewritten(packs_of(""), refers_to_itself, {.inline_functions = true}).report.nodes_after() ==
      3);
  const std::string calls_itself = with_function("g (bool c) => (bool y) { y = local.F(c) }", R"(
    F <b = t () => (bool r) { k = Constant<value = bool {1}>() r = local.F(k) }> (c) => (y) {
      y = If<then_branch: graph = @b, else_branch = e () => (bool q) { q = Not(c) }>(c)
    })");
  CHECK_HAS(failure_of(bad_input, packs_of(""), calls_itself, {.inline_functions = true}),
            "limit of 64");
}

TEST_CASE("a function with another version of a custom domain is not inlined") {
  const std::string model = model_of(R"(
    <ir_version: 10, opset_import: ["" : 18, "local" : 1, "acme" : 1]>
    g (float[2] x) => (float[2] y) { t = acme.Op(x) y = local.F(t) }
    <domain: "local", opset_import: ["acme" : 2]>
    F (x) => (y) { y = acme.Op(x) })");
  CHECK(operators_of(rewritten(packs_of(""), model, {.inline_functions = true}).model) ==
        "acme.Op 1, local.F 1");
}

TEST_CASE("--dim cannot contradict an initializer") {
  const std::string model =
      model_of("g (float[n] x, float[3] w = {1, 2, 3}) => (float[n] y) { y = Add(x, w) }");
  Model named = decode_model(model);
  named.graph->inputs[1].source = named.graph->inputs[0].source;
  const std::string bytes = encode_model(named).flatten();
  CHECK_HAS(failure_of(bad_input, packs_of(""), bytes, {.dims = {{"n", 5}}}),
            "its initializer is float[3]");
  const Model fixed = decode_model(rewritten(packs_of(""), bytes, {.dims = {{"n", 3}}}).model);
  CHECK(declared_facts(fixed.graph->inputs[0].source).text() == "float[3]");
  CHECK(declared_facts(fixed.graph->outputs[0].source).text() == "float[3]");
}

TEST_CASE("a symbol that is fixed is gone from every declaration") {
  const std::string model = model_of(R"(
    g (float[batch,4] x, bool c) => (float[batch,4] y) <float[batch,4] r> {
      r = Relu(x)
      y = If(c) <then_branch = t () => (float[batch,4] a) { a = Neg(r) },
                 else_branch = e () => (float[batch,4] b) { b = Abs(r) }> })");
  REQUIRE(has(model, "batch"));
  CHECK(!has(rewritten(packs_of(""), model, {.input_shapes = {{"x", {2, 4}}}}).model, "batch"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
