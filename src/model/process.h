#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "src/model/files.h"

namespace rewrite {

/// How a program ended.
struct Ending {
  enum class Kind : uint8_t { exited, killed, timed_out, not_found };
  Kind kind = Kind::exited;
  /// The exit status, or the signal.
  int code = 0;

  bool is_success() const { return kind == Kind::exited && code == 0; }
  std::string text() const;
  bool operator==(const Ending&) const = default;
};

/// Runs a program with no input. No shell reads the words. With a `log`, both its streams go to
/// that file. Throws InputError if it is there and cannot be started.
Ending run_program(std::vector<std::string> words, const Path& log = {},
                   std::optional<std::chrono::duration<double>> limit = {});

}  // namespace rewrite
