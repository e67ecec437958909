#include "src/measure/timing.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>

#include "src/measure/feeds.h"

namespace rewrite {
namespace {

constexpr size_t fewest_pairs = 6;
constexpr size_t most_pairs = 2000;
/// Short runs are repeated for at least this long, so that one hiccup cannot span them all.
constexpr Seconds shortest_race{0.02};

Seconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

void insert_sorted(std::vector<double>& sorted, double number) {
  sorted.insert(std::ranges::upper_bound(sorted, number), number);
}

}  // namespace

Contender::Contender(const Runtime& runtime, Model model, const Feed& feed, int threads)
    : session_(Runnable(model).open(runtime, {.threads = threads, .optimised = true})),
      feed_(feed_for(model, feed)),
      threads_(threads),
      outputs_(run()) {}

Outputs Contender::run() {
  TensorSource memory;
  return session_.run(feed_, memory);
}

Seconds Contender::time() {
  // On one thread, the time that other programs take is left out.
  const clockid_t clock = threads_ == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
  const Seconds start = read_clock(clock);
  run();
  return read_clock(clock) - start;
}

std::pair<double, double> bounds_of_median(std::span<const double> sorted) {
  if (sorted.size() < fewest_pairs) return {-INFINITY, INFINITY};
  const auto count = static_cast<double>(sorted.size());
  const auto outside =
      static_cast<size_t>(std::max(0.0, (count - 1) / 2 - 0.98 * std::sqrt(count)));
  return {sorted[outside], sorted[sorted.size() - 1 - outside]};
}

Race race(Contender& first, Contender& second, double wanted_share, Seconds patience) {
  // The runtime plans its memory in the second run.
  first.time();
  second.time();
  std::vector<double> times;
  std::vector<double> shares;
  Seconds spent{};
  bool is_clear = false;
  while (shares.size() < fewest_pairs ||
         (shares.size() < most_pairs && spent < (is_clear ? shortest_race : patience))) {
    const Seconds before = first.time();
    const Seconds after = second.time();
    spent += before + after;
    insert_sorted(times, before.count());
    insert_sorted(shares, after / std::max(before, Seconds(1e-9)));
    const auto [lower, upper] = bounds_of_median(shares);
    is_clear = upper < wanted_share || lower > wanted_share;
    if (shares.size() > 1 && shares.front() > 1.25 * wanted_share) break;
  }
  return {Seconds(times[times.size() / 2]), shares[shares.size() / 2],
          bounds_of_median(shares).second < wanted_share};
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name"))
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
  }
  return "unknown";
}

}  // namespace rewrite
