#include "src/cli/listings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "interpreter/graph/error.h"
#include "rewrite/rewrite.h"
#include "src/passes/passes.h"
#include "src/report/report.h"
#include "src/runtime/library.h"

namespace rewrite {
namespace {

/// By pack, in the order written, with the passes last.
std::vector<std::pair<std::string, Description>> catalogue(const RuleSet& rules) {
  std::vector<const Rule*> sorted;
  sorted.reserve(rules.rules.size());
  for (const auto& rule : rules.rules) sorted.push_back(rule.get());
  std::ranges::sort(sorted, {}, [](const Rule* rule) {
    return std::tie(rule->id_span.text->file->path, rule->id_span.text->line);
  });
  std::vector<std::pair<std::string, Description>> all;
  all.reserve(sorted.size());
  for (const Rule* rule : sorted)
    all.emplace_back(std::filesystem::path(rule->id_span.text->file->path).filename(),
                     Description(*rule));
  for (const Description& pass : describe_passes()) all.emplace_back("Passes", pass);
  for (auto& entry : all) std::ranges::replace(entry.second.doc, '\n', ' ');
  return all;
}

std::string conditions(const Description& rule) {
  return std::string(numerics_names[static_cast<size_t>(rule.numerics)]) +
         (rule.target.empty() ? "" : ", " + rule.target);
}

std::string escape_markdown(std::string_view text) {
  std::string out;
  for (const char c : text)
    out += std::string_view("\\|*_<[`").find(c) == std::string_view::npos ? std::string(1, c)
                                                                          : std::string{'\\', c};
  return out;
}

constexpr std::array<std::pair<std::string_view, std::string_view>, 6> value_choices{
    {{"--numerics", "exact close lossy"},
     {"--target", "onnxruntime cuda openvino opencv tract tensorrt"},
     {"--quantize", "int8 int4 qdq"},
     {"--format", "text json sarif github"},
     {"path", "ops rules schema"},
     {"completion", "bash zsh fish"}}};

}  // namespace

std::string list_versions(const std::filesystem::path& runtime) {
  const std::string own = fmt::format("rewrite {}\n", version());
  try {
    const Runtime& found = Runtime::open(runtime);
    return own +
           printable(fmt::format("ONNX Runtime {} ({})\n", found.version, found.path.string()));
  } catch (const InputError& error) {
    return own + printable(error.what()) + "\n";
  }
}

std::string list_rules(const RuleSet& rules) {
  const auto all = catalogue(rules);
  size_t width = 0;
  for (const auto& entry : all) width = std::max(width, entry.second.id.size());
  std::string out;
  for (const auto& [pack, rule] : all)
    out += fmt::format("{:<{}}  {:<9}  {:<11}  {}\n", rule.id, width, rule.kind, conditions(rule),
                       rule.doc);
  return printable(out);
}

std::string list_rules_as_markdown(const RuleSet& rules, const std::set<std::string>& proved) {
  std::string out =
      "# Built-in rules\n\nThis page is the output of `rewrite list --format markdown --proofs`.\n";
  std::string current;
  for (const auto& [pack, rule] : catalogue(rules)) {
    if (pack != current)
      out += fmt::format(
          "\n## {}\n\n| Id | Kind | Numerics | Why it holds |\n| --- | --- | --- | --- |\n",
          escape_markdown(current = pack));
    out += fmt::format("| `{}` | {} | {} | {} |\n", rule.id, rule.kind,
                       conditions(rule) + (proved.contains(rule.id) ? ", **proved**" : ""),
                       escape_markdown(rule.doc));
  }
  return printable(out);
}

std::string companion_path(const std::string& what) {
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string name = what == "schema" ? "rules/pack.schema.json" : what;
  const std::filesystem::path installed =
      folder /
      (what == "ops" ? REWRITE_BIN_TO_LIB "/librewrite_ops.so" : REWRITE_BIN_TO_DATA "/" + name);
  for (const std::filesystem::path& path :
       {installed, folder / (what == "ops" ? "librewrite_ops.so" : name)}) {
    if (std::filesystem::exists(path)) return std::filesystem::canonical(path);
  }
  throw InputError(installed.lexically_normal().string() +
                   ": this file is missing from the installation");
}

std::string completion_script(const std::string& shell,
                              const std::map<std::string, std::vector<std::string>>& flags) {
  std::string commands;
  for (const auto& entry : flags) commands += entry.first.empty() ? "" : entry.first + " ";
  std::string out;
  if (shell == "fish") {
    out = fmt::format("complete -c rewrite -n __fish_use_subcommand -a '{}'\n", commands);
    for (const auto& [command, names] : flags) {
      const std::string when = command.empty() ? "not __fish_seen_subcommand_from " + commands
                                               : "__fish_seen_subcommand_from " + command;
      for (const std::string& name : names)
        out += fmt::format("complete -c rewrite -n '{}' -l {}\n", when, name.substr(2));
    }
    for (const auto& [word, choices] : value_choices) {
      out += fmt::format("complete -c rewrite {} {}' -xa '{}'\n", word[0] == '-' ? "-l" : "-n",
                         word[0] == '-' ? "'" + std::string(word.substr(2))
                                        : "'__fish_seen_subcommand_from " + std::string(word),
                         choices);
    }
    return out;
  }
  if (shell == "zsh") out = "autoload -U +X bashcompinit && bashcompinit\n";
  out +=
      "_rewrite() {\n  local word=${COMP_WORDS[COMP_CWORD]} words=\n  case "
      "${COMP_WORDS[COMP_CWORD-1]} in\n";
  for (const auto& [word, choices] : value_choices)
    out += fmt::format("    {}) words='{}' ;;\n", word, choices);
  out +=
      "    --only | --disable | explain) words=$(\"${COMP_WORDS[0]}\" list | cut -d' ' -f1) ;;\n  "
      "esac\n"
      "  if [[ $word == -* ]]; then\n    case ${COMP_WORDS[1]} in\n";
  for (auto entry = flags.rbegin(); entry != flags.rend(); ++entry) {
    out += fmt::format("      {}) words='{}' ;;\n", entry->first.empty() ? "*" : entry->first,
                       fmt::join(entry->second, " "));
  }
  return out +
         fmt::format(
             "    esac\n  elif [[ $COMP_CWORD == 1 && -n $word ]]; then\n    words='{}'\n  fi\n"
             "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}}\ncomplete -o default -F "
             "_rewrite rewrite\n",
             commands);
}

}  // namespace rewrite
