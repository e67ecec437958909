#include "interpreter/language/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "interpreter/graph/error.h"
#include "interpreter/language/call_check.h"
#include "interpreter/language/declaration_loader.h"
#include "interpreter/language/pack_definitions.h"
#include "interpreter/language/rule_check.h"
#include "interpreter/language/rule_loader.h"
#include "interpreter/language/target_loader.h"

namespace rewrite {
namespace {

constexpr int max_import_depth = 32;

struct Pack {
  /// Empty if the file is no pack.
  std::optional<Fields> fields;
  std::optional<Fields> defaults;
  Definitions* definitions = nullptr;
  bool is_complete = false;
  /// Its rules are read as outlines.
  bool is_trusted = false;
  bool is_built_in = false;
};

struct TargetPlace {
  const YamlNode* node = nullptr;
  const Pack* pack = nullptr;
};

bool have_same_content(const YamlNode* a, const YamlNode* b) {
  return !a || !b ? a == b
                  : a->text.value == b->text.value &&
                        std::ranges::equal(a->items, b->items, have_same_content);
}

class Loader {
 public:
  Loader(std::shared_ptr<const PackSources> sources, const Settings& settings)
      : set_{.diagnostics = sources->diagnostics,
             .settings = settings,
             .sources = std::move(sources)},
        faults_(set_.diagnostics) {}

  RuleSet load() {
    for (const Document& library : set_.sources->libraries) open(*library, 0);
    // What a pack declares hides what a library does.
    declared_.clear();
    for (const Document& pack : set_.sources->packs) open(*pack, 0);
    check_settings();
    for (const Pack* pack : opened_) check_declared(*pack);
    for (const auto& [name, place] : target_places_) {
      faults_.attempt([&] {
        load_forms(set_.targets[name], *place.node, *place.pack->definitions, set_,
                   place.pack->is_trusted, faults_);
      });
    }
    declared_set_ = std::make_shared<const RuleSet>(
        RuleSet{.declarations = set_.declarations, .targets = set_.targets});
    for (const Document& document : set_.sources->packs) {
      if (const Pack& pack = packs_[document.get()]; pack.fields)
        faults_.each_item(*pack.fields, "rules",
                          [&](const YamlNode& node) { add_rule(node, pack); });
    }
    for (const Pack* pack : opened_) {
      if (!pack->is_trusted) check_unused_macros(*pack);
    }
    std::ranges::sort(set_.rules, [](const auto& a, const auto& b) {
      return runs_before(*a, a->size, *b, b->size);
    });
    return std::move(set_);
  }

 private:
  /// Reads all but its rules, once.
  const Pack& open(const YamlDocument& document, int depth) {
    const auto [entry, fresh] = packs_.try_emplace(&document);
    Pack& pack = entry->second;
    if (!fresh) return pack;
    pack.is_built_in = document.is_prebuilt();
    pack.is_trusted = pack.is_built_in && set_.settings.empty() && set_.sources->may_outline;
    pack.definitions = set_.definitions.emplace_back(std::make_unique<Definitions>()).get();
    faults_.attempt([&] {
      Fields fields(document.root(), "a pack", pack_keys, faults_.found);
      const YamlNode& version = fields.require("version");
      if (integer_of(version, "version") != 1)
        throw PackError(version.span(), "wrong-value", "this program reads packs of version 1");
      pack.fields.emplace(std::move(fields));
    });
    if (pack.fields) {
      const Fields& fields = *pack.fields;
      faults_.each_item(fields, "import", [&](const YamlNode& item) { import(item, pack, depth); });
      load_definitions(fields, set_.settings, *pack.definitions, parameters_, faults_);
      faults_.each_item(fields, "ops", [&](const YamlNode& node) { declare(node, pack); });
      faults_.each_entry(fields, "targets", [&](const YamlNode& key, const YamlNode& node) {
        add_target(key, node, pack);
      });
      if (const YamlNode* defaults = fields.find("defaults"))
        faults_.attempt(
            [&] { pack.defaults.emplace(*defaults, "defaults", default_keys, faults_.found); });
      opened_.push_back(&pack);
    }
    pack.is_complete = true;
    return pack;
  }

  void import(const YamlNode& item, Pack& pack, int depth) {
    const auto found = set_.sources->imports.find(&item);
    if (found == set_.sources->imports.end())
      throw PackError(item.span(), "bad-import",
                      "a pack that is given as text can import only built-in ones");
    // One that could not be read has its own diagnostic.
    if (!found->second) return;
    if (depth >= max_import_depth)
      throw PackError(item.span(), "limit", "imports are nested deeper than the limit of 32");
    const Pack& imported = open(*found->second, depth + 1);
    if (!imported.is_complete)
      throw PackError(item.span(), "bad-import",
                      fmt::format("{} imports this pack in turn", item.text.value));
    pack.definitions->take(*imported.definitions);
  }

  /// Whether a name may be declared here. If a pack has declared it before, both must agree.
  void claim(const std::string& name, bool agrees, const YamlNode& node) {
    const auto [earlier, fresh] = declared_.try_emplace(name, node.text.file->path);
    if (!fresh && !agrees)
      throw PackError(node.span(), "defined-twice",
                      fmt::format("{} is declared differently in {}", name, earlier->second));
  }

  void declare(const YamlNode& node, const Pack& pack) {
    auto declaration = std::make_shared<const Declaration>(load_declaration(
        Fields(node, "an operator", op_keys, faults_.found), *pack.definitions, set_.declarations));
    const auto earlier = std::ranges::find_if(set_.declarations, [&](const auto& each) {
      return each->schema.op == declaration->schema.op && each->target == declaration->target;
    });
    const bool is_first = earlier == set_.declarations.end();
    claim(declaration->schema.op->full_name() +
              (declaration->target.empty() ? "" : " for " + declaration->target),
          is_first || (*earlier)->definitions == declaration->definitions, node);
    (is_first ? set_.declarations.emplace_back() : *earlier) = std::move(declaration);
  }

  void add_target(const YamlNode& key, const YamlNode& node, const Pack& pack) {
    Target target = load_target(key, node, *pack.definitions, faults_);
    Target& entry = set_.targets[target.name];
    TargetPlace& place = target_places_[target.name];
    const auto agree_in = [&](std::string_view part) {
      return place.node && have_same_content(place.node->find(part), node.find(part));
    };
    // A pack's own target hides a built-in one, which may be newer than the pack.
    const bool is_rival = !place.pack || place.pack->is_built_in == pack.is_built_in;
    if (!is_rival && pack.is_built_in) return;
    claim("the target " + target.name,
          !is_rival ||
              (entry.lacked == target.lacked && entry.had == target.had &&
               std::ranges::all_of(std::array{"includes", "when", "refuses", "avoids"}, agree_in)),
          key);
    place = {&node, &pack};
    entry = std::move(target);
  }

  /// What could not be checked until every pack had been read.
  void check_declared(const Pack& pack) {
    const YamlNode* ops = pack.fields ? pack.fields->find("ops") : nullptr;
    for (const YamlNode* op : ops ? ops->items : std::vector<const YamlNode*>()) {
      if (const YamlNode* target = op->find("target"))
        faults_.attempt([&] { require_target(*target, set_); });
    }
  }

  void check_settings() const {
    for (const auto& [name, value] : set_.settings) {
      if (parameters_.contains(name) || !set_.diagnostics.empty()) continue;
      throw InputError(
          fmt::format("no loaded pack has a parameter {}{}", name,
                      suggestion(name, std::vector(parameters_.begin(), parameters_.end()))));
    }
  }

  void add_rule(const YamlNode& node, const Pack& pack) {
    const size_t first_fault = faults_.found.size();
    std::unique_ptr<Rule> rule =
        pack.is_trusted
            ? outline_rule(node, pack.defaults, *pack.definitions, declared_set_, faults_)
            : load_rule(node, pack.defaults, *pack.definitions, set_, faults_);
    for (const Text& body : rule->expansions)
      used_bodies_.emplace(body.file.get(), body.line, body.column);
    if (const auto [earlier, fresh] = ids_.try_emplace(rule->id, rule->id_span);
        !fresh && !rule->id.empty()) {
      const Location first = earlier->second.location();
      faults_.found.push_back(
          {Severity::error, "duplicate-id",
           fmt::format("the id {} is already used at {}:{}", rule->id, first.path, first.line),
           rule->id_span.location()});
    }
    for (Diagnostic& diagnostic : std::span(faults_.found).subspan(first_fault))
      diagnostic.rule = rule->id;
    if (faults_.found.size() == first_fault && !faults_.is_full())
      set_.rules.push_back(std::move(rule));
  }

  /// The others have been checked where they are used.
  void check_unused_macros(const Pack& pack) {
    const auto is_unused = [&](const Macro& macro) {
      return macro.definitions == pack.definitions &&
             !used_bodies_.contains({macro.body->file.get(), macro.body->line, macro.body->column});
    };
    for (const auto& entry : pack.definitions->functions) {
      if (is_unused(entry.second)) faults_.attempt([&] { check_function(entry.second); });
    }
    for (const auto& entry : pack.definitions->patterns) {
      if (is_unused(entry.second))
        faults_.attempt([&] { check_pattern(entry.second, set_.declarations); });
    }
  }

  RuleSet set_;
  Faults faults_;
  std::shared_ptr<const RuleSet> declared_set_;
  std::map<const YamlDocument*, Pack> packs_;
  std::vector<const Pack*> opened_;
  std::set<std::string> parameters_;
  std::map<std::string, TargetPlace> target_places_;
  std::set<std::tuple<const SourceFile*, int, int>> used_bodies_;
  std::map<std::string, Span> ids_;
  /// The file that first declared each operator and target.
  std::map<std::string, std::string> declared_;
};

}  // namespace

std::vector<const YamlNode*> imports_of(const YamlDocument& pack) {
  const YamlNode* list = pack.root().find("import");
  std::vector<const YamlNode*> items =
      list ? items_of(*list, "import") : std::vector<const YamlNode*>();
  for (const YamlNode* item : items) text_of(*item, "an import");
  return items;
}

RuleSet load_packs(std::shared_ptr<const PackSources> sources, const Settings& settings) {
  return Loader(std::move(sources), settings).load();
}

RuleSet load_packs(std::vector<SourceFile> packs) {
  auto sources = std::make_shared<PackSources>();
  Faults faults(sources->diagnostics);
  for (SourceFile& file : packs)
    faults.attempt(
        [&] { sources->packs.push_back(std::make_shared<const YamlDocument>(std::move(file))); });
  return load_packs(std::move(sources));
}

}  // namespace rewrite
