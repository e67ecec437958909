#include "src/job/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "interpreter/graph/error.h"
#include "interpreter/language/glob.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr std::string_view quantizer_prefix = "quantize-";

bool selects(const std::string& pattern, const Description& description) {
  if (pattern.starts_with("kind:")) return pattern.substr(5) == description.kind;
  if (pattern.starts_with("optimizes:"))
    return std::ranges::count(description.optimizes, pattern.substr(10)) > 0;
  return fits_glob(pattern, description.id);
}

size_t choice(std::string_view option, std::string_view text,
              std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end())
    throw InputError(
        fmt::format("{} cannot be \"{}\"; choose from {}", option, text, fmt::join(choices, ", ")));
  return found - choices.begin();
}

void require_selects(const std::string& pattern, const RuleSet& rules) {
  if (pattern.starts_with("kind:"))
    return static_cast<void>(choice("the kind", pattern.substr(5), kind_names));
  if (pattern.starts_with("optimizes:"))
    return static_cast<void>(choice("what is optimised", pattern.substr(10), goal_names));
  std::vector<std::string> ids;
  for (const Description& pass : describe_passes()) ids.push_back(pass.id);
  for (const auto& rule : rules.rules) ids.push_back(rule->id);
  if (std::ranges::none_of(ids,
                           [&](const std::string& id) { return selects(pattern, {.id = id}); })) {
    throw InputError(
        fmt::format("no rule or pass matches \"{}\"{}", pattern, suggestion(pattern, ids)));
  }
}

}  // namespace

Selection::Selection(const Options& options, const RuleSet& rules)
    : options_(options),
      numerics_(static_cast<Numerics>(choice("numerics", options.numerics, numerics_names))) {
  std::vector<std::string> asked = options.targets;
  if (!options.target.empty()) asked.push_back(options.target);
  std::vector<std::string_view> declared;
  std::vector<std::string_view> schemes;
  for (const std::string_view name : rules.targets | std::views::keys) {
    name.starts_with(quantizer_prefix) ? schemes.push_back(name.substr(quantizer_prefix.size()))
                                       : declared.push_back(name);
  }
  for (const std::string& name : asked) choice("the target", name, declared);
  if (!options.quantize.empty()) {
    choice("--quantize", options.quantize, schemes);
    quantizer_ = asked.emplace_back(std::string(quantizer_prefix) + options.quantize);
    if (std::ranges::none_of(rules.rules, [&](const auto& rule) { return quantizes(*rule); }))
      throw InputError(fmt::format(
          "no loaded pack has rules for --quantize {}; see rewrite path rules", options.quantize));
  }
  for (const auto& [name, target] : rules.targets) {
    if (std::ranges::count(asked, name) > 0) targets_.push_back(&target);
  }
  declarations_ = declared_with(rules.declarations, asked);
  for (const auto* patterns : {&options.only, &options.disable}) {
    for (const std::string& pattern : *patterns) require_selects(pattern, rules);
  }
  for (const auto& rule : rules.rules) {
    if (rule->numerics > numerics_ && !quantizes(*rule) &&
        std::ranges::count(options.only, rule->id) > 0) {
      throw InputError(fmt::format("rule {0} is {1}, so it runs only with --numerics {1}", rule->id,
                                   numerics_names[static_cast<size_t>(rule->numerics)]));
    }
  }
}

bool Selection::has_target(std::string_view name) const {
  if (name == any_target) return is_restricted();
  return name.empty() || std::ranges::count(targets_, name, &Target::name) > 0;
}

bool Selection::is_restricted() const {
  return std::ranges::any_of(targets_, &Target::is_restricted);
}

bool Selection::includes(const Description& description) const {
  return has_target(description.target) && allows(description);
}

bool Selection::holds_back(const Description& description) const {
  return !has_target(description.target) && !description.target.starts_with(quantizer_prefix) &&
         allows(description);
}

bool Selection::allows(const Description& description) const {
  const auto is_selected = [&](const std::string& pattern) {
    return selects(pattern, description);
  };
  return (description.numerics <= numerics_ || quantizes(description)) &&
         (options_.only.empty() || std::ranges::any_of(options_.only, is_selected)) &&
         std::ranges::none_of(options_.disable, is_selected);
}

}  // namespace rewrite
