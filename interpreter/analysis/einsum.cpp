#include "interpreter/analysis/einsum.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <string>

namespace rewrite {
namespace {

/// The axes of `...` count down from here, last first, so that they line up as in broadcasting.
constexpr int64_t last_dotted_label = -1;

/// With `dotted` axes for its `...`.
std::optional<AxisLabels> labels_of(std::string_view term, int64_t dotted) {
  AxisLabels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...")) {
      for (int64_t left = dotted; left-- > 0;) labels.push_back(last_dotted_label - left);
      i += 2;
    } else if (absl::ascii_isalpha(term[i])) {
      labels.push_back(term[i]);
    } else {
      return std::nullopt;
    }
  }
  return labels;
}

bool has_label(const AxisLabels& labels, int64_t label) {
  return std::ranges::count(labels, label) > 0;
}

}  // namespace

std::optional<std::vector<AxisLabels>> einsum_labels(std::string_view equation,
                                                     std::span<const int64_t> ranks) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::vector<std::string_view> sides = absl::StrSplit(text, "->");
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() > 2 || terms.size() != ranks.size()) return std::nullopt;
  std::vector<AxisLabels> all;
  std::map<int64_t, int> counts;
  int64_t most_dotted = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t dotted = ranks[i] - std::ranges::count_if(terms[i], absl::ascii_isalpha);
    const std::optional<AxisLabels> labels = labels_of(terms[i], dotted);
    if (!labels || std::ssize(*labels) != ranks[i]) return std::nullopt;
    most_dotted = std::max(most_dotted, dotted);
    for (const int64_t label : all.emplace_back(*labels)) ++counts[label];
  }
  std::optional<AxisLabels> result = labels_of(sides.size() == 2 ? sides[1] : "...", most_dotted);
  if (!result) return std::nullopt;
  for (const auto& [label, count] : counts) {
    if (sides.size() == 1 && label > 0 && count == 1) result->push_back(label);
  }
  if (!std::ranges::all_of(*result, [&](int64_t label) {
        return counts.contains(label) && std::ranges::count(*result, label) == 1;
      }))
    return std::nullopt;
  all.push_back(std::move(*result));
  return all;
}

std::optional<ProductPlan> plan_product(const std::vector<AxisLabels>& labels) {
  if (labels.size() != 3) return std::nullopt;
  const AxisLabels& a = labels[0];
  const AxisLabels& b = labels[1];
  const AxisLabels& y = labels[2];
  const auto among = [&](const AxisLabels& list, bool in_a, bool in_b, bool in_y) {
    AxisLabels chosen;
    std::ranges::copy_if(list, std::back_inserter(chosen), [&](int64_t label) {
      return has_label(a, label) == in_a && has_label(b, label) == in_b &&
             has_label(y, label) == in_y && !has_label(chosen, label);
    });
    return chosen;
  };
  const AxisLabels batch = among(y, true, true, true);
  const AxisLabels rows = among(y, true, false, true);
  const AxisLabels summed = among(a, true, true, false);
  const AxisLabels columns = among(y, false, true, true);
  const auto joined = [&](const AxisLabels& second, const AxisLabels& third) {
    AxisLabels all = batch;
    all.insert(all.end(), second.begin(), second.end());
    all.insert(all.end(), third.begin(), third.end());
    return all;
  };
  const auto positions = [](AxisLabels wanted, const AxisLabels& list) {
    for (int64_t& label : wanted) label = std::ranges::find(list, label) - list.begin();
    return wanted;
  };
  ProductPlan plan{positions(joined(rows, summed), a),
                   positions(joined(summed, columns), b),
                   positions(y, joined(rows, columns)),
                   {std::ssize(batch), std::ssize(rows), std::ssize(summed), std::ssize(columns)}};
  if (plan.left.size() != a.size() || plan.right.size() != b.size()) return std::nullopt;
  return plan;
}

}  // namespace rewrite
