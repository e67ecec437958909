// `rewrite lint` and `rewrite explain`.
#include <nlohmann/json.hpp>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using Json = nlohmann::json;

const std::string negations = pack_text("  - {id: r, match: y = Neg(Neg(x)), replace: y = x}");
const std::string wrong = pack_text("  - {id: mistaken, match: y = Relu(x), replace: y = Abs(x)}");

TEST_SUITE_BEGIN("lint");

/// The JSON report on the pack `text`.
Json linted(const std::string& text, int status, const std::string& options = "") {
  const Scratch scratch(Files{{"p.yaml", text}});
  const Outcome outcome = scratch.run("lint p.yaml --format json " + options);
  CHECK_MESSAGE(outcome.status == status, outcome.err);
  return Json::parse(outcome.out);
}

/// The first finding with this code, and about this rule if one is named; or null.
Json finding(const Json& report, const std::string& code, const std::string& rule = "") {
  for (const Json& found : report.at("diagnostics")) {
    if (found.at("code") == code && (rule.empty() || found.at("rule") == rule)) return found;
  }
  return nullptr;
}

TEST_CASE("the search refutes every wrong rule with no help from tests") {
  const Json report = linted(read_file(source_path("tests/lint/wrong.yaml")), 1);
  CHECK(report.at("rules").size() >= 20);
  for (const Json& found : report.at("diagnostics")) {
    if (found.at("severity") == "error") CHECK(found.at("code") == "counterexample");
  }
  for (const Json& rule : report.at("rules")) {
    INFO(rule.dump());
    const Json found = finding(report, "counterexample", rule.at("id"));
    CHECK(found.is_object());
    if (found.is_object()) CHECK_HAS(found.at("detail"), "given: |");
  }
}

TEST_CASE("the search raises no false alarm") {
  const Json report = linted(read_file(source_path("tests/lint/true.yaml")), 0);
  CHECK(report.at("rules").size() >= 20);
  for (const Json& rule : report.at("rules")) {
    INFO(rule.dump(), finding(report, "counterexample", rule.at("id")).dump());
    CHECK(rule.at("status") == "passed");
    CHECK(rule.at("instances") > 0);
  }
}

TEST_CASE("the search reaches far values, narrow types, long axes and ignored attributes") {
  const Json report = linted(pack_text(R"yaml(
  - {id: overflows, numerics: close, match: y = Sigmoid(x), types: {x: [float]},
     replace: "y = Div(Exp(x), Add(Exp(x), 1))"}
  - {id: half-squares, numerics: close, match: y = Abs(x), types: {x: [float16]},
     replace: "y = Sqrt(Mul(x, x))"}
  - {id: narrow-index, match: "y = ArgMax<axis=@a>(x)",
     replace: "y = Cast<to=int64>(Cast<to=uint8>(ArgMax<axis=@a>(x)))"}
  - {id: far-end, match: "y = Slice(x, [0], @stop, [0])", where: "stop[0] >= 3000", replace: y = x}
  - {id: any-mode, match: "y = DepthToSpace<blocksize=@b, mode=_>(x)",
     replace: "y = DepthToSpace<blocksize=@b>(x)", once: true}
  - {id: past-tolerance, numerics: lossy, tolerance: {absolute: 0.001}, match: y = Erf(x),
     replace: y = Tanh(x)})yaml"),
                             1);
  for (const Json& rule : report.at("rules")) {
    INFO(rule.dump());
    CHECK(finding(report, "counterexample", rule.at("id")).is_object());
  }
  CHECK(report.at("rules").size() == 6);
}

TEST_CASE("lint says what it exhausted and what it reached") {
  const Scratch scratch(Files{{"p.yaml", pack_text(R"(
  - {id: r, match: y = Neg(Neg(x)), types: {x: [int8, float]}, where: rank(x) < 99, replace: y = x})")}});
  const Outcome outcome = scratch.run("lint p.yaml --coverage");
  CHECK_HAS(outcome.out, "some instances ran on every value of int8");
  CHECK_HAS(outcome.err, "types: float, int8");
  CHECK_HAS(outcome.err, "rank(x) < 99");
}

TEST_CASE("a lossy rule that has little to do with its original gets a warning") {
  const std::string rule = "  - {id: r, numerics: lossy, match: y = Sin(x), replace: y = Cos(x)}";
  CHECK(finding(linted(pack_text(rule), 0), "far-off").at("severity") == "warning");
}

TEST_CASE("a rule for some names does not shadow one for all") {
  const Json report = linted(pack_text(R"yaml(
  - {id: some, priority: 1, match: y = Neg(Neg(x)), where: 'matches(name(y), "/decoder/*")',
     replace: y = Identity(x)}
  - {id: all, match: y = Neg(Neg(x)), replace: y = x})yaml"),
                             0);
  for (const Json& found : report.at("diagnostics")) CHECK(found.at("code") == "no-tests");
  CHECK(report.at("diagnostics").size() == 2);
}

TEST_CASE("the search is repeatable") { CHECK(linted(wrong, 1) == linted(wrong, 1)); }

TEST_CASE("a rule with no runnable instance is unverified") {
  const Json report =
      linted(pack_text("  - {id: r, match: y = Relu(x), where: rank(x) < 0, replace: y = x}"), 0);
  CHECK(report.at("rules").at(0).at("status") == "unverified");
}

TEST_CASE("static checks") {
  CHECK(finding(linted(negations, 0), "no-tests").at("severity") == "warning");
  CHECK(finding(linted(negations, 1, "--strict"), "no-tests").at("severity") == "error");
  const Json report = linted(pack_text(R"(
  - {id: misspelt, match: y = Rleu(x), replace: y = x}
  - {id: unused, match: y = Identity(x), where: let r = rank(x), replace: y = x}
  - {id: too-old, opset: {max: 13}, match: y = Softplus(x), replace: y = Mish(x)}
  - {id: general, priority: 1, match: y = Neg(Neg(x)), replace: y = x}
  - {id: special, match: y = Neg(Neg(x)), types: {x: [float]}, replace: y = x}
  - {id: there, match: y = Floor(Ceil(x)), replace: y = Round(Ceil(x))}
  - {id: back, match: y = Round(Ceil(x)), replace: y = Floor(Ceil(x))})"),
                             1);
  INFO(report.dump(1));
  CHECK(finding(report, "unknown-operator", "misspelt").is_object());
  CHECK(finding(report, "unused-variable", "unused").is_object());
  CHECK(finding(report, "no-form", "too-old").is_object());
  CHECK(finding(report, "shadowed", "special").is_object());
  CHECK(finding(report, "shadowed", "general").is_null());
  CHECK(finding(report, "never-ends").is_object());
}

TEST_CASE("an inline test must name the real result, or the guard that refused") {
  const auto errors = [](const std::string& shape, const std::string& claim) {
    const Scratch scratch(Files{{"p.yaml", pack_text(R"(
  - id: r
    match: y = Relu(Relu(x))
    where: |
      rank(x) > 0
      shape(x)[0] != 3
    replace: y = Relu(x)
    tests:
      - given: g (float)" + shape + " x) => (float" + shape +
                                                     R"( y) { t = Relu(x) y = Relu(t) }
        )" + claim)}});
    const Outcome outcome = scratch.run("lint --strict p.yaml");
    CHECK(outcome.status == (outcome.err.empty() ? 0 : 1));
    return outcome.err;
  };
  CHECK(errors("[2]", "expect: y = Relu(x)") == "");
  CHECK(errors("[3]", "blocked_by: shape(x)[0] != 3") == "");
  CHECK_HAS(errors("[2]", "expect: y = Abs(x)"), "y = Relu(x)");
  CHECK_HAS(errors("[3]", "expect: y = Relu(x)"), "a test of r fails");
  CHECK_HAS(errors("[3]", "blocked_by: rank(x) > 0"), "a test of r fails");
  CHECK_HAS(errors("[2]", "blocked_by: rank(x) > 0"), "a test of r fails");
}

TEST_CASE("every format gives the place of a finding") {
  const Scratch scratch(
      Files{{"a b.yaml", pack_text("  - {id: r, match: y = Rleu(x), replace: y = x}")}});
  const auto in_format = [&](const std::string& format) {
    Outcome outcome = scratch.run("lint 'a b.yaml' --format " + format);
    CHECK(outcome.status == 1);
    return outcome;
  };
  CHECK_HAS(in_format("text").err, "a b.yaml:3:24: error: ");
  CHECK_HAS(in_format("github").out,
            "::error file=a b.yaml,line=3,col=24,title=unknown-operator::");
  CHECK(Json::parse(in_format("json").out).at("diagnostics").at(0).at("column") == 24);

  const Json sarif = Json::parse(in_format("sarif").out);
  CHECK(sarif.at("version") == "2.1.0");
  const Json& result = sarif.at("runs").at(0).at("results").at(0);
  CHECK(result.at("ruleId") == "unknown-operator");
  const Json& place = result.at("locations").at(0).at("physicalLocation");
  CHECK(place.at("artifactLocation").at("uri") == "a%20b.yaml");
  CHECK(place.at("region").at("startLine") == 3);
}

TEST_CASE("explain lists matches, and misses with their line and reason") {
  const Scratch scratch(Files{{"p.yaml", pack_text(R"(
  - id: cancel
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(t)
    where: p == q
    replace: y = x
)")},
                              {"m.onnxtxt", R"(
    g (float[2,2,2] x) => (float[2,2,2] y) {
      a = Transpose<perm = [1,0,2]>(x)
      [fits] b = Transpose<perm = [1,0,2]>(a)
      c = Relu(b)
      d = Transpose<perm = [0,2,1]>(c)
      [differs] e = Transpose<perm = [2,1,0]>(d)
      f = Relu(e)
      h = Transpose<perm = [1,0,2]>(f)
      [shares] i = Transpose<perm = [1,0,2]>(h)
      [reader] y = Add(h, i)
    })"}});
  const std::string out = scratch.succeed("explain cancel m.onnxtxt --rules p.yaml");
  CHECK_HAS(out, "Matches at 1 node:\n  Transpose \"fits\"");
  CHECK_HAS(out, "p.yaml:7:12: note: Transpose \"differs\"");
  CHECK_HAS(out, "[0,2,1]");
  CHECK_HAS(out, "t is also read by node reader");
  CHECK_HAS(scratch.refuse(2, "explain cancle m.onnxtxt --rules p.yaml"), "did you mean cancel?");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
