#include "src/packs/pack_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/language/yaml_fields.h"
#include "src/api/errors.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

constexpr std::string_view built_in_folder = "<built-in>/";
/// The built-in packs that any pack can import by name.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> libraries{
    {{"prelude", "prelude.yaml"}, {"quantizing", "precision/quantizing.yaml"}}};
constexpr size_t max_imported_files = 1000;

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

/// Reads each file once, with all that it imports.
class Reader {
 public:
  explicit Reader(const PackRequest& request) : request_(request), faults_(sources_.diagnostics) {}

  PackSources read() {
    for (const EmbeddedPack& pack : embedded_packs()) {
      const Document document = built_in(pack);
      const bool declares = document->root().find("targets") != nullptr;
      if (request_.with_built_in) sources_.packs.push_back(document);
      if (!request_.with_built_in && declares) sources_.libraries.push_back(document);
    }
    // Sorted, so that the order in which files are named never matters.
    std::set<Path> files;
    for (const Path& path : request_.paths)
      std::ranges::copy(files_in(path), std::inserter(files, files.end()));
    for (const Path& path : files) add(file(path));
    for (size_t i = 0; i < sources_.packs.size(); ++i) {
      faults_.attempt([&] { add_included(*Document(sources_.packs[i])); });
    }
    for (size_t i = 0; i < request_.texts.size(); ++i)
      add(parse({fmt::format("<text {}>", i + 1), request_.texts[i]}));

    for (const auto* given : {&sources_.libraries, &sources_.packs}) {
      for (const Document& document : *given) follow(document);
    }
    const size_t most = unresolved_.size() + max_imported_files;
    for (size_t i = 0; i < unresolved_.size(); ++i) {
      if (i == most) throw InputError("the packs import more files than the limit of 1,000");
      const Document document = unresolved_[i];
      faults_.attempt([&] {
        for (const YamlNode* item : imports_of(*document)) resolve(*item);
      });
    }
    // A copy of a built-in pack is known to be sound only with the files that it came with.
    sources_.may_outline =
        request_.may_outline && std::ranges::all_of(sources_.imports, [](const auto& entry) {
          return entry.second &&
                 (entry.second->is_prebuilt() || !is_built_in(*entry.first->text.file));
        });
    return std::move(sources_);
  }

 private:
  void add(const Document& document) {
    if (document && std::ranges::count(sources_.packs, document) == 0)
      sources_.packs.push_back(document);
  }

  /// The packs in the folders that a pack names under `include` count as given too.
  void add_included(const YamlDocument& pack) {
    const YamlNode* list = pack.root().find("include");
    for (const YamlNode* item :
         list ? items_of(*list, "include") : std::vector<const YamlNode*>()) {
      const std::string& includer = text_of(*item, "an include").file->path;
      if (includer.starts_with(built_in_folder)) continue;
      try {
        std::vector<Path> files = files_in(Path(includer).parent_path() / item->text.value);
        std::ranges::sort(files);
        for (const Path& path : files) add(file(path));
      } catch (const InputError& error) {
        throw PackError(item->span(), "bad-import", error.what());
      }
      if (sources_.packs.size() > max_imported_files)
        throw InputError("the packs include more files than the limit of 1,000");
    }
  }

  void follow(const Document& document) {
    if (document && followed_.insert(document.get()).second) unresolved_.push_back(document);
  }

  Document built_in(const EmbeddedPack& pack) {
    const std::string path = fmt::format("{}{}", built_in_folder, pack.name);
    Document& document = read_[path];
    if (!document)
      document =
          std::make_shared<YamlDocument>(SourceFile{path, std::string(pack.text)}, pack.parsed);
    return document;
  }

  /// Null if it is no YAML.
  Document parse(SourceFile source) {
    const std::span<const EmbeddedPack> packs = embedded_packs();
    const auto copied = std::ranges::find(packs, source.text, &EmbeddedPack::text);
    if (copied != packs.end() && !request_.with_tests)
      return std::make_shared<YamlDocument>(std::move(source), copied->parsed);
    Document document;
    faults_.attempt([&] { document = std::make_shared<YamlDocument>(std::move(source)); });
    return document;
  }

  Document file(const Path& path) {
    const Bytes bytes = map_file(path);
    std::error_code is_a_pipe;
    const Path real = std::filesystem::canonical(path, is_a_pipe);
    const auto [entry, fresh] = read_.try_emplace(is_a_pipe ? path : real);
    if (fresh)
      entry->second = parse({path.string(), std::string(bytes.view.substr(0, 2 * max_pack_bytes))});
    return entry->second;
  }

  void resolve(const YamlNode& item) {
    const std::string& name = item.text.value;
    const std::string& importer = item.text.file->path;
    const std::span<const EmbeddedPack> packs = embedded_packs();
    const Path beside = (Path(importer).parent_path() / name).lexically_normal();
    const auto library =
        std::ranges::find(libraries, name, [](const auto& each) { return each.first; });
    const bool is_library = library != libraries.end();
    const auto embedded =
        std::ranges::find(packs,
                          is_library ? std::string(library->second)
                                     : beside.lexically_relative(built_in_folder).string(),
                          &EmbeddedPack::name);
    if (embedded != packs.end() && (is_library || importer.starts_with(built_in_folder))) {
      follow(sources_.imports[&item] = built_in(*embedded));
      return;
    }
    // A pack that was given as text has no folder.
    if (!read_.contains(importer) && importer.starts_with("<text ")) return;
    Document& imported = sources_.imports[&item];
    try {
      follow(imported = file(beside));
    } catch (const InputError& error) {
      faults_.found.push_back(PackError(item.span(), "bad-import", error.what()).diagnostic);
    }
  }

  const PackRequest& request_;
  PackSources sources_;
  Faults faults_;
  std::map<Path, Document> read_;
  std::vector<Document> unresolved_;
  std::set<const YamlDocument*> followed_;
};

RuleSet sound(RuleSet set) {
  if (!set.diagnostics.empty())
    throw Error(Error::Kind::bad_input, join_diagnostics(set.diagnostics));
  return set;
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

bool is_built_in(const SourceFile& file) {
  return std::ranges::count(embedded_packs(), file.text, &EmbeddedPack::text) > 0;
}

bool is_pack_name(const Path& path) {
  return has_extension(path, ".yaml") || has_extension(path, ".yml");
}

RuleSet load_pack_files(const PackRequest& request) {
  RuleSet set = load_packs(std::make_shared<PackSources>(Reader(request).read()), request.settings);
  reject_pass_ids(set);
  return set;
}

RuleSet load_sound_packs(const PackRequest& request) { return sound(load_pack_files(request)); }

RuleSet reload_sound_packs(const RuleSet& rules, const Settings& settings) {
  return sound(load_packs(rules.sources, settings));
}

}  // namespace rewrite
