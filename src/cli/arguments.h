#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "rewrite/rewrite.h"
#include "src/generate/library.h"
#include "src/lint/lint.h"
#include "src/reduce/reduce.h"

namespace rewrite {

struct Arguments {
  enum class Command : uint8_t {
    print,
    version,
    run,
    lint,
    explain,
    inspect,
    compare,
    kernels,
    reduce,
    list,
    path,
    completion
  };
  Command command = Command::run;

  std::filesystem::path model;
  /// The second of `compare`.
  std::filesystem::path other_model;
  std::filesystem::path output;
  std::vector<std::filesystem::path> reports;
  std::vector<std::filesystem::path> rules;
  std::vector<std::filesystem::path> added_rules;
  Options options;
  bool dry_run = false;
  bool quiet = false;
  bool patterns = false;
  bool marks_proofs = false;

  LintOptions lint;
  KernelRequest kernels;
  ReduceRequest reduction;
  std::string format = "text";
  /// The text to print, the rule to explain, the path to give, or the shell to complete for.
  std::string subject;
  size_t most = 10;
  /// The options of each command; those of the main job are under "".
  std::map<std::string, std::vector<std::string>> flags;
};

/// Throws InputError for bad usage.
Arguments parse_arguments(std::vector<std::string> words);

}  // namespace rewrite
