// The choices here differ in their work a hundredfold, so no test hangs on the machine's speed.
#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

#include "src/measure/timing.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

const std::string choices = pack_text(R"(
  - id: multiply-right-first
    choice: true
    numerics: close
    match: y = MatMul(MatMul(a, b), c)
    replace: y = MatMul(a, MatMul(b, c))
  - id: multiply-left-first
    kind: fuse
    numerics: close
    match: y = MatMul(a, MatMul(b, c))
    replace: y = MatMul(MatMul(a, b), c))");

const Files files{{"p.yaml", choices},
                  {"gains.onnxtxt",
                   "g (float[300,300] a, float[300,300] b, float[300,n] c) => (float[300,n] y) {"
                   " t = MatMul(a, b)  y = MatMul(t, c) }"},
                  {"loses.onnxtxt",
                   "g (float[1,300] a, float[300,300] b, float[300,300] c) => (float[1,300] y) {"
                   " t = MatMul(a, b)  y = MatMul(t, c) }"}};

nlohmann::json tuning_of(const Scratch& scratch, const std::string& arguments) {
  scratch.succeed("--rules p.yaml --report r.json " + arguments);
  return nlohmann::json::parse(scratch.read("r.json"))["tuning"];
}

TEST_SUITE_BEGIN("tuning");

TEST_CASE("a choice fires only under --tune, only where it wins, and is not undone") {
  const Scratch scratch(files);
  CHECK(tuning_of(scratch, "gains.onnxtxt -o plain.onnx").is_null());
  const nlohmann::json gains =
      tuning_of(scratch, "gains.onnxtxt --tune --bench-dim n=1 --check -o tuned.onnx");
  REQUIRE(gains["choices"].size() == 1);
  CHECK(gains["choices"][0]["rule"] == "multiply-right-first");
  CHECK(gains["choices"][0]["time_share"] < 1);
  CHECK_HAS(nodes_of(scratch.read("plain.onnx")), "MatMul(a, b)");
  CHECK_HAS(nodes_of(scratch.read("tuned.onnx")), "MatMul(b, c)");
  const nlohmann::json loses = tuning_of(scratch, "loses.onnxtxt --tune");
  CHECK(loses["choices"].empty());
  CHECK(loses["timed"] == 1);
  CHECK(tuning_of(scratch, "gains.onnxtxt --tune --tune-time 0")["ran_out_of_time"] == true);
}

TEST_CASE("decisions are replayed to the same bytes, and only for their model") {
  const Scratch scratch(files);
  tuning_of(scratch, "gains.onnxtxt --tune --bench-dim n=1 --tuning t.json -o first.onnx");
  const nlohmann::json stored = nlohmann::json::parse(scratch.read("t.json"));
  CHECK(stored["sizes"]["c"] == nlohmann::json{300, 1});
  CHECK_HAS(stored["runtime"], "ONNX Runtime 1.");
  CHECK(stored["processor"] == processor_name());
  for (const std::string flags : {"--tuning t.json", "--tune --tuning t.json"}) {
    const nlohmann::json replay = tuning_of(scratch, "gains.onnxtxt -o again.onnx " + flags);
    CHECK((replay["replayed"] == true && replay["timed"] == 0 && replay["choices"].size() == 1));
    CHECK((scratch.read("again.onnx") == scratch.read("first.onnx")));
  }
  CHECK_HAS(scratch.refuse(2, "--rules p.yaml loses.onnxtxt --tuning t.json"),
            "t.json: these decisions are for another model");
  CHECK_HAS(scratch.refuse(
                2, "--rules p.yaml gains.onnxtxt --tuning t.json --disable multiply-right-first"),
            "is no choice");
  CHECK_HAS(scratch.refuse(2, "gains.onnxtxt --tuning none.json"), "--tune writes it");
  CHECK_HAS(scratch.refuse(2, "gains.onnxtxt --tune --tuning p.yaml"),
            "p.yaml: this is no file of --tuning");
  CHECK_HAS(scratch.refuse(2, "gains.onnxtxt --tune --target cuda"), "runs elsewhere");
}

TEST_CASE("the bounds of a median narrow as the samples grow") {
  std::vector<double> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 1);
  CHECK(std::isinf(bounds_of_median(std::span(numbers).first(5)).second));
  CHECK((bounds_of_median(std::span(numbers).first(6)) == std::pair(1.0, 6.0)));
  CHECK((bounds_of_median(numbers) == std::pair(40.0, 61.0)));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
