#include "src/cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <ranges>

#include "src/report/report.h"

namespace rewrite {
namespace {

void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

bool is_terminal(std::FILE* stream) {
  const char* term = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (!term || std::string_view(term) != "dumb");
}

}  // namespace

bool wants_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return is_terminal(stream) && (!no_colour || *no_colour == '\0');
}

void print(std::string_view text) { put(stdout, text); }

void print_diagnostics(std::string_view text) {
  const bool colour = wants_colour(stderr);
  std::string out;
  for (const auto part : std::views::split(text, '\n')) {
    std::string line = printable({part.begin(), part.end()});
    for (const auto& [word, style] :
         {std::pair<std::string_view, const char*>("error:", "1;31"), {"warning:", "1;33"}}) {
      const size_t at = line.find(word);
      if (at != std::string::npos && !line.starts_with(' '))
        line.replace(at, word.size(), styled(word, style, colour));
    }
    out += line + "\n";
  }
  put(stderr, out);
}

void show_status(std::string_view status) {
  if (is_terminal(stderr)) put(stderr, fmt::format("\r\033[K{}", status));
}

void ProgressLine::show(std::string_view status) {
  const std::scoped_lock lock(mutex_);
  status_ = status;
  if (!thread_.joinable() && is_terminal(stderr))
    thread_ = std::jthread([this](const std::stop_token& stop) { draw(stop); });
}

void ProgressLine::draw(const std::stop_token& stop) {
  constexpr auto tick = std::chrono::milliseconds(500);
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  int ticks = 0;
  while (!never.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); }))
    put(stderr, fmt::format("\r\033[K{} ({} s)", status_, ++ticks / 2));
  if (ticks > 0) put(stderr, "\r\033[K");
}

}  // namespace rewrite
