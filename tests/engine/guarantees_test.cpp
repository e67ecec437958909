// What the engine promises whatever the rules are, and the options that steer it.
#include "interpreter/codec/decode.h"
#include "interpreter/codec/fields.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/codec/tensor_codec.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using enum Error::Kind;

constexpr std::string_view drop_negations = R"(
  - id: drop-negations
    match: y = Neg(Neg(x))
    replace: y = x
)";

const std::string negations = model_of(R"(
  g (float[n,3] x) => (float[n,3] y) {
    [first] a = Neg(x)
    [second] b = Neg(a)
    y = Relu(b)
  })");

/// The operators that are left of a graph under `drop_negations`.
std::string left_of(std::string_view graph, const Options& options = {}) {
  return operators_of(soundly_rewritten(packs_of(drop_negations), model_of(graph), options).model);
}

TEST_SUITE_BEGIN("guarantees");

TEST_CASE("a rule fires and is counted") {
  const Rewritten result = soundly_rewritten(packs_of(drop_negations), negations);
  CHECK_HAS(nodes_of(result.model), "y = Relu(x)");
  CHECK(result.report.nodes_before() == 3);
  CHECK(result.report.nodes_after() == 1);
  CHECK(result.report.rewrites()["drop-negations"] == 1);
}

TEST_CASE("an Identity stays where two names of the interface would merge") {
  CHECK(left_of("g (float[2] x) => (float[2] y) { a = Neg(x) y = Neg(a) }") == "Identity 1");
  CHECK(left_of("g (float[2] x) => (float[2] y, float[2] z) { y = Relu(x) z = Relu(x) }") ==
        "Identity 1, Relu 1");
}

TEST_CASE("another reader of an inner value blocks a match, unless it is shared") {
  const char* graph =
      "g (float[2] x) => (float[2] a, float[2] y) { a = Neg(x) b = Neg(a) y = Relu(b) }";
  CHECK(left_of(graph) == "Neg 2, Relu 1");
  const Packs sharing = packs_of(R"(
  - id: skip-negations
    match: |
      t = Neg(x)
      y = Neg(t)
    shared: [t]
    replace: y = x
)");
  CHECK(operators_of(soundly_rewritten(sharing, model_of(graph)).model) == "Neg 1, Relu 1");
}

TEST_CASE("rules fire in If bodies at any depth") {
  CHECK(left_of(R"(
    g (bool c, bool d, float[2] x) => (float[2] y) {
      y = If(c) <
        then_branch = t () => (float[2] r) { a = Neg(x) b = Neg(a) r = Relu(b) },
        else_branch = e () => (float[2] s) {
          s = If(d) <
            then_branch = et () => (float[2] u) { p = Neg(x) q = Neg(p) u = Abs(q) },
            else_branch = ee () => (float[2] v) { v = Exp(x) }>
        }>
    })") == "Abs 1, Exp 1, If 2, Relu 1");
}

TEST_CASE("the output of a body keeps a local producer") {
  CHECK(left_of(R"(
    g (bool c, float[2] x) => (float[2] y) {
      y = If(c) <then_branch = t () => (float[2] r) { a = Neg(x) r = Neg(a) },
                 else_branch = e () => (float[2] s) { s = Abs(x) }>
    })") == "Abs 1, Identity 1, If 1");
}

TEST_CASE("rules fire in a Loop, whose carried values are not constant") {
  CHECK(left_of(R"(
    g (float[2] x) => (float[2] y) <int64 trips = {3}, bool go = {1}, float[2] start = {1, 2}> {
      y = Loop(trips, go, start) <body = b (int64 i, bool c, float[2] sum) => (bool more, float[2] next) {
        more = Identity(c)
        p = Neg(x)
        q = Neg(p)
        square = Mul(sum, sum)
        next = Add(square, q)
      }>
    })") == "Add 1, Identity 1, Loop 1, Mul 1");
}

TEST_CASE("rules fire in a Scan") {
  CHECK(left_of(R"(
    g (float[2] start, float[n,2] x) => (float[2] y, float[n,2] rows) {
      y, rows = Scan(start, x) <num_scan_inputs = 1,
        body = b (float[2] sum, float[2] row) => (float[2] next, float[2] out) {
          p = Neg(row)
          q = Neg(p)
          next = Add(sum, q)
          out = Abs(next)
        }>
    })") == "Abs 1, Add 1, Scan 1");
}

TEST_CASE("the passes fold, merge, inline a constant If and drop dead nodes") {
  CHECK(left_of(R"(
    g (float[2] x) => (float[2] y) <float[2] w = {1, 2}, bool c = {0}> {
      unread = Exp(x)
      square = Mul(w, w)
      a = Add(x, square)
      b = Add(x, square)
      y = If(c) <then_branch = t () => (float[2] r) { r = Sin(a) },
                 else_branch = e () => (float[2] s) { s = Max(a, b) }>
    })") == "Add 1, Max 1");
}

TEST_CASE("an initializer that is also an input is not folded") {
  CHECK(
      left_of("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { a = Abs(w) y = Add(x, a) }") ==
      "Abs 1, Add 1");
}

TEST_CASE("folding keeps to its budget") {
  const char* graph = R"(
    g (float[100] x) => (float[100] y) <float from = {0}, float to = {100}, float by = {1}> {
      r = Range(from, to, by)
      y = Add(x, r)
    })";
  CHECK(left_of(graph, {.max_fold_bytes = 400}) == "Add 1");
  CHECK(left_of(graph, {.max_fold_bytes = 399}) == "Add 1, Range 1");
}

TEST_CASE("a replacement of another type or shape is dropped and named") {
  for (const std::string replacement : {"Cast<to=int32>(x)", "Concat<axis=1>(x, x)"}) {
    INFO(replacement);
    const Rewritten result = soundly_rewritten(
        packs_of("  - id: misfit\n    match: y = Relu(x)\n    replace: y = " + replacement),
        negations);
    CHECK(operators_of(result.model) == "Neg 2, Relu 1");
    REQUIRE(result.report.warnings().size() == 1);
    CHECK_HAS(result.report.warnings()[0], "rule misfit was dropped at Relu");
  }
}

TEST_CASE("rules that undo each other are stopped and named") {
  const Packs packs = packs_of(R"(
  - id: there
    match: y = Relu(x)
    replace: y = Abs(x)
  - id: back
    match: y = Abs(x)
    replace: y = Relu(x)
)");
  const std::string message = failure_of(finding, packs, negations);
  CHECK_HAS(message, "never end");
  CHECK_HAS(message, "back, there");
}

TEST_CASE("a rule that grows the graph without bound is stopped and named") {
  const Packs packs =
      packs_of("  - id: grow\n    match: y = Relu(x)\n    replace: y = Relu(Abs(x))");
  CHECK_HAS(failure_of(finding, packs, negations), "without bound: grow");
}

TEST_CASE("what is not understood passes through") {
  const std::string model = model_of(R"(
    <ir_version: 10, opset_import: ["" : 18, "com.acme" : 3, "local" : 1],
     producer_name: "the producer", doc_string: "the doc", metadata_props: ["the key": "the value"]>
    the_graph (float[2] x) => (float[2] y) {
      a = Neg(x)
      b = Neg(a)
      [the_node] c = com.acme.Mystery<mode = "the mode">(b)
      y = local.Twice(c)
    }
    <domain: "local", opset_import: ["" : 18]>
    Twice (the_argument) => (r) { r = Add(the_argument, the_argument) })");
  // Field 100, which ModelProto does not have.
  const std::string unknown_field = "\xa2\x06\nthe future";
  const std::string result = rewritten(packs_of(drop_negations), model + unknown_field).model;
  CHECK(operators_of(result) == "com.acme.Mystery 1, local.Twice 1");
  CHECK(decode_model(result).opset("com.acme") == 3);
  CHECK_NOTHROW(check_model_bytes(result));
  CHECK(has(result, unknown_field));
  for (const std::string text : {"the producer", "the doc", "the key", "the value", "the_graph",
                                 "the_node", "the mode", "the_argument"}) {
    CHECK_MESSAGE(has(result, text), text);
  }
}

TEST_CASE("a list of outputs leads to the node that makes them") {
  const Packs packs = packs_of(R"(
  - id: undo-split
    match: |
      xs... = Split<..._>(x)
      y = Concat<axis=0>(xs...)
    replace: y = Neg(x)
)");
  const auto left = [&](const std::string& nodes) {
    return operators_of(
        rewritten(packs, model_of("g (float[4] x) => (float[?] y) { " + nodes + " }")).model);
  };
  CHECK(left("a, b = Split<num_outputs = 2>(x) y = Concat<axis = 0>(a, b)") == "Neg 1");
  CHECK(left("a, b = Split<num_outputs = 2>(x) y = Concat<axis = 0>(b, a)") == "Concat 1, Split 1");
  CHECK(left("a = Abs(x) y = Concat<axis = 0>(a, x)") == "Abs 1, Concat 1");
}

TEST_CASE("a wide Split that is joined in another order is no trouble") {
  std::string forward = "p0";
  std::string backward = "p0";
  for (int i = 1; i < 1000; ++i) {
    forward += ", p" + std::to_string(i);
    backward.insert(0, "p" + std::to_string(i) + ", ");
  }
  const std::string model =
      model_of("g (float[1000] x) => (float[1000] y) { " + forward +
               " = Split<num_outputs = 1000>(x) y = Concat<axis = 0>(" + backward + ") }");
  CHECK(operators_of(rewritten(built_in_packs(), model).model) == "Concat 1, Split 1");
}

TEST_CASE("a computed size of 0 in a Reshape target copies the size of its input") {
  const std::string model = model_of(R"(
    g (float[3,3,3] x, float[n,3] like) => (float[?,3] y) {
      target = Shape(like)
      rows = Flatten<axis = 2>(x)
      y = Reshape(rows, target)
    })");
  CHECK(rewritten(built_in_packs(), model, {.only = {"skip-reshape-before-reshape"}})
            .report.rewrites()
            .empty());
}

TEST_CASE("an output stays where only an illegal Identity or Constant could stand for it") {
  CHECK(left_of(R"(
    <ir_version: 8, opset_import: ["" : 13]>
    g (float[2] x) => (seq(float[2]) a, seq(float[2]) b) {
      a = SequenceConstruct(x)
      b = SequenceConstruct(x)
    })") == "SequenceConstruct 2");
  CHECK(left_of(R"(
    <ir_version: 3, opset_import: ["" : 8]>
    g (float[2] x, float[3] z, bool c) => (int64[1] y) {
      y = If(c) <then_branch = t () => (int64[1] a) { a = Shape(x) },
                 else_branch = e () => (int64[1] b) { b = Shape(z) }>
    })") == "If 1, Shape 2");
}

TEST_CASE("the body of a custom operator keeps the names of its inputs and outputs") {
  const std::string model = model_of(R"(
    g (float[2] ids) => (float[2] logits) {
      logits = com.acme.Search<decoder = d (float[2] ids) => (float[2] logits) { logits = Relu(ids) }>(ids)
    })");
  const Model result = decode_model(rewritten(built_in_packs(), model).model);
  const Graph& body = *result.graph->nodes.back()->bodies().at(0);
  CHECK(body.inputs.at(0).value->name == "ids");
  CHECK(body.outputs.at(0).value->name == "logits");
}

TEST_CASE("sizes on which ONNX and its runtime disagree are not folded") {
  CHECK(left_of(R"(
    g (float[1,1,5] x, float[1,1,3] w) => (int64[3] y) {
      t = ConvTranspose<strides = [2], output_padding = [1], auto_pad = "SAME_UPPER">(x, w)
      y = Shape(t)
    })") == "ConvTranspose 1, Shape 1");
}

TEST_CASE("an empty result is folded without the runtime, which would crash") {
  const std::string model =
      model_of("g () => (float[2,0] y) <float[2,0] e = {}> { y = LpNormalization(e) }");
  CHECK(operators_of(rewritten(packs_of(""), model).model) == "");
}

TEST_CASE("a node that would crash ONNX or the runtime is left as it is") {
  const auto left = [](std::string_view graph) {
    return operators_of(rewritten(packs_of(""), model_of(graph)).model);
  };
  CHECK(left(R"(
    g (int64[3] x) => (float[3,?] y) <int64[0] depth = {}, float[2] values = {0, 1}> {
      y = OneHot(x, depth, values)
    })") == "OneHot 1");
  CHECK(left(R"(
    g () => (float[?] y) <int64[2] x = {5, 6}> {
      y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
                          ngram_counts = [0], ngram_indexes = [0], pool_int64s = [5, 6]>(x)
    })") == "TfIdfVectorizer 1");
}

TEST_CASE("a subgraph that can never run is warned of") {
  const std::string model = model_of(R"(
    g (float[2,6] x, bool c) => (float[?,?] y) {
      y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(x, x) },
                 else_branch = e () => (float[?,?] b) { b = Relu(x) }>
    })");
  CHECK_HAS(rewritten(packs_of(""), model).report.warnings().at(0), "MatMul \"a\" in a subgraph");
}

TEST_CASE("a sparse initializer passes through") {
  const auto tensor = [](const TensorPtr& data, std::string_view name) {
    wire::Writer out;
    encode_tensor(out, *data, name);
    return out.flatten();
  };
  wire::Writer sparse;
  sparse.bytes(fields::sparse_tensor::values,
               tensor(tensor_of(ElementType::float32, {1}, std::vector{5.0}), "w"));
  sparse.bytes(fields::sparse_tensor::indices,
               tensor(tensor_of(ElementType::int64, {1}, std::vector{1.0}), ""));
  sparse.integer(fields::sparse_tensor::indices + 1, 2);
  const std::string dense =
      model_of("g (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Add(b, w) }");
  wire::Writer model;
  model.copy(dense, {fields::model::graph});
  model.message(fields::model::graph, [&] {
    model.raw(wire::find_bytes(dense, fields::model::graph));
    model.bytes(fields::graph::sparse_initializer, sparse.flatten());
  });
  const std::string result =
      rewritten(packs_of(drop_negations), model.flatten(), {.check = true}).model;
  CHECK_HAS(nodes_of(result), "y = Add(x, w)");
  CHECK(has(result, sparse.flatten()));
}

TEST_CASE("a legacy broadcast matches only a pattern that names it") {
  const std::string model = model_of(R"(
    <ir_version: 3, opset_import: ["" : 6]>
    g (float[2,2] a, float[2] b) => (float[2,2] y) { y = Add<broadcast = 1, axis = 0>(a, b) })");
  const auto fires = [&](const std::string& attributes) {
    return rewritten(packs_of("  - id: r\n    replace: y = a\n    match: y = Add<" + attributes +
                              ">(a, _)"),
                     model)
        .report.rewrites()
        .contains("r");
  };
  CHECK_FALSE(fires("..._"));
  CHECK(fires("broadcast=1, ..._"));
}

TEST_CASE("a newer opset is left alone, with a warning") {
  const Rewritten result = rewritten(packs_of(drop_negations), model_of(R"(
    <ir_version: 10, opset_import: ["" : 999]>
    g (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Relu(b) })"));
  CHECK(operators_of(result.model) == "Neg 2, Relu 1");
  REQUIRE(result.report.warnings().size() == 1);
  CHECK_HAS(result.report.warnings()[0], "opset 999 is newer");
}

TEST_CASE("the output is sorted even if the input is not") {
  const std::string model = model_of("g (float[2] x) => (float[2] y) { y = Relu(a) a = Neg(x) }");
  CHECK_THROWS(check_model_bytes(model));
  CHECK_NOTHROW(check_model_bytes(rewritten(packs_of(""), model).model));
}

TEST_CASE("nothing recurses on the length of a graph") {
  constexpr int length = 30'000;
  std::string text = "g (float[2] v0) => (float[2] y) {\n";
  for (int i = 0; i < length; ++i)
    text += "v" + std::to_string(i + 1) + " = Neg(v" + std::to_string(i) + ")\n";
  text += "y = Relu(v" + std::to_string(length) + ") }";
  CHECK(operators_of(rewritten(packs_of(drop_negations), model_of(text)).model) == "Relu 1");
}

TEST_CASE("the higher priority wins, then the larger pattern, then the id") {
  const auto winner = [](const std::string& rules) {
    return operators_of(rewritten(packs_of(rules), negations).model);
  };
  const std::string to_sin = "  - {id: b, match: y = Relu(x), replace: y = Sin(x)}\n";
  const std::string to_cos = "  - {id: a, match: y = Relu(x), replace: y = Cos(x)}\n";
  const std::string larger = "  - {id: c, match: y = Relu(Neg(x)), replace: y = Tan(x)}\n";
  const std::string urgent = "  - {id: d, priority: 1, match: y = Relu(x), replace: y = Exp(x)}\n";
  CHECK(winner(to_sin + to_cos) == "Cos 1, Neg 2");
  CHECK(winner(to_sin + to_cos + larger) == "Neg 1, Tan 1");
  CHECK(winner(to_sin + to_cos + larger + urgent) == "Exp 1, Neg 2");
}

TEST_CASE("an unknown condition blocks a match, also under not") {
  const auto fires = [](const std::string& condition) {
    const Packs packs = packs_of("  - id: r\n    match: y = Relu(x)\n    replace: y = Abs(x)\n" +
                                 ("    where: " + condition));
    return rewritten(packs, negations).report.rewrites().contains("r");
  };
  CHECK(fires("shape(x)[1] == 3"));
  CHECK(fires("shape(x)[0] >= 0"));
  CHECK(fires("shape(x)[1] == 3 or shape(x)[0] == 1"));
  CHECK(fires("not known(shape(x)[0] == 1)"));
  CHECK_FALSE(fires("shape(x)[0] > 0"));
  CHECK_FALSE(fires("not shape(x)[0] == 1"));
  CHECK_FALSE(fires("not shape(x)[7] == 1"));
}

TEST_CASE("warning and error rules report on the rewritten graph") {
  const std::string rule = "  - id: no-relu\n    match: y = Relu(x)\n    ";
  const Report report = rewritten(packs_of(rule + "warning: rank {rank(x)}"), negations).report;
  REQUIRE(report.warnings().size() == 1);
  CHECK_HAS(report.warnings()[0], "warning: Relu \"y\": rank 2 [no-relu]");
  CHECK_HAS(failure_of(finding, packs_of(rule + "error: forbidden"), negations), "forbidden");
  const std::string no_neg = "  - {id: no-neg, match: y = Neg(x), error: forbidden}";
  CHECK_NOTHROW(rewritten(packs_of(std::string(drop_negations) + no_neg), negations));
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("options");

TEST_CASE("--keep spares a node or a value") {
  const Packs packs = packs_of(drop_negations);
  for (const std::string name : {"first", "second", "a"}) {
    INFO(name);
    const std::string result = soundly_rewritten(packs, negations, {.keep = {name}}).model;
    CHECK(operators_of(result) == "Neg 2, Relu 1");
  }
  CHECK_HAS(nodes_of(soundly_rewritten(packs, negations, {.keep = {"b"}}).model), "b = Neg(a)");
  CHECK_HAS(failure_of(bad_input, packs, negations, {.keep = {"secnod"}}), "secnod");
}

TEST_CASE("--only, --disable, --numerics and --max-rewrites choose what runs") {
  const Packs packs = packs_of(std::string(drop_negations) + R"(
  - {id: blunt, kind: fuse, numerics: lossy, match: y = Relu(x), replace: y = Abs(x)})");
  const auto left = [&](const Options& options) {
    return operators_of(rewritten(packs, negations, options).model);
  };
  CHECK(left({}) == "Relu 1");
  CHECK(left({.numerics = "lossy"}) == "Abs 1");
  CHECK(left({.only = {"blunt"}, .numerics = "lossy"}) == "Abs 1, Neg 2");
  CHECK(left({.disable = {"kind:fuse"}, .numerics = "lossy"}) == "Relu 1");
  CHECK(left({.disable = {"drop-neg*"}}) == "Neg 2, Relu 1");
  CHECK(left({.max_rewrites = 0}) == "Neg 2, Relu 1");
  CHECK_HAS(failure_of(bad_input, packs, negations, {.only = {"blnut"}}), "did you mean blunt?");
  CHECK_HAS(failure_of(bad_input, packs, negations, {.only = {"blunt"}}), "--numerics lossy");
}

TEST_CASE("--opset converts first, which unlocks newer operators") {
  const Packs packs = packs_of(R"(
  - id: fuse-mish
    numerics: close
    match: y = Mul(x, Tanh(Softplus(x)))
    replace: y = Mish(x)
)");
  const std::string model = model_of(R"(
    <ir_version: 6, opset_import: ["" : 11]>
    g (float[1,3] x) => (float[3] y) {
      a = Squeeze<axes = [0]>(x)
      b = Softplus(a)
      c = Tanh(b)
      y = Mul(a, c)
    })");
  CHECK(soundly_rewritten(packs, model).report.rewrites().empty());
  const std::string result = soundly_rewritten(packs, model, {.opset = 18}).model;
  CHECK(operators_of(result) == "Mish 1, Squeeze 1");
  CHECK(decode_model(result).opset() == 18);
  CHECK(decode_model(result).ir_version >= 8);
  CHECK(operators_of(soundly_rewritten(packs, result, {.opset = 13}).model) ==
        "Mul 1, Softplus 1, Squeeze 1, Tanh 1");
}

TEST_CASE("--dim and --input-shape fix sizes, and what depends on them folds") {
  const Packs packs = packs_of("");
  const std::string model = model_of(R"(
    g (float[n,3] x) => (float[n,3] y) {
      size = Size(x)
      count = Cast<to = 1>(size)
      y = Div(x, count)
    })");
  CHECK(operators_of(soundly_rewritten(packs, model).model) == "Cast 1, Div 1, Size 1");
  for (const Options& options : {Options{.dims = {{"n", 4}}, .check = true},
                                 Options{.input_shapes = {{"x", {4, 3}}}, .check = true}}) {
    const std::string result = rewritten(packs, model, options).model;
    CHECK(operators_of(result) == "Div 1");
    CHECK_HAS(nodes_of(result), "12");
    CHECK_NOTHROW(check_model_bytes(result));
  }
  CHECK_HAS(failure_of(bad_input, packs, model, {.dims = {{"batch", 1}}}), "there are n");
  CHECK_HAS(failure_of(bad_input, packs, model, {.input_shapes = {{"x", {4, 4}}}}), "does not fit");
}

TEST_CASE("--inline-functions lets rules match across calls") {
  const char* graph = R"(
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[4] x) => (float[4] y) { a = Neg(x) y = local.Leak<slope = 0.25>(a) }
    <domain: "local", opset_import: ["" : 18]>
    Leak <slope> (v) => (r) { a = Neg(v) r = LeakyRelu<alpha: float = @slope>(a) })";
  CHECK(left_of(graph) == "Neg 1, local.Leak 1");
  CHECK(left_of(graph, {.inline_functions = true}) == "LeakyRelu 1");
}

TEST_CASE("--check names the output and the first rewrite that makes it differ") {
  const Packs packs = packs_of(std::string(drop_negations) + R"(
  - {id: mistaken, match: y = Relu(x), replace: y = Abs(x)})");
  const std::string message = failure_of(finding, packs, negations, {.check = true});
  CHECK_HAS(message, "output \"y\" differs");
  CHECK_HAS(message, "mistaken at Relu");
  CHECK_FALSE(has(message, "drop-negations"));
}

TEST_CASE("--check tries more than one size of a symbolic dimension") {
  const Packs packs = packs_of(R"(
  - id: assume-two-rows
    match: y = Relu(x)
    replace: y = Max(Slice(x, [0], [2], [0]), 0)
)");
  const std::string model = model_of("g (float[n] x) => (float[?] y) { y = Relu(x) }");
  CHECK_HAS(failure_of(finding, packs, model, {.check = true}), "assume-two-rows");
}

TEST_CASE("--check reports no pass when the original cannot run") {
  const std::string model = model_of("g (float[2] x) => (float[2] y) { y = com.acme.Mystery(x) }");
  CHECK_HAS(failure_of(finding, packs_of(""), model, {.check = true}),
            "nothing was checked, as ONNX Runtime");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
