#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "interpreter/language/pack.h"

// What the commands print that only describe this program.
namespace rewrite {

/// Of this program and of the runtime that it would load.
std::string list_versions(const std::filesystem::path& runtime);

std::string list_rules(const RuleSet& rules);
/// The page docs/built-in-rules.md.
std::string list_rules_as_markdown(const RuleSet& rules, const std::set<std::string>& proved);

/// Where "ops", "rules" or "schema" is, in a build tree or an installation. Throws InputError.
std::string companion_path(const std::string& what);

std::string completion_script(const std::string& shell,
                              const std::map<std::string, std::vector<std::string>>& flags);

}  // namespace rewrite
