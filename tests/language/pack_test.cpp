#include "interpreter/language/pack.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

#include "tests/harness.h"

namespace rewrite::testing {
namespace {

/// All the messages about a pack, as they are printed.
std::string complaints(const std::string& text) {
  std::string all;
  for (const Diagnostic& found : load_packs({{"p.yaml", text}}).diagnostics)
    all += found.text() + "\n";
  return all;
}

/// A pack of one rule, whose `match` is on line 4 and the rest from line 5.
std::string one_rule(const std::string& match, const std::string& rest = "replace: y = x") {
  return pack_text("  - id: r\n    match: " + match + "\n    " + rest);
}

std::string guarded(const std::string& condition) {
  return one_rule("y = Relu(x)", "where: " + condition + "\n    replace: y = Abs(x)");
}

const std::string relu = model_of("g (float[2] x) => (float[2] y) { y = Relu(x) }");

Packs loaded(const std::string& text) {
  const Scratch scratch(Files{{"p.yaml", text}});
  return Packs::load({scratch.path("p.yaml")});
}

bool holds(const std::string& condition) {
  return rewritten(loaded(guarded("|\n      " + condition)), relu).report.rewrites().contains("r");
}

TEST_SUITE_BEGIN("packs");

TEST_CASE("a message has the place, the line and a caret") {
  const std::string message = complaints(one_rule("y = Tranpose(x)"));
  CHECK(message.starts_with("p.yaml:4:16: error: "));
  CHECK(
      message.ends_with("did you mean Transpose? [unknown-operator]\n"
                        "      match: y = Tranpose(x)\n"
                        "                 ^\n"));
}

TEST_CASE("each fault has its place, its code and its advice") {
  struct Fault {
    std::string pack, place, code, advice;
  };
  for (const Fault& fault : std::vector<Fault>{
           {one_rule("y = Transpose<prem=@p>(x)"), "4:26", "unknown-attribute", "mean perm?"},
           {one_rule("y = Relu(input)", "replace: y = inptu"), "5:18", "unknown-variable",
            "mean input?"},
           {guarded("rnak(x) == 2"), "5:12", "unknown-function", "mean rank?"},
           {one_rule("y = Relu(x)", "repalce: y = x"), "5:5", "unknown-key", "mean replace?"},
           {one_rule("y = Relu(x)", "replace: y = x\n    kind: fuze"), "6:11", "wrong-value",
            "fuse"},
           {one_rule("y = Relu(x)", "replace: y = x\n    types: {x: [flaot]}"), "6:17",
            "wrong-value", "mean float?"},
           {one_rule("|\n      t = Neg(x)\n      y = Rleu(t)"), "6:11", "unknown-operator",
            "mean Relu?"},
           {one_rule("\"y = Rleu(x)\""), "4:17", "unknown-operator", "mean Relu?"},
           {one_rule("y = Relu(x, z)"), "4:16", "wrong-arity", "Relu"},
           {one_rule("y = Relu(x))"), "4:23", "syntax", ""},
           {guarded("rank(x)"), "5:12", "type-mismatch", ""},
           {one_rule("y = Relu(x)", "match: y = Abs(x)"), "5:5", "repeated-key", "match"},
           {one_rule("y = Relu(x)", "doc: nothing more"), "3:5", "missing-key", "replace"},
           {one_rule("y = Relu(x)") + "  - {id: r, match: y = Abs(x), replace: y = x}", "6:10",
            "duplicate-id", "p.yaml:3"},
           {"version: 2\n", "1:10", "wrong-value", "version 1"},
           {"", "1:1", "yaml", "empty"},
           {std::string("\xff\xfev\0e\0", 6), "1:1", "yaml", "UTF-8"},
       }) {
    INFO(fault.pack);
    const std::string message = complaints(fault.pack);
    CHECK_HAS(message, "p.yaml:" + fault.place + ": error: ");
    CHECK_HAS(message, "[" + fault.code + "]");
    CHECK_HAS(message, fault.advice);
  }
}

TEST_CASE("all faults are found in one run, and sound rules still load") {
  const RuleSet set = load_packs({{"p.yaml", pack_text(R"(
  - {id: a, match: y = Rleu(x), replace: y = x}
  - {id: b, match: y = Identity(x), replace: y = x}
  - {id: c, match: y = Relu(x), replace: y = z})")}});
  REQUIRE(set.diagnostics.size() == 2);
  CHECK(set.diagnostics[0].rule == "a");
  CHECK(set.diagnostics[1].rule == "c");
  REQUIRE(set.rules.size() == 1);
  CHECK(set.rules[0]->id == "b");
}

TEST_CASE("CRLF and a BOM change neither the rules nor the messages") {
  const auto from_windows = [](const std::string& text) {
    std::string saved = "\xef\xbb\xbf";
    for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
    return saved;
  };
  const std::string sound = one_rule("|\n      t = Neg(x)\n      y = Neg(t)");
  CHECK(complaints(from_windows(sound)) == "");
  CHECK(load_packs({{"p.yaml", from_windows(sound)}}).rules.size() == 1);
  CHECK(complaints("version:\xc2\xa0"
                   "1\rrules: []\r") == "");
  const std::string faulty = one_rule("|\n      t = Neg(x)\n      y = Nge(t)");
  CHECK(complaints(from_windows(faulty)) == complaints(faulty));
}

TEST_CASE("text in any script loads, and columns count characters") {
  const RuleSet set =
      load_packs({{"p.yaml", "# 转置 שלום\n" +
                                 one_rule("y = Identity(x)", "replace: y = x\n    doc: Größe")}});
  REQUIRE(set.rules.size() == 1);
  CHECK(set.rules[0]->doc == "Größe");
  CHECK_HAS(complaints(pack_text("  - {doc: 转置, id: r, match: y = Rleu(x), replace: y = x}")),
            "p.yaml:3:33:");
}

TEST_CASE("tabs on blank lines and before comments are no indentation") {
  CHECK(complaints("version: 1\n\t\n\t# a note\nrules:\n  - {id: r, match: y = Neg(x), replace: y "
                   "= x}\t\n") == "");
  CHECK_HAS(complaints("version: 1\nrules:\n\t- id: r\n"), "p.yaml:3:1: error: ");
}

TEST_CASE("a condition that starts with ! is refused, and not read without it") {
  CHECK_HAS(complaints(one_rule("y = Identity(x)", "replace: y = x\n    where: !false or true")),
            "write \"not\"");
}

TEST_CASE("an alias bomb meets a limit") {
  std::string text = "version: 1\ndefine:\n  a0: &a0 [1, 1]\n";
  for (int i = 1; i < 64; ++i) text += fmt::format("  a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  CHECK_HAS(complaints(text), "limit of 32 MiB [limit]");
  CHECK_HAS(complaints("version: 1\ndefine: &a {b: *a}\n"), "names no value that ends before it");
}

TEST_CASE("values that double meet a limit") {
  std::string lists = "version: 1\ndefine:\n  a0: [1, 1]\n";
  for (int i = 1; i < 64; ++i) lists += fmt::format("  a{0}: [a{1}, a{1}]\n", i, i - 1);
  CHECK_HAS(complaints(lists), "limit of 5,000,000 elements");
  CHECK_HAS(
      complaints("version: 1\ndefine:\n  a: |\n    ['" + repeated("x", 60'000) + "'] * 65536\n"),
      "limit of 5,000,000 elements");
  CHECK_HAS(complaints("version: 1\ndefine:\n  a: " + repeated("(1)in(", 28) + "1" +
                       repeated(")in(1)", 28)),
            "chained comparison is too long");
}

TEST_CASE("a definition can refer only to its own attributes, with their types") {
  const auto declaring = [](const std::string& attribute) {
    return complaints(
        "version: 1\nops:\n  - domain: com.acme\n    definition: |\n      F <alpha> (x) => (y) { y "
        "= Elu<" +
        attribute + ">(x) }\n");
  };
  CHECK(declaring("alpha: float = @alpha") == "");
  CHECK_HAS(declaring("alpha: float = @alpah"), "did you mean alpha?");
  CHECK_HAS(declaring("alpha = @alpha"), "needs its type");
}

TEST_CASE("deep nesting meets a limit") {
  for (const int depth : {100, 100'000}) {
    INFO(depth);
    const auto nested = [&](const char* open, const char* middle, const char* close) {
      return repeated(open, depth) + middle + repeated(close, depth);
    };
    CHECK_HAS(complaints(one_rule("y = " + nested("Neg(", "x", ")"))), "[limit]");
    CHECK_HAS(complaints(guarded(nested("(", "true", ")"))), "[limit]");
    CHECK_HAS(complaints(guarded(nested("not ", "true", ""))), "[limit]");
  }
  CHECK_HAS(complaints("version: 1\nrules: " + repeated("[", 1000) + repeated("]", 1000)),
            "limit of 32");
}

TEST_CASE("a huge range is unknown, and endless arithmetic meets a limit") {
  CHECK(holds("len(range(rank(x) * 65536)) > 0"));
  CHECK_FALSE(holds("len(range(rank(x) * 1000000000000)) > 0"));
  CHECK_THROWS_WITH(
      holds("all([all([i + j >= 0 for j in range(60000)]) for i in range(60000 * rank(x))])"),
      doctest::Contains("limit of 5,000,000"));
}

TEST_CASE("endless backtracking meets a limit") {
  std::string inputs = "x0";
  std::string declarations = "float[2] x0";
  for (int i = 1; i < 40; ++i) {
    inputs += fmt::format(", x{}", i);
    declarations += fmt::format(", float[2] x{}", i);
  }
  const Packs packs = loaded(one_rule(
      "y = Concat<..._>(a..., b..., c..., d..., e..., f..., x, g..., x)", "replace: y = x"));
  const std::string model = model_of(
      fmt::format("g ({}) => (float[80] y) {{ y = Concat<axis = 0>({}) }}", declarations, inputs));
  CHECK_HAS(failure_of(Error::Kind::finding, packs, model), "rule r backtracks past the limit");
}

TEST_CASE("expressions mean what they do in Python") {
  for (const std::string condition : {
           "1 + 2 * 3 == 7",
           "-7 // 2 == -4 and -7 % 2 == 1 and 7 / 2 == 3.5",
           "[1, 2, 3][-1] == 3 and [1, 2, 3][1:] == [2, 3] and [1] + [2] == [1, 2]",
           "[i * i for i in range(5) if i % 2 == 0] == [0, 4, 16]",
           "[a * b for a, b in zip([1, 2], [3, 4])] == [3, 8]",
           "sorted([3, 1, 2]) == reversed(range(3, 0, -1))",
           "(1 if 2 not in [1, 3] else 0) == 1",
           "sum([1, 2]) == 3 and product([]) == 1 and max([1, 5]) == 5",
           "lossless(float16, float) and not lossless(int32, float)",
           "fits([127], int8) and not fits([128], int8)",
           "dtype(x) == float and shape(x) == [2] and opset == 18",
       }) {
    INFO(condition);
    CHECK(holds(condition));
    CHECK_FALSE(holds("not (" + condition + ")"));
  }
}

TEST_CASE("the JSON Schema is in step with the loader") {
  using Json = nlohmann::json;
  using Words = std::set<std::string>;
  const auto words = [](const auto& list) { return Words(list.begin(), list.end()); };
  const auto keys = [](const Json& object) {
    CHECK(object.at("additionalProperties") == false);
    Words names;
    for (const auto& property : object.at("properties").items()) names.insert(property.key());
    return names;
  };
  const auto choices = [](const Json& property) { return property.at("enum").get<Words>(); };
  const Json schema = Json::parse(read_file(source_path("rules/pack.schema.json")));
  const Json& definitions = schema.at("definitions");
  const Json& rule = definitions.at("rule").at("properties");
  CHECK(keys(schema) == words(pack_keys));
  CHECK(keys(definitions.at("rule")) == words(rule_keys));
  CHECK(keys(definitions.at("test")) == words(test_keys));
  CHECK(keys(definitions.at("op")) == words(op_keys));
  CHECK(keys(definitions.at("opset")) == words(opset_keys));
  CHECK(choices(definitions.at("goal")) == words(goal_names));
  CHECK(choices(rule.at("kind")) == words(kind_names));
  CHECK(choices(rule.at("numerics")) == words(numerics_names));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
