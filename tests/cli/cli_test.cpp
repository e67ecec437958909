// The program as a user runs it.
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>
#include <zip.h>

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
  CHECK(scratch.succeed("--version").starts_with("rewrite " + std::string(version()) + "\n"));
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

TEST_CASE("--inputs checks on the arrays of an .npz file") {
  const Scratch scratch(project());
  const auto save = [&](const std::string& name, const std::string& shape, float number) {
    const std::string header =
        "{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + ", }\n";
    const std::string array = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
                              '\0' + header +
                              repeated({reinterpret_cast<const char*>(&number), sizeof number}, 3);
    zip_t* archive = zip_open(scratch.path("in.npz").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, array.data(), array.size(), 0),
                 0);
    REQUIRE(zip_close(archive) == 0);
  };
  // Abs in the place of Relu is right for positive numbers only.
  const std::string arguments = "--rules wrong.yaml m.onnx --dry-run --inputs in.npz";
  save("x.npy", "(1, 3)", 2);
  CHECK_HAS(scratch.succeed(arguments), "Check passed");
  save("x.npy", "(1, 3)", -2);
  CHECK_HAS(scratch.refuse(1, arguments), "was 0 and is now 2");
  save("x.npy", "(3, 1)", 2);
  CHECK_HAS(scratch.refuse(2, arguments), "the model takes float[n,3]");
  save("z.npy", "(1, 3)", 2);
  CHECK_HAS(scratch.refuse(2, arguments), "no array for the input \"x\"");
}

TEST_CASE("a terminal gets colour, unless NO_COLOR is set") {
  const Scratch scratch(project());
  const std::string arguments = "--rules rules m.onnx --dry-run";
  CHECK_HAS(scratch.run_on_terminal(arguments, "TERM=xterm NO_COLOR="), "\x1b[1m");
  const std::string plain = scratch.run_on_terminal(arguments, "TERM=xterm NO_COLOR=1");
  CHECK_HAS(plain, "drop-negations");
  CHECK_FALSE(has(plain, "\x1b[1m"));
}

TEST_CASE("the page of built-in rules is what the packs say") {
  CHECK(Scratch().succeed("list --format markdown") ==
        absl::StrReplaceAll(read_file(source_path("docs/built-in-rules.md")),
                            {{", **proved**", ""}}));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
