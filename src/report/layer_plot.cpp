#include "src/report/layer_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "src/report/drawing.h"

namespace rewrite {
namespace {

constexpr double plot_left = 70;
constexpr double plot_top = 10;
constexpr double plot_width = 560;
constexpr double plot_height = 300;
/// The errors that the plot spans are these powers of ten and those between.
constexpr int lowest_power = -5;
constexpr int highest_power = 0;
constexpr std::array scheme_colours{"#2f8f6b", "#c9763a", "#4a7fd4",
                                    "#b0509e", "#9a9a2a", "#d04a4a"};

std::string label_at(double x, double y, std::string_view text, std::string_view style = "") {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" style="{}">{}</text>)", x, y, style,
                     escape_markup(text));
}

double height_of(double error) {
  const double power = std::clamp<double>(std::log10(error), lowest_power, highest_power);
  return plot_top + plot_height * (highest_power - power) / (highest_power - lowest_power);
}

}  // namespace

std::string plot_layers(std::span<const Summary::Narrowing::Layer> layers) {
  if (layers.empty() || !layers[0].error) return "";
  const double longest =
      std::max(std::ranges::max(layers, {}, &Summary::Narrowing::Layer::time).time, 1e-9);
  const double bottom = plot_top + plot_height;
  std::string out = fmt::format(
      "<h2>Error against time, by layer</h2><figure><svg width=\"920\" height=\"360\" viewBox=\"0 "
      "0 920 360\">"
      "<path d=\"M{} {}V{}h{}\"/>",
      plot_left, plot_top, bottom, plot_width);
  for (int power = lowest_power; power <= highest_power; ++power)
    out += label_at(plot_left - 25, height_of(std::pow(10, power)) + 4, fmt::format("1e{}", power));
  for (const double share : {0.0, 0.5, 1.0})
    out += label_at(plot_left + share * plot_width, bottom + 16,
                    fmt::format("{:.2g}%", 100 * share * longest));
  out += label_at(plot_left + plot_width / 2, bottom + 38,
                  "time, as a share of all weighted nodes in float");
  std::map<std::string, const char*> colours;
  for (const Summary::Narrowing::Layer& layer : layers) {
    const std::string scheme = layer.scheme.empty() ? "wide" : layer.scheme;
    const auto [entry, fresh] =
        colours.try_emplace(scheme, scheme_colours[colours.size() % scheme_colours.size()]);
    if (fresh)
      out +=
          label_at(plot_left + plot_width + 20, plot_top + 18 * static_cast<double>(colours.size()),
                   scheme, fmt::format("text-anchor:start;fill:{}", entry->second));
    out += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}" opacity=".7"><title>{}</title></circle>)",
        plot_left + plot_width * layer.time / longest, height_of(layer.error.value_or(0)),
        entry->second, escape_markup(layer.node));
  }
  return out + "</svg></figure>\n";
}

}  // namespace rewrite
