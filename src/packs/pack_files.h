#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "interpreter/language/pack.h"
#include "src/model/files.h"

namespace rewrite {

struct EmbeddedPack {
  std::string_view name;
  std::string_view text;
  /// Without the tests of its rules.
  std::span<const ParsedNode> parsed;
};

/// The files of `rules/`, as they were at build time.
std::span<const EmbeddedPack> embedded_packs();

struct PackRequest {
  /// Files and folders.
  std::vector<Path> paths;
  bool with_built_in = false;
  std::vector<std::string> texts;
  Settings settings;
  /// Without it, copies of built-in packs may come without their tests.
  bool with_tests = false;
  bool may_outline = false;
};

/// The built-in operators and targets are always declared. Throws InputError for a file that cannot
/// be read; faults inside a pack are in the result.
RuleSet load_pack_files(const PackRequest& request);

/// The same, but any fault is thrown as an Error.
RuleSet load_sound_packs(const PackRequest& request);

/// The same packs with other values for their parameters. Any fault is thrown as an Error.
RuleSet reload_sound_packs(const RuleSet& rules, const Settings& settings);

/// Whether it is one of the built-in packs, or an unchanged copy.
bool is_built_in(const SourceFile& file);

bool is_pack_name(const Path& path);

}  // namespace rewrite
