#include "src/lint/search/refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace rewrite {
namespace {

constexpr int looks_per_trait = 100;
constexpr size_t instances_per_trait = 4;

/// Each attribute, with its value if that is a small number or a text; and "" for any instance.
std::vector<std::string> traits_of(const Instance& instance) {
  std::vector<std::string> traits{""};
  for (const Instance::Step& step : instance.steps) {
    for (const Attribute& attribute : step.attributes) {
      const auto* number = attribute.get<int64_t>();
      const auto* text = attribute.get<std::string>();
      traits.push_back(fmt::format("{} {} {}", attribute.name,
                                   number ? std::clamp<int64_t>(*number, -1, 2) : 0,
                                   text ? *text : ""));
    }
  }
  return traits;
}

}  // namespace

bool Refusals::wants(const Instance& instance) {
  bool is_wanted = false;
  for (const std::string& trait : traits_of(instance))
    is_wanted |= ++by_trait_[trait].looks <= looks_per_trait;
  return is_wanted;
}

void Refusals::add(const Instance& instance, size_t progress) {
  for (const std::string& trait : traits_of(instance)) {
    Best& best = by_trait_[trait];
    if (progress > best.progress) best.instances.clear(), best.progress = progress;
    if (progress == best.progress && best.instances.size() < instances_per_trait)
      best.instances.push_back(instance);
  }
}

std::vector<Instance> Refusals::take() {
  std::vector<Instance> all;
  std::set<std::string> seen;
  // In turns, so that a search which runs out of time has had one of each.
  for (size_t turn = 0; turn < instances_per_trait; ++turn) {
    for (const Best& best : by_trait_ | std::views::values) {
      if (turn < best.instances.size() && seen.insert(best.instances[turn].fingerprint()).second)
        all.push_back(best.instances[turn]);
    }
  }
  for (Best& best : by_trait_ | std::views::values) {
    best.progress += !best.instances.empty();
    best.instances.clear();
  }
  return all;
}

}  // namespace rewrite
