#include <fmt/format.h>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "src/model/load.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

#ifdef __SANITIZE_ADDRESS__
// The sanitizer reserves terabytes of address space.
constexpr const char* memory_and_time_cap = "ulimit -t 20";
#else
constexpr const char* memory_and_time_cap = "ulimit -t 20 && ulimit -v 2000000";
#endif

std::string nested_ifs(int depth) {
  std::string body = "y = Neg(x)";
  for (int level = 0; level < depth; ++level) {
    body = fmt::format(
        "y = If(p) <then_branch = a () => (float y) {{ {} }}, else_branch = b () => (float y) {{ y "
        "= Abs(x) }}>",
        body);
  }
  return "g (float x, bool p) => (float y) { " + body + " }";
}

/// A model whose one weight has this many floats, all equal to `value`.
std::string weighty_model(int64_t count, double value) {
  Model model = decode_model(
      model_of("g (float[N] x) => (float[N] y) <float[2] w = {1, 2}> { y = Add(x, w) }"));
  set_constant(*model.graph->nodes[0]->inputs[1],
               tensor_of(ElementType::float32, {count}, std::vector<double>(count, value)));
  return encode_model(model).flatten();
}

TEST_SUITE("faults") {
  TEST_CASE("subgraphs nest up to the limit and no further") {
    const Scratch scratch({{"deep.onnxtxt", nested_ifs(64)}, {"deeper.onnxtxt", nested_ifs(65)}});
    CHECK_HAS(scratch.refuse(2, "deeper.onnxtxt", memory_and_time_cap), "limit of 64");
    CHECK(scratch.run("deep.onnxtxt", memory_and_time_cap).status == 0);
  }

  TEST_CASE("brackets in comments do not hide deep text") {
    const Scratch scratch(Files{{"m.onnxtxt", "g (" + repeated("seq( # )\n", 100'000)}});
    CHECK_HAS(scratch.refuse(2, "m.onnxtxt", memory_and_time_cap), "limit of 256");
  }

  TEST_CASE("a declared size is refused before anything is allocated") {
    const auto declaring = [](const char* dims) {
      return fmt::format("g (float x) => (float y) <float[{}] w = {{1}}> {{ y = Add(x, w) }}",
                         dims);
    };
    const Scratch scratch({{"huge.onnxtxt", declaring("4000000,4000000")},
                           {"short.onnxtxt", declaring("100000,100000")}});
    CHECK_HAS(scratch.refuse(2, "huge.onnxtxt", memory_and_time_cap), "limit of 1 TiB");
    CHECK_HAS(scratch.refuse(2, "short.onnxtxt", memory_and_time_cap), "takes 40000000000");
  }

  TEST_CASE("a signal at any moment leaves the old model or the new one, with its data") {
    const Scratch scratch({{"old.onnx", weighty_model(1 << 20, 2)},
                           {"new.onnx", weighty_model(3 << 20, 3)},
                           {"none.yaml", "version: 1\n"}});
    const auto inlined = [&](const std::string& name) {
      ModelSource source = ModelSource::from_file(scratch.path(name));
      return encode_model(source.decode()).flatten();
    };
    scratch.succeed("--rules none.yaml --external-data new.onnx -o out.onnx");
    const std::string fresh = inlined("out.onnx");
    for (int delay = 0; delay < 120; delay += 8) {
      scratch.succeed("--rules none.yaml --external-data old.onnx -o out.onnx");
      const std::string old = inlined("out.onnx");
      const std::string killer = fmt::format("{{ (sleep 0.{:03}; kill -{} $$ 2>/dev/null) & }}",
                                             delay, delay % 16 == 0 ? "KILL" : "INT");
      scratch.run("--rules none.yaml --external-data new.onnx -o out.onnx", killer);
      const std::string result = inlined("out.onnx");
      CHECK((result == old || result == fresh));
    }
  }

  TEST_CASE("a node that libonnx would divide by zero on is left alone") {
    const Scratch scratch(Files{{"m.onnxtxt", R"(
      g (float[4] x) => (float[?] y) <int64 zero = {0}> {
        parts = SplitToSequence(x, zero)
        y = SequenceAt(parts, zero)
      })"}});
    scratch.succeed("m.onnxtxt");
    CHECK(operators_of(scratch.read("m.rewritten.onnx")) == "SequenceAt 1, SplitToSequence 1");
  }
}

}  // namespace
}  // namespace rewrite::testing
