#include "src/job/pack_files.h"

#include <algorithm>
#include <set>

#include "src/job/errors.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr std::string_view fused_operator_pack = "cuda.yaml";

std::vector<Path> files_in(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return {path};
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (is_pack_name(entry.path()) && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  if (files.empty()) throw InputError(path.string() + ": this folder holds no .yaml file");
  return files;
}

SourceFile source_of(const EmbeddedPack& pack, std::string_view text) {
  return {"<built-in>/" + std::string(pack.name), std::string(text)};
}

void reject_pass_ids(RuleSet& set) {
  const std::vector<Description> passes = describe_passes();
  std::erase_if(set.rules, [&](const auto& rule) {
    if (std::ranges::count(passes, rule->id, &Description::id) == 0) return false;
    set.diagnostics.push_back({Severity::error, "duplicate-id",
                               "the id " + rule->id + " is that of a built-in pass",
                               rule->id_span.location(), rule->id});
    return true;
  });
}

}  // namespace

bool is_pack_name(const Path& path) {
  return has_extension(path, ".yaml") || has_extension(path, ".yml");
}

RuleSet load_pack_files(const std::vector<Path>& paths, bool with_built_in) {
  std::vector<SourceFile> packs;
  std::vector<SourceFile> libraries;
  for (const EmbeddedPack& pack : embedded_packs()) {
    if (with_built_in) {
      packs.push_back(source_of(pack, pack.text));
    } else if (pack.name == fused_operator_pack) {
      libraries.push_back(source_of(pack, pack.text.substr(0, pack.text.find("\nrules:"))));
    }
  }
  // Sorted, so that the order in which files are named never matters.
  std::set<Path> files;
  for (const Path& path : paths)
    std::ranges::copy(files_in(path), std::inserter(files, files.end()));
  std::set<Path> seen;
  for (const Path& file : files) {
    const Bytes bytes = map_file(file);
    if (seen.insert(std::filesystem::canonical(file)).second)
      packs.push_back({file.string(), std::string(bytes.view.substr(0, 2 * max_pack_bytes))});
  }
  RuleSet set = load_packs(std::move(packs), std::move(libraries));
  reject_pass_ids(set);
  return set;
}

RuleSet load_sound_packs(const std::vector<Path>& paths, bool with_built_in) {
  RuleSet set = load_pack_files(paths, with_built_in);
  if (!set.diagnostics.empty())
    throw Error(Error::Kind::bad_input, join_diagnostics(set.diagnostics));
  return set;
}

}  // namespace rewrite
