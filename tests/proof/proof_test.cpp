// What lint proves, refutes, and refuses to call proved.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

nlohmann::json verdicts_of(const Scratch& scratch, const std::string& arguments) {
  return nlohmann::json::parse(scratch.run("lint --format json " + arguments).out)["rules"];
}

nlohmann::json verdict_of(std::string_view rule) {
  return verdicts_of(Scratch(Files{{"p.yaml", pack_text(rule)}}), "p.yaml").at(0);
}

TEST_SUITE_BEGIN("proofs");

TEST_CASE(
    "a rule that is wrong for one rare size or constant gets a counterexample, and its twin a "
    "proof") {
  const Scratch scratch;
  for (const auto& rule :
       verdicts_of(scratch, source_path("tests/proof/rarely-wrong.yaml").string())) {
    INFO(rule.dump());
    CHECK(rule["status"] == "failed");
    CHECK(rule["proof"] == "it has a counterexample");
  }
  for (const auto& rule : verdicts_of(scratch, source_path("tests/proof/provable.yaml").string())) {
    INFO(rule.dump());
    CHECK(rule["status"] == "passed");
    CHECK(rule["proved"] == true);
  }
}

TEST_CASE("an exact rule is held to IEEE, and a close one to the reals") {
  const auto regrouping = [](std::string_view numerics) {
    return verdict_of(fmt::format(R"(
  - id: regroup
    numerics: {}
    match: y = Mul(Mul(a, b), c)
    types: {{a: [float]}}
    replace: y = Mul(a, Mul(b, c)))",
                                  numerics));
  };
  CHECK(regrouping("exact")["proved"] == false);
  CHECK(regrouping("lossy")["proof"] == "it is lossy");
  CHECK_HAS(verdict_of(R"(
  - id: factor-out
    numerics: close
    match: y = MatMul(Neg(a), b)
    types: {a: [float]}
    shapes: {a: [_, _], b: [_, _]}
    replace: y = Neg(MatMul(a, b)))")["proof"],
            "over the reals");
}

TEST_CASE("an unknown operator, or guards that nothing satisfies, is no proof") {
  const nlohmann::json unknown = verdict_of(R"(
  - id: same-again
    once: true
    match: y = Det(x)
    replace: y = Det(Identity(x)))");
  CHECK(unknown["proved"] == false);
  CHECK_HAS(unknown["proof"], "Det has no meaning");
  for (const char* guard : {"rank(x) > rank(y)", "rank(x) > 6", "size(x) * size(x) == 2"}) {
    INFO(std::string(guard));
    CHECK(verdict_of(fmt::format(
              "\n  - id: drop\n    match: y = Neg(x)\n    where: {}\n    replace: y = x",
              guard))["proved"] == false);
  }
}

TEST_CASE("--require-proof makes an unproved rule an error, and rewriting needs no solver") {
  const Scratch scratch(
      Files{{"p.yaml", pack_text("\n  - id: drop\n    match: y = Identity(x)\n    replace: y = x")},
            {"m.onnxtxt", "g (float[3] x) => (float[3] y) { t = Identity(x)  y = Neg(t) }"}});
  CHECK(scratch.run("lint --require-proof p.yaml").status == 0);
  const std::string without_solver = "export REWRITE_Z3=/nowhere";
  CHECK(scratch.run("lint p.yaml", without_solver).status == 0);
  CHECK_HAS(scratch.refuse(1, "lint --require-proof p.yaml", without_solver),
            "Z3 is not installed");
  CHECK(!has(scratch.run("--rules p.yaml --check --dry-run m.onnxtxt", "export LD_DEBUG=files").err,
             "libz3"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
