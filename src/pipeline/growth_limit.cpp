#include "src/pipeline/growth_limit.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>

#include "interpreter/engine/growth.h"
#include "interpreter/graph/error.h"

namespace rewrite {
namespace {

constexpr double mebibyte = 1 << 20;
constexpr auto unlimited = static_cast<double>(GrowthBudget::unlimited);

double amount_of(const std::string& given, double input_bytes) {
  const std::string text = absl::AsciiStrToLower(given);
  if (text == "unlimited") return unlimited;
  const std::array<std::pair<std::string_view, double>, 8> units{{{"%", input_bytes / 100},
                                                                  {"kib", 1024},
                                                                  {"mib", mebibyte},
                                                                  {"gib", 1024 * mebibyte},
                                                                  {"k", 1024},
                                                                  {"m", mebibyte},
                                                                  {"g", 1024 * mebibyte},
                                                                  {"", 1}}};
  const auto& [unit, factor] =
      *std::ranges::find_if(units, [&](const auto& each) { return text.ends_with(each.first); });
  double number = 0;
  if (absl::SimpleAtod(text.substr(0, text.size() - unit.size()), &number) && number >= 0)
    return number * factor;
  throw InputError(fmt::format(
      "--max-growth {}: write bytes as in 1000000 or 64MiB, a share as in 50%, or unlimited",
      given));
}

}  // namespace

int64_t growth_limit(const Options& options, int64_t input_bytes, bool is_external) {
  const auto size = static_cast<double>(input_bytes);
  // The promise is 2% and 1 MiB. The rest is left for names, and for aligning external data.
  double limit = size * 0.015 + mebibyte - (is_external ? 272 : 16) * 1024;
  if (options.max_fold_bytes) limit = size + 256 * static_cast<double>(*options.max_fold_bytes);
  if (!options.max_growth.empty()) limit = amount_of(options.max_growth, size);
  return static_cast<int64_t>(std::min(unlimited, limit));
}

}  // namespace rewrite
