// What exporters, people and disks really do, and the right answer to each.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <thread>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/codec/fields.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/graph/traversal.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

std::string faulty(const std::string& faults) {
  return fmt::format("export ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='{}' DISK_FAULTS={}",
                     FAULTY_DISK, faults);
}

/// The model, with its first constant made of this many different elements.
std::string with_weight(const std::string& text, ElementType type,
                        const std::vector<int64_t>& dims) {
  Model model = decode_model(model_of(text));
  std::vector<double> numbers(element_count(dims).value_or(0));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(i % 101);
  Value* weight = nullptr;
  for (const Node* node : sorted_nodes(*model.graph)) {
    for (Value* input : node->inputs) weight = !weight && input->constant ? input : weight;
  }
  set_constant(*weight, tensor_of(type, dims, numbers));
  return encode_model(model).flatten();
}

const std::string narrow_weights =
    "g (float[n] x) => (float[n] y) <uint8[1] w = {1}> { f = Cast<to=1>(w)  y = Add(x, f) }";

TEST_SUITE("real-files") {
  TEST_CASE("axes of one name may differ, unless the names are trusted") {
    const std::string model = model_of(R"(g (float[size,size] x) => (float[?,?] y) {
        t = Transpose(x)  s = Shape(x)  y = Reshape(t, s) })");
    CHECK(operator_counts(soundly_rewritten(built_in_packs(), model).model).contains("Reshape"));
    CHECK(operators_of(
              rewritten(built_in_packs(), model, {.check = true, .trust_dim_names = true}).model) ==
          "Transpose 1");
  }

  TEST_CASE("the check tries unequal sizes under one name") {
    const Packs packs = packs_of(R"(
  - {id: swap, match: y = Shape(x), where: 'by_name(shape(x))[0] == by_name(shape(x))[1]', once: true, priority: 9,
     replace: y = Shape(Transpose(x))})");
    const std::string model = model_of("g (float[size,size] x) => (int64[2] y) { y = Shape(x) }");
    CHECK_HAS(failure_of(Error::Kind::finding, packs, model, {.check = true}), "check failed");
  }

  TEST_CASE("a declared shape that is left over from a trace gets a warning") {
    const Rewritten result =
        rewritten(built_in_packs(), model_of("g (float[n,3] x) => (float[1,3] y) { y = Relu(x) }"));
    REQUIRE(result.report.warnings().size() == 1);
    CHECK_HAS(result.report.warnings()[0],
              "\"y\" is declared as float[1,3], but the graph computes float[n,3]");
  }

  TEST_CASE("growth is limited, reported, and can be allowed") {
    const std::string model = with_weight(narrow_weights, ElementType::uint8, {1 << 19});
    const Options generous{.max_fold_bytes = 4 << 20};
    CHECK(operators_of(rewritten(built_in_packs(), model, generous).model) == "Add 1");

    std::string tiles;
    for (int i = 0; i < 8; ++i)
      tiles += fmt::format(
          "c{0} = Constant<value=float[1] {{{0}}}>()  t{0} = Tile(c{0}, r)  v{1} = Pow(v{0}, "
          "t{0})\n",
          i + 2, i + 3);
    const std::string lazy =
        model_of("g (float[n] v2) => (float[n] v10) <int64[1] r = {200000}> {" + tiles + "}");
    const Rewritten held = rewritten(built_in_packs(), lazy);
    const auto report = nlohmann::json::parse(held.report.json());
    CHECK(held.model.size() < lazy.size() + (1 << 20));
    CHECK(report["before"]["bytes"] == lazy.size());
    CHECK(report["after"]["bytes"] == held.model.size());
    CHECK(report["held_back_by_growth"].size() == 7);
    CHECK_HAS(held.report.text(), "The limit on growth held back 7 folds; --max-growth lifts it");
    CHECK(operators_of(rewritten(built_in_packs(), lazy, {.max_growth = "8MiB"}).model) == "Pow 8");
    CHECK_HAS(failure_of(Error::Kind::bad_input, built_in_packs(), lazy, {.max_growth = "lots"}),
              "--max-growth lots");
  }

  TEST_CASE("--opset carries a plugin of the default domain over, with a warning") {
    const Rewritten result =
        rewritten(built_in_packs(),
                  model_of("g (float[3] x) => (float[3] y) { t = MyPlugin<k=1>(x)  y = Relu(t) }"),
                  {.opset = 21});
    CHECK(operators_of(result.model) == "MyPlugin 1, Relu 1");
    CHECK_HAS(result.report.warnings().at(0), "ONNX does not define MyPlugin");
  }

  TEST_CASE("--opset converts old Pads of every type and mode") {
    for (const char* type : {"float", "double", "float16"}) {
      for (const char* more :
           {"", ", value=2.0", ", mode=\"edge\", value=2.0", ", mode=\"reflect\", value=1.0"}) {
        const std::string text = fmt::format(R"(<ir_version: 6, opset_import: ["" : 10]>
            g ({0}[3] x) => ({0}[5] y) {{ y = Pad<pads=[1,1]{1}>(x) }})",
                                             type, more);
        INFO(text);
        CHECK_NOTHROW(
            check_model_bytes(rewritten(built_in_packs(), model_of(text), {.opset = 18}).model));
      }
    }
  }

  TEST_CASE("a replacement keeps the doc string of its root") {
    Model model =
        decode_model(model_of("g (float[2,3,4] x) => (float[3,4,2] y) { t = "
                              "Transpose<perm=[1,0,2]>(x)  y = Transpose<perm=[0,2,1]>(t) }"));
    Node& root = *model.graph->outputs[0].value->producer;
    wire::Writer source;
    source.raw(root.source);
    source.bytes(fields::node::doc_string, "from line 12 of net.py");
    root.source = model.retain(source.flatten());
    const std::string result = rewritten(built_in_packs(), encode_model(model).flatten()).model;
    CHECK(operators_of(result) == "Transpose 1");
    CHECK_HAS(result, "from line 12 of net.py");
  }

  TEST_CASE("an initializer keeps its value_info") {
    const std::string result =
        rewritten(built_in_packs(), model_of("g (float[2] x) => (float[2] y) <float[2] weight = "
                                             "{1,2}, float[2] weight> { y = Add(x, weight) }"))
            .model;
    const std::string_view info =
        wire::find_bytes(wire::find_bytes(result, fields::model::graph), fields::graph::value_info);
    CHECK(wire::find_bytes(info, fields::value_info::name) == "weight");
  }

  TEST_CASE("a write that fails late leaves what was there") {
    const Scratch scratch(
        {{"m.onnx", with_weight(narrow_weights, ElementType::uint8, {4096})}, {"out.onnx", "old"}});
    for (const std::string layout : {"", " --external-data"}) {
      CHECK_HAS(scratch.refuse(2, "m.onnx -o out.onnx" + layout, faulty("close")), "quota");
      CHECK_HAS(scratch.refuse(2, "m.onnx -o out.onnx" + layout, faulty("sync")),
                "Input/output error");
      CHECK_HAS(scratch.refuse(2, "m.onnx -o out.onnx" + layout, faulty("close,no-nameless")),
                "quota");
    }
  }

  TEST_CASE("a file system without hard links or nameless files will do") {
    const Scratch scratch({{"m.onnx", with_weight(narrow_weights, ElementType::uint8, {4096})}});
    const std::string command = "m.onnx -o out.onnx --external-data --max-fold-bytes 0";
    scratch.succeed(command);
    const Files expected = scratch.files();
    for (const char* faults : {"no-links", "no-links,no-nameless"}) {
      CHECK(scratch.run(command, faulty(faults)).status == 0);
      const bool is_the_same = scratch.files() == expected;
      CHECK(is_the_same);
    }
  }

  TEST_CASE("SIGTERM leaves no temporary file") {
    const Scratch scratch({{"m.onnx", model_of(narrow_weights)}});
    CHECK(scratch.run("m.onnx", faulty("terminate,no-nameless")).status == 128 + SIGTERM);
    CHECK(scratch.files().size() == 1);
  }

  TEST_CASE("an input that shrinks gets a message") {
    const Scratch scratch({{"m.onnx", with_weight(narrow_weights, ElementType::uint8, {4 << 20})}});
    const Outcome outcome = scratch.run("m.onnx", faulty("shrink"));
    CHECK(outcome.status == 2);
    CHECK_HAS(outcome.err, "m.onnx: the file became shorter");
    CHECK(scratch.files().size() == 1);
  }

  TEST_CASE("SARIF doubles its braces") {
    const Scratch scratch(
        Files{{"p.yaml", pack_text("  - {id: r, match: y = Abs(x), replace: y = x}")}});
    CHECK_HAS(scratch.run("lint --format sarif p.yaml").out, "{{");
  }

  TEST_CASE("a runtime that is missing or is none gets the cure, and only where one is needed") {
    const Scratch scratch(Files{{"m.onnxtxt", "g (float x) => (float y) { y = Identity(x) }"}});
    CHECK_HAS(scratch.refuse(2, "--runtime nothing.so m.onnxtxt"),
              "pip install --upgrade onnxruntime");
    CHECK_HAS(scratch.refuse(2, fmt::format("--runtime '{}' m.onnxtxt", FAULTY_DISK)),
              "this is not ONNX Runtime");
    CHECK_HAS(scratch.refuse(2, "--check m.onnxtxt", "export REWRITE_RUNTIME=nothing.so"),
              "nothing.so");
    CHECK(scratch.run("m.onnxtxt", "export REWRITE_RUNTIME=nothing.so").status == 0);
    CHECK_HAS(scratch.succeed("--version"), "\nONNX Runtime 1.");
  }
}

TEST_CASE("two threads use the library at once" * doctest::test_suite("threads")) {
  const std::string model = model_of(read_file(source_path("docs/example.onnxtxt")));
  std::array<std::string, 2> results;
  {
    const auto work = [&](std::string& result) {
      result = rewritten(Packs::built_in(), model, {.opset = 21, .check = true}).model;
      result += rewritten(built_in_packs(), model, {.target = "cuda"}).model;
    };
    const std::jthread first(work, std::ref(results[0]));
    const std::jthread second(work, std::ref(results[1]));
  }
  CHECK(!results[0].empty());
  const bool are_equal = results[0] == results[1];
  CHECK(are_equal);
}

}  // namespace
}  // namespace rewrite::testing
