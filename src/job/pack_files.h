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
};

/// The files of `rules/`, as they were at build time.
std::span<const EmbeddedPack> embedded_packs();

/// Loads files and folders of packs. The built-in fused operators are always declared. Throws
/// InputError for a file that cannot be read; faults inside a pack are in the result.
RuleSet load_pack_files(const std::vector<Path>& paths, bool with_built_in);
/// The same, but any fault is thrown as an Error.
RuleSet load_sound_packs(const std::vector<Path>& paths, bool with_built_in);

bool is_pack_name(const Path& path);

}  // namespace rewrite
