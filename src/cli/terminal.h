#pragma once

#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace rewrite {

/// Whether the stream is a terminal, and NO_COLOR is not set.
bool wants_colour(std::FILE* stream);

void print(std::string_view text);
/// To standard error, with "error:" and "warning:" in colour, and a line end.
void print_diagnostics(std::string_view text);

/// Writes over the last line of a terminal, with no thread; empty text wipes it.
void show_status(std::string_view status);

/// One line on a terminal that says what a long run is doing, and is wiped at its end.
class ProgressLine {
 public:
  void show(std::string_view status);

 private:
  void draw(const std::stop_token& stop);

  std::mutex mutex_;
  std::string status_;
  std::jthread thread_;
};

}  // namespace rewrite
