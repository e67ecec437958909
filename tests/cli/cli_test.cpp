// The program as a user runs it.
#include <nlohmann/json.hpp>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

using Json = nlohmann::json;

const std::string model_text = R"(
g (float[n,3] x) => (float[n,3] y) {
  a = Neg(x)
  b = Neg(a)
  c = Relu(b)
  y = Relu(c)
})";

const std::string negations = pack_text(R"(
  - id: drop-negations
    match: y = Neg(Neg(x))
    replace: y = x
)");
const std::string relus =
    pack_text("  - {id: one-relu, match: y = Relu(Relu(x)), replace: y = Relu(x)}");
const std::string wrong = pack_text("  - {id: mistaken, match: y = Relu(x), replace: y = Abs(x)}");

Files project() {
  return {{"m.onnx", model_of(model_text)},
          {"rules/a.yaml", negations},
          {"rules/b.yaml", relus},
          {"wrong.yaml", wrong}};
}

TEST_SUITE_BEGIN("cli");

TEST_CASE("--rules takes several packs before the model, in any order") {
  const Scratch scratch(project());
  const std::string out = scratch.succeed("--rules rules/*.yaml m.onnx");
  CHECK_HAS(out, "drop-negations");
  CHECK_HAS(out, "one-relu");
  CHECK_FALSE(has(out, "\x1b"));
  const std::string result = scratch.read("m.rewritten.onnx");
  CHECK(operators_of(result) == "Relu 1");
  scratch.write("m.onnxtxt", model_text);
  for (const std::string arguments : {"--rules rules/b.yaml rules/a.yaml m.onnx",
                                      "m.onnx --rules rules", "--rules rules m.onnxtxt"}) {
    scratch.succeed(arguments + " -o again.onnx");
    CHECK_MESSAGE((scratch.read("again.onnx") == result), arguments);
  }
}

TEST_CASE("--rules replaces the built-in packs, and --add-rules adds to them") {
  const Scratch scratch(project());
  scratch.write("i.onnxtxt", "g (float[2] x) => (float[2] y) { a = Identity(x) y = Relu(a) }");
  scratch.succeed("--rules wrong.yaml i.onnxtxt");
  CHECK(operators_of(scratch.read("i.rewritten.onnx")) == "Abs 1, Identity 1");
  scratch.succeed("--add-rules wrong.yaml i.onnxtxt");
  CHECK(operators_of(scratch.read("i.rewritten.onnx")) == "Abs 1");
}

TEST_CASE("separate runs write the same bytes") {
  const Scratch scratch(
      Files{{"m.onnxtxt", read_file(source_path("tests/cases/if_inline_name_clash.onnxtxt"))}});
  scratch.succeed("m.onnxtxt -o first.onnx");
  scratch.succeed("m.onnxtxt -o second.onnx --check");
  CHECK((scratch.read("first.onnx") == scratch.read("second.onnx")));
}

TEST_CASE("--dry-run writes nothing, and --quiet prints nothing") {
  const Scratch scratch(project());
  const Outcome outcome = scratch.run("--rules rules m.onnx --dry-run --quiet");
  CHECK(outcome.status == 0);
  CHECK(outcome.out + outcome.err == "");
  CHECK(scratch.files() == project());
}

TEST_CASE("--help, --version and list") {
  const Scratch scratch(project());
  CHECK_HAS(scratch.succeed("--help"), "--rules");
  CHECK_HAS(scratch.succeed("lint --help"), "--strict");
  CHECK(scratch.succeed("--version") == "rewrite " + std::string(version()) + "\n");
  CHECK_HAS(scratch.succeed("list --rules rules"), "one-relu");
}

TEST_CASE("a bad model gets one message that names it, and nothing is written") {
  const std::string model = model_of(model_text);
  const Scratch scratch(project());
  scratch.write("out.onnx", "what was there before");
  struct Bad {
    std::string bytes, message;
  };
  for (const Bad& bad : std::vector<Bad>{
           {"", "the file is empty"},
           {model.substr(0, model.size() / 2), "truncated"},
           {"just some notes\n", "not an ONNX model"},
           {"PK\x03\x04 archive/data.pkl", "zip archive"},
           {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"},
           {model_of("g (float x) => (float y) { a = Neg(y) y = Add(x, a) }"), "cycle"},
           {model_of("g (float x) => (float y) { y = Neg(ghost) }"), "\"ghost\""},
           {model_of("g (float x) => (float y) { y = Neg(x) y = Abs(x) }"), "defined twice"},
       }) {
    scratch.write("bad.onnx", bad.bytes);
    const std::string message = scratch.refuse(2, "--rules rules bad.onnx -o out.onnx");
    CHECK_HAS(message, "bad.onnx");
    CHECK_HAS(message, bad.message);
    CHECK(message.find('\n') == message.size() - 1);
  }
  CHECK_HAS(scratch.refuse(2, "--rules rules absent.onnx"), "absent.onnx: cannot read it");
  scratch.write("bad.onnxtxt", "g (float x) => (float y) {\n  y = Neg(x\n}");
  CHECK_HAS(scratch.refuse(2, "--rules rules bad.onnxtxt"), "bad.onnxtxt:3:1: error: ");
}

TEST_CASE("no prefix of a model is taken for the model") {
  const std::string model = model_of(model_text);
  const Packs packs = packs_of("");
  for (size_t size = 0; size < model.size(); ++size) {
    INFO(size, " bytes");
    failure_of(Error::Kind::bad_input, packs, model.substr(0, size));
  }
}

TEST_CASE("bad usage, bad packs and unwritable outputs end with status 2") {
  const Scratch scratch(project());
  scratch.write("broken.yaml", "version: 1\nrules:\n  - id: a\n   match: [\n");
  CHECK_HAS(scratch.refuse(2, "--rules broken.yaml m.onnx"), "broken.yaml:4:");
  CHECK_HAS(scratch.refuse(2, "--rules absent.yaml m.onnx"), "absent.yaml");
  CHECK_HAS(scratch.refuse(2, "--rules rules/*.yaml"), "no model is given");
  for (const auto& [arguments, message] : Files{
           {"-o absent/out.onnx", "absent/out.onnx: cannot write it"},
           {"-o rules", "directory"},
           {"-o m.onnx/out.onnx", "cannot write it"},
           {"--report absent/r.json", "absent/r.json: cannot write it"},
           {"--report r.txt", ".json or .html"},
           {"--numerics roughly", "exact, close, lossy"},
           {"--dim n=many", "NAME=SIZE"},
           {"--frobnicate", "--frobnicate"},
       }) {
    CHECK_HAS(scratch.refuse(2, "--rules rules m.onnx " + arguments), message);
  }
}

TEST_CASE("a failed check ends with status 1 and writes nothing") {
  const Scratch scratch(project());
  CHECK_HAS(scratch.refuse(1, "--rules wrong.yaml m.onnx --check --report r.json"), "mistaken");
}

TEST_CASE("the JSON report") {
  const Scratch scratch(project());
  scratch.succeed("--rules rules/a.yaml m.onnx --check --report r.json");
  const Json report = Json::parse(scratch.read("r.json"));
  CHECK(report.at("output") == "m.rewritten.onnx");
  CHECK(report.at("before").at("nodes") == 4);
  CHECK(report.at("after").at("operators") == Json::object({{"Relu", 2}}));
  CHECK(report.at("check").at("passed") == true);
  Counts fired;
  for (const Json& rule : report.at("rules")) fired[rule.at("id")] = rule.at("count");
  CHECK(fired["drop-negations"] == 1);
}

TEST_CASE("names stay text in the HTML report") {
  const Scratch scratch(project());
  scratch.write("doc.yaml", negations + "    doc: <u>doc\n" +
                                "  - {id: noted, match: y = Relu(x), warning: <u>warning}\n");
  scratch.write("<u>file.onnxtxt", R"(
    g (float[2] "<u>input") => (float[2] y) {
      ["<u>node"] a = Neg("<u>input")
      b = Neg(a)
      ["</svg><u>other"] y = Relu(b)
    })");
  scratch.succeed("--rules doc.yaml '<u>file.onnxtxt' --report r.html");
  const std::string page = scratch.read("r.html");
  CHECK_HAS(page, "drop-negations");
  CHECK_HAS(page, "&#60;u&#62;node");
  CHECK_FALSE(has(page, "<u>"));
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

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
