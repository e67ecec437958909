#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "rewrite/rewrite.h"

/// Checks that `text` holds `part`, and shows both if it does not.
#define CHECK_HAS(text, part) ::rewrite::testing::check_has(text, part, __FILE__, __LINE__)

namespace rewrite::testing {

using Counts = std::map<std::string, int64_t>;
using Files = std::map<std::string, std::string>;

bool has(std::string_view text, std::string_view part);
void check_has(const std::string& text, const std::string& part, const char* file, int line);
std::string repeated(std::string_view text, int times);

/// A file of the repository.
std::filesystem::path source_path(const std::string& relative);
std::string read_file(const std::filesystem::path& path);

/// The bytes of a model in ONNX text, at opset 18 unless it has a header.
std::string model_of(std::string_view text);
/// The nodes of the main graph, as text.
std::string nodes_of(const std::string& model);
/// Nodes by operator, bodies included and Constant left out: "Add 2, Relu 1".
std::string operators_of(const std::string& model);
Counts operator_counts(const std::string& model);

/// The text of a pack with this list of rules, which starts on line 3.
std::string pack_text(std::string_view rules);
Packs packs_of(std::string_view rules);
const Packs& built_in_packs();

struct Rewritten {
  std::string model;
  Report report;
};

Rewritten rewritten(const Packs& packs, const std::string& model, const Options& options = {});
/// The same, checking what every run promises: equal outputs, a legal model, the same interface,
/// and a second run that changes nothing.
Rewritten soundly_rewritten(const Packs& packs, const std::string& model, Options options = {});
/// The message of a run that must fail in this way.
std::string failure_of(Error::Kind kind, const Packs& packs, const std::string& model,
                       const Options& options = {});

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// A temporary folder in which to run the program.
class Scratch {
 public:
  explicit Scratch(const Files& files = {});
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::filesystem::path path(const std::string& name) const { return root_ / "work" / name; }
  void write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const { return read_file(path(name)); }
  /// Every file, hidden ones too, with its bytes.
  Files files() const;

  /// Both are shell text; `setup` runs first.
  Outcome run(const std::string& arguments, const std::string& setup = "true") const;
  /// What a terminal shows of a run with these variables in its environment.
  std::string run_on_terminal(const std::string& arguments, const std::string& variables) const;
  /// Standard output of a run that must succeed.
  std::string succeed(const std::string& arguments) const;
  /// Standard error of a run that must end with this status and leave every file as it was.
  std::string refuse(int status, const std::string& arguments,
                     const std::string& setup = "true") const;

 private:
  std::filesystem::path root_;
};

}  // namespace rewrite::testing
