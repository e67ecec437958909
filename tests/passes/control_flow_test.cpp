// Loops, the bodies of functions, and operators that are not ONNX's.
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

const std::string three_trips = R"(
    g (float[2] x) => (float[2] y, float[3,2] all) <int64 trips = {3}, bool yes = {1}> {
      y, all = Loop(trips, yes, x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] next, float[2] each) {
        on = Identity(go)  s = Sin(v)  next = Add(s, v)  each = Cos(v) }> })";

TEST_SUITE_BEGIN("control-flow");

TEST_CASE("a Loop is written out only on request, if that makes more nodes") {
  const std::string model = model_of(three_trips);
  CHECK(operator_counts(soundly_rewritten(built_in_packs(), model).model).contains("Loop"));
  CHECK(operator_counts(soundly_rewritten(built_in_packs(), model, {.unroll = 2}).model)
            .contains("Loop"));
  const Counts counts =
      operator_counts(soundly_rewritten(built_in_packs(), model, {.unroll = 3}).model);
  CHECK(!counts.contains("Loop"));
  CHECK(counts.at("Sin") == 3);
}

TEST_CASE("rules run inside a function, where they hold for every call") {
  const std::string model = model_of(R"(
      <ir_version: 10, opset_import: ["" : 18, "own" : 1]>
      g (float[2] x, double[2] z) => (float[2] y, double[2] w) { y = own.F(x)  w = own.F(z) }
      <domain: "own", opset_import: ["" : 18]>
      F (a) => (b) { n = Neg(a)  p = Neg(n)  c = Cast<to=1>(p)  b = CastLike(c, a) })");
  const Counts fired = soundly_rewritten(built_in_packs(), model).report.rewrites();
  CHECK(!fired.empty());
  const std::string inlined = rewritten(packs_of("  []"), rewritten(built_in_packs(), model).model,
                                        {.inline_functions = true})
                                  .model;
  CHECK(!operator_counts(inlined).contains("Neg"));
  CHECK(operator_counts(inlined).at("Cast") == 2);
}

TEST_CASE("shapes are known after the runtime's quantised operators") {
  const std::string model = model_of(R"(
      <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
      g (uint8[2,3] x) => (int64[2] y) <float s = {0.5}, uint8 z = {3}> {
        q = com.microsoft.QLinearAdd(x, s, z, x, s, z, s, z)  y = Shape(q) })");
  CHECK(!operator_counts(rewritten(built_in_packs(), model, {.check = true}).model)
             .contains("Shape"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
