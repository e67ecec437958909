#include "src/packs/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "interpreter/graph/error.h"
#include "interpreter/language/glob.h"
#include "interpreter/language/target_loader.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

/// The target that `--float16` chooses.
constexpr std::string_view half_target = "float16";
/// The one that real inputs choose, and the one that `--calibrate` chooses beside it.
constexpr std::string_view sampled_target = "_sampled";
constexpr std::string_view calibrated_target = "_calibrated";
/// The one that `--tune` and `--tuning` choose.
constexpr std::string_view tuning_target = "_tuning";

bool tunes(const Options& options) { return options.tune || !options.tuning.empty(); }

/// Whether `--target` takes it. Other flags choose the others, or they choose themselves.
bool is_named(const Target& target) {
  return !target.when && !target.name.starts_with(quantizer_prefix) && target.name != half_target &&
         !target.name.starts_with('_');
}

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
      rules_(rules),
      numerics_(static_cast<Numerics>(choice("numerics", options.numerics, numerics_names))),
      asked_(options.targets) {
  if (!options.target.empty()) asked_.push_back(options.target);
  std::vector<std::string_view> named;
  std::vector<std::string_view> schemes;
  for (const auto& [name, target] : rules.targets) {
    if (is_named(target)) named.push_back(name);
    if (name.starts_with(quantizer_prefix) && !target.when)
      schemes.push_back(std::string_view(name).substr(quantizer_prefix.size()));
  }
  for (const std::string& name : asked_) choice("the target", name, named);
  if (options.float16 || options.float16_io) asked_.emplace_back(half_target);
  if (tunes(options)) asked_.emplace_back(tuning_target);
  if (!options.calibrate.empty()) asked_.emplace_back(calibrated_target);
  if (!options.calibrate.empty() || !options.inputs.empty() || !options.input_files.empty() ||
      !options.input_arrays.empty())
    asked_.emplace_back(sampled_target);
  const std::vector<std::string> others =
      with_implied_targets(rules, asked_, options.opset.value_or(0));
  if (!options.quantize.empty()) {
    choice("--quantize", options.quantize, schemes);
    asked_.push_back(std::string(quantizer_prefix) + options.quantize);
  }
  const std::vector<std::string> chosen =
      with_implied_targets(rules, asked_, options.opset.value_or(0));
  for (const auto& [name, target] : rules.targets) {
    if (std::ranges::count(chosen, name) == 0) continue;
    targets_.push_back(&target);
    if (std::ranges::count(others, name) == 0) quantizers_.push_back(name);
  }
  if (!options.quantize.empty() &&
      std::ranges::none_of(rules.rules, [&](const auto& rule) { return quantizes(*rule); }))
    throw InputError(fmt::format(
        "no loaded pack has rules for --quantize {}; see rewrite path rules", options.quantize));
  declarations_ = declared_with(rules.declarations, chosen);

  for (const auto* patterns : {&options.only, &options.disable}) {
    for (const std::string& pattern : *patterns) require_selects(pattern, rules);
  }
  for (const auto& rule : rules.rules) {
    if (rule->is_tuned() && !tunes(options) && std::ranges::count(options.only, rule->id) > 0)
      throw InputError(fmt::format("rule {} is a choice, so it runs only with --tune", rule->id));
    if (rule->numerics > numerics_ && !quantizes(*rule) &&
        std::ranges::count(options.only, rule->id) > 0) {
      throw InputError(fmt::format("rule {0} is {1}, so it runs only with --numerics {1}", rule->id,
                                   numerics_names[static_cast<size_t>(rule->numerics)]));
    }
  }
}

bool Selection::has_target(std::string_view name) const {
  return name.empty() || std::ranges::count(targets_, name, &Target::name) > 0;
}

bool Selection::quantizes(const Description& description) const {
  return std::ranges::count(quantizers_, description.target) > 0;
}

bool Selection::has_stage(Stage stage) const {
  return std::ranges::any_of(
      rules_.rules, [&](const auto& rule) { return rule->stage == stage && includes(*rule); });
}

bool Selection::is_restricted() const {
  return std::ranges::any_of(targets_, &Target::is_restricted);
}

bool Selection::includes(const Description& description) const {
  return has_target(description.target) && allows(description);
}

std::vector<Selection::Prospect> Selection::prospects(int64_t opset) const {
  std::vector<Prospect> all;
  const auto add = [&](std::string flag, const std::string& target, int64_t at) {
    std::vector<std::string> asked = asked_;
    if (!target.empty()) asked.push_back(target);
    std::vector<std::string> added = with_implied_targets(rules_, asked, at);
    std::erase_if(added, [&](const std::string& name) { return has_target(name); });
    all.push_back({std::move(flag), target, std::move(added)});
  };
  if (!options_.opset) add(fmt::format("--opset {}", opset), "", opset);
  for (const auto& [name, target] : rules_.targets) {
    if (is_named(target) && !has_target(name))
      add("--target " + name, name, options_.opset.value_or(0));
  }
  return all;
}

std::vector<std::string> Selection::flags_for(const std::string& target) const {
  if (target == tuning_target) return {"--tune"};
  std::vector<std::string> flags;
  for (const Prospect& prospect : prospects(fusing_opset)) {
    if (std::ranges::count(prospect.added, target) > 0) flags.push_back(prospect.flag);
  }
  for (const std::string& name : rules_.targets | std::views::keys) {
    if (name.starts_with(quantizer_prefix) && flags.empty() &&
        std::ranges::count(with_implied_targets(rules_, {name}), target) > 0)
      flags.push_back("--quantize " + name.substr(quantizer_prefix.size()));
  }
  return flags;
}

bool Selection::allows(const Description& description) const {
  const auto is_selected = [&](const std::string& pattern) {
    return selects(pattern, description);
  };
  return (description.numerics <= numerics_ || quantizes(description)) &&
         (!description.is_tuned() || tunes(options_)) &&
         (options_.only.empty() || std::ranges::any_of(options_.only, is_selected)) &&
         std::ranges::none_of(options_.disable, is_selected);
}

}  // namespace rewrite
