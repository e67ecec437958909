#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "tests/harness.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/fields.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/codec/print.h"
#include "interpreter/graph/traversal.h"
#include "src/model/files.h"

namespace rewrite::testing {
namespace {

namespace fs = std::filesystem;

/// The declarations of the inputs and outputs, byte for byte.
std::string interface_of(const std::string& model) {
  std::string declarations;
  for (wire::Reader field(wire::find_bytes(model, fields::model::graph)); field.next();) {
    if (field.number == fields::graph::input || field.number == fields::graph::output)
      declarations += field.whole;
  }
  return declarations;
}

std::string shell_word(const fs::path& path) {
  std::string word = "'";
  for (const char c : path.string()) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

}  // namespace

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

void check_has(const std::string& text, const std::string& part, const char* file, int line) {
  if (has(text, part)) {
    CHECK(has(text, part));
  } else {
    ADD_FAIL_CHECK_AT(file, line, "\"", part, "\" is not in:\n", text.substr(0, 4000));
  }
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

fs::path source_path(const std::string& relative) { return fs::path(REWRITE_SOURCE) / relative; }

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

std::string model_of(std::string_view text) { return parse_model_text(text, 18); }

std::string nodes_of(const std::string& model) { return print_nodes(decode_model(model)); }

Counts operator_counts(const std::string& model) {
  Counts counts = count_operators(*decode_model(model).graph);
  counts.erase("Constant");
  return counts;
}

std::string operators_of(const std::string& model) {
  std::string text;
  for (const auto& [op, count] : operator_counts(model))
    text += (text.empty() ? "" : ", ") + op + " " + std::to_string(count);
  return text;
}

std::string pack_text(std::string_view rules) {
  if (rules.starts_with('\n')) rules.remove_prefix(1);
  return rules.empty() ? "version: 1\n" : "version: 1\nrules:\n" + std::string(rules) + "\n";
}

Packs packs_of(std::string_view rules) {
  const Scratch scratch(Files{{"pack.yaml", pack_text(rules)}});
  return Packs::load({scratch.path("pack.yaml")});
}

const Packs& built_in_packs() {
  static const Packs packs = Packs::built_in();
  return packs;
}

Rewritten rewritten(const Packs& packs, const std::string& model, const Options& options) {
  Rewritten result;
  result.report = rewrite_bytes(packs, model, result.model, options);
  return result;
}

Rewritten soundly_rewritten(const Packs& packs, const std::string& model, Options options) {
  options.check = true;
  Rewritten first = rewritten(packs, model, options);
  INFO("the result:\n", print_model(decode_model(first.model)));
  CHECK_NOTHROW(check_model_bytes(first.model));
  const bool same_interface = interface_of(first.model) == interface_of(model);
  CHECK(same_interface);

  options.check = false;
  const Rewritten second = rewritten(packs, first.model, options);
  INFO("the second run:\n", second.report.text());
  CHECK(second.report.rewrites().empty());
  const bool same_bytes = second.model == first.model;
  CHECK(same_bytes);
  return first;
}

std::string failure_of(Error::Kind kind, const Packs& packs, const std::string& model,
                       const Options& options) {
  std::string output = "untouched";
  try {
    rewrite_bytes(packs, model, output, options);
  } catch (const Error& error) {
    CHECK_MESSAGE(error.kind() == kind, std::string(error.what()));
    CHECK(output == "untouched");
    return error.what();
  }
  FAIL_CHECK("the run succeeded");
  return {};
}

Scratch::Scratch(const Files& files) {
  std::string name = fs::temp_directory_path() / "rewrite-test-XXXXXX";
  if (!mkdtemp(name.data())) throw std::runtime_error("cannot make " + name);
  root_ = name;
  fs::create_directory(path(""));
  for (const auto& [file, bytes] : files) write(file, bytes);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

void Scratch::write(const std::string& name, std::string_view bytes) const {
  fs::create_directories(path(name).parent_path());
  std::ofstream(path(name), std::ios::binary) << bytes;
}

Files Scratch::files() const {
  Files found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path(""))) {
    if (entry.is_regular_file())
      found[entry.path().lexically_relative(path(""))] = read_file(entry.path());
  }
  return found;
}

Outcome Scratch::run(const std::string& arguments, const std::string& setup) const {
  const std::string command = "cd " + shell_word(path("")) + " && " + setup + " && exec " +
                              shell_word(REWRITE_PROGRAM) + " " + arguments + " >../out 2>../err";
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(root_ / "out"), read_file(root_ / "err")};
}

std::string Scratch::run_on_terminal(const std::string& arguments,
                                     const std::string& variables) const {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  REQUIRE((terminal && unlockpt(terminal.get()) == 0));
  const std::string command = "cd " + shell_word(path("")) + " && " + variables + " " +
                              shell_word(REWRITE_PROGRAM) + " " + arguments + " >" +
                              ptsname(terminal.get()) + " 2>&1";
  REQUIRE(std::system(command.c_str()) == 0);
  std::string shown(1 << 16, '\0');
  shown.resize(std::max<ssize_t>(0, ::read(terminal.get(), shown.data(), shown.size())));
  return shown;
}

std::string Scratch::succeed(const std::string& arguments) const {
  const Outcome outcome = run(arguments);
  REQUIRE_MESSAGE(outcome.status == 0, "rewrite ", arguments, "\n", outcome.err);
  return outcome.out;
}

std::string Scratch::refuse(int status, const std::string& arguments,
                            const std::string& setup) const {
  const Files before = files();
  const Outcome outcome = run(arguments, setup);
  INFO("rewrite ", arguments, "\n", outcome.err);
  CHECK(outcome.status == status);
  CHECK(has(outcome.err, "error: "));
  const bool files_are_as_they_were = files() == before;
  CHECK(files_are_as_they_were);
  return outcome.err;
}

}  // namespace rewrite::testing
