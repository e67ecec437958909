// Cutting and changing an interface, `inspect` and `compare`.
#include <nlohmann/json.hpp>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using Json = nlohmann::json;

const Files models{{"m.onnxtxt", R"(
    g (int64[n] ids, float[n,2] extra, float[1] idle) => (float[n,3] y)
    <float[2,2] table = {1, 2, 3, 4}, float[2,3] w = {1, 2, 3, 4, 5, 6}> {
      rows = Gather(table, ids)  mixed = Add(rows, extra)  hidden = Tanh(mixed)
      logits = MatMul(hidden, w)  y = Softmax(logits) })"}};

/// The inputs and outputs of the checked result, as in "ids int64 -> y float".
std::string interface_after(const std::string& flags) {
  const Scratch scratch(models);
  CHECK_HAS(scratch.succeed("m.onnxtxt --check -o out.onnx " + flags), "Check passed");
  const Json model = Json::parse(scratch.succeed("inspect out.onnx --format json"));
  std::string text;
  for (const char* side : {"inputs", "outputs"}) {
    for (const Json& port : model.at(side))
      text += port.at("name").get<std::string>() + ":" + port.at("type").get<std::string>() + " ";
    text += "| ";
  }
  return text;
}

TEST_SUITE_BEGIN("interface");

TEST_CASE("a cut keeps what lies between its values") {
  CHECK(interface_after("--from mixed --to logits") == "mixed:float | logits:float | ");
  CHECK(interface_after("--from rows --from extra") == "rows:float extra:float | y:float | ");
  CHECK_HAS(interface_after("--expose 'hid*'"), "| y:float hidden:float | ");
}

TEST_CASE("names and types of the interface change") {
  CHECK(interface_after("--rename ids=tokens --rename y=odds --input-type ids=int32 "
                        "--drop-unused-inputs") == "tokens:int32 extra:float | odds:float | ");
}

TEST_CASE("an input that a cut makes can change its type") {
  CHECK(interface_after("--from mixed --input-type mixed=float16") == "mixed:float16 | y:float | ");
}

TEST_CASE("a name may hold an equals sign, and a glob counts characters") {
  const Scratch scratch(Files{{"m.onnxtxt", R"(
      g (float[2] "a=b") => (float[2] y) { "é" = Neg("a=b")  y = Exp("é") })"}});
  scratch.succeed("m.onnxtxt --input-type a=b=double --rename a=b=x --expose '?' -o out.onnx");
  const Json model = Json::parse(scratch.succeed("inspect out.onnx --format json"));
  CHECK(model.at("inputs").at(0).at("name") == "x");
  CHECK(model.at("inputs").at(0).at("type") == "double");
  CHECK(model.at("outputs").size() == 2);
}

TEST_CASE("a cut at a value of unknown rank gets a warning") {
  const Scratch scratch(Files{{"m.onnxtxt", R"(
      g (float[6] x, int64[n] s) => (float y) { r = Reshape(x, s)  y = ReduceMax<keepdims=0>(r) })"}});
  CHECK_HAS(scratch.run("m.onnxtxt --to r --dry-run").err, "unknown-rank");
}

TEST_CASE("inspect counts the work and the weights in functions") {
  const Scratch scratch(Files{{"m.onnxtxt", R"(
      <ir_version: 10, opset_import: ["" : 18, "own" : 1]>
      g (float[n,2] x) => (float[n,2] y) { t = own.Layer(x)  y = own.Layer(t) }
      <domain: "own", opset_import: ["" : 18]>
      Layer (a) => (b) { w = Constant<value = float[2,2] {1, 2, 3, 4}>()  b = MatMul(a, w) })"}});
  const std::string text = scratch.succeed("inspect m.onnxtxt");
  CHECK_HAS(text, "8*n");
  CHECK_HAS(text, "float[2,2]");
}

TEST_CASE("a wrong name or a cut that lacks an input writes nothing") {
  const Scratch scratch(models);
  CHECK_HAS(scratch.refuse(2, "m.onnxtxt --to hiden"), "did you mean hidden");
  CHECK_HAS(scratch.refuse(2, "m.onnxtxt --rename idz=a"), "did you mean ids");
  CHECK_HAS(scratch.refuse(2, "m.onnxtxt --from rows"), "add --from extra");
  CHECK_HAS(scratch.refuse(2, "m.onnxtxt --rename ids=extra"), "two values");
  CHECK_HAS(scratch.refuse(2, "m.onnxtxt --input-type ids=long"), "write a type");
}

TEST_CASE("weights that are listed as inputs get a hint, and fold once frozen") {
  const Scratch scratch(Files{{"m.onnxtxt", R"(
      g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { e = Neg(w)  y = Mul(x, e) })"}});
  CHECK_HAS(scratch.succeed("m.onnxtxt --dry-run"), "--freeze-initializers");
  scratch.succeed("m.onnxtxt --freeze-initializers --check -o out.onnx");
  CHECK(operators_of(scratch.read("out.onnx")) == "Mul 1");
}

TEST_CASE("inspect counts work in the symbolic sizes, and its patterns are ready to match") {
  const Scratch scratch(models);
  const Json model = Json::parse(scratch.succeed("inspect m.onnxtxt --format json"));
  CHECK(model.at("nodes") == 5);
  CHECK(model.at("bytes_by_type").at("float") == 40);
  CHECK(model.at("multiply_adds") == "6*n");
  scratch.write("open.onnxtxt",
                "g (float[?,3] x, float[3,5] w) => (float[?,5] y) { y = MatMul(x, w) }");
  CHECK(Json::parse(scratch.succeed("inspect open.onnxtxt --format json")).at("multiply_adds") ==
        "15*?");

  scratch.write("twice.onnxtxt", R"(g (float[2] x) => (float[2] y) {
      a = Sin(x)  b = Mul(a, x)  c = Sin(b)  y = Mul(c, b) })");
  const Json chains =
      Json::parse(scratch.succeed("inspect twice.onnxtxt --patterns --format json"));
  scratch.write("p.yaml", pack_text("  - id: seen\n    warning: here\n    match: " +
                                    chains.at("patterns").at(0).at("match").dump()));
  CHECK_HAS(scratch.run("twice.onnxtxt --rules p.yaml --dry-run").err, "here");
}

TEST_CASE("compare names the first value at which two models part") {
  const Scratch scratch(models);
  std::string other = models.at("m.onnxtxt");
  scratch.write("other.onnxtxt", other.replace(other.find("Tanh"), 4, "Relu"));
  const Outcome outcome = scratch.run("compare m.onnxtxt other.onnxtxt --format json");
  CHECK(outcome.status == 1);
  CHECK(Json::parse(outcome.out).at("first_value") == "hidden");
  scratch.succeed("m.onnxtxt -o out.onnx");
  CHECK(Json::parse(scratch.succeed("compare m.onnxtxt out.onnx --format json")).at("differ") ==
        false);
}

TEST_CASE("--bench reports both times at the sizes asked for") {
  const Scratch scratch(models);
  scratch.succeed("m.onnxtxt --dry-run --bench --bench-dim n=77 --report r.json");
  const Json bench = Json::parse(scratch.read("r.json")).at("bench");
  CHECK_HAS(bench.at("sample"), "n=77");
  CHECK(bench.at("after").at("median_ms") > 0);
  CHECK(bench.at("before").at("operators_ms").contains("Softmax"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
