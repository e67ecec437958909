#include "src/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rewrite {

std::vector<float> elements_of(const Tensor& tensor) {
  std::vector<float> elements(tensor.size());
  if (tensor.type == ElementType::float32 && !elements.empty()) {
    std::memcpy(elements.data(), tensor.data.view.data(), tensor.data.view.size());
  } else {
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = static_cast<float>(tensor.real_at(i));
  }
  return elements;
}

void RangeStatistics::add(const Tensor& tensor) {
  const std::vector<float> elements = elements_of(tensor);
  for (const float number : elements) {
    low_ = std::min(low_, number);
    high_ = std::max(high_, number);
    is_finite_ &= std::abs(number) < 1e30F;
  }
  const float needed = std::max({high_, -low_, 1e-20F}) * 1.001F;
  if (!is_finite_) return;
  if (reach_ == 0) reach_ = needed;
  for (; reach_ < needed; reach_ *= 2) {
    std::vector<double> merged(bins);
    for (int bin = 0; bin < bins; ++bin) merged[bins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
  }
  const float per_bin = bins / (2 * reach_);
  for (const float number : elements) {
    // Zero always has a code of its own.
    if (number != 0) ++counts_[std::min(static_cast<int>((number + reach_) * per_bin), bins - 1)];
  }
}

std::vector<float> RangeStatistics::range() const {
  return is_finite_ ? std::vector{low_, high_} : std::vector<float>();
}

std::vector<float> RangeStatistics::best_range() const {
  if (!is_finite_) return {};
  // Large values tend to carry the signal, and other inputs will have larger ones than the samples.
  constexpr double weight_of_clipping = 4;
  const auto error_of = [&](double low, double high) {
    const double rounding = std::pow((high - low) / 255, 2) / 12;
    double error = 0;
    for (int bin = 0; bin < bins; ++bin) {
      const double centre = reach_ * ((2.0 * bin + 1) / bins - 1);
      const double clipped = std::max({low - centre, centre - high, 0.0});
      error += counts_[bin] * (rounding + weight_of_clipping * clipped * clipped);
    }
    return error;
  };
  std::array<double, 2> best{low_, high_};
  for (const int end : {1, 0, 1}) {
    std::array<double, 2> tried = best;
    double least = error_of(best[0], best[1]);
    for (int percent = 100; percent >= 10; percent -= 2) {
      tried[end] = (end == 0 ? low_ : high_) * percent / 100.0;
      if (const double error = error_of(tried[0], tried[1]); error < least)
        least = error, best = tried;
    }
  }
  return {static_cast<float>(best[0]), static_cast<float>(best[1])};
}

void ChannelStatistics::add(const Tensor& tensor, int64_t axis) {
  if (tensor.size() == 0) return;
  const auto channels = static_cast<size_t>(axis < std::ssize(tensor.dims) ? tensor.dims[axis] : 0);
  is_sound &= channels > 0 && (count == 0 || channels == sums.size());
  if (!is_sound) return;
  lows.resize(channels, INFINITY);
  highs.resize(channels, -INFINITY);
  sums.resize(channels);
  squares.resize(channels);
  const int64_t run = element_count(std::span(tensor.dims).subspan(axis + 1)).value_or(1);
  const std::vector<float> elements = elements_of(tensor);
  for (auto next = elements.begin(); next != elements.end();) {
    for (size_t channel = 0; channel < channels; ++channel) {
      for (const auto end = next + run; next != end; ++next) {
        lows[channel] = std::min(lows[channel], *next);
        highs[channel] = std::max(highs[channel], *next);
        sums[channel] += *next;
        squares[channel] += static_cast<double>(*next) * *next;
      }
    }
  }
  count += static_cast<double>(elements.size()) / static_cast<double>(channels);
  is_sound = std::ranges::all_of(squares, [](double square) { return square < 1e36; });
}

}  // namespace rewrite
