#include "src/cli/arguments.h"

#include <CLI/CLI.hpp>

#include <algorithm>

#include "interpreter/graph/error.h"
#include "src/packs/pack_files.h"
#include "src/pipeline/option_table.h"

namespace rewrite {
namespace {

using Command = Arguments::Command;
using Words = std::vector<std::string>;

class Parser {
 public:
  Parser() {
    app_.add_flag_callback(
        "--version", [this] { result_.command = Command::version; },
        "Print the versions of this program and of ONNX Runtime");
    app_.footer("Exit status: 0 done; 1 a finding; 2 bad usage or unreadable input.");
    app_.require_subcommand(0, 1);
    add_run();
    add_lint();
    CLI::App& explain =
        command("explain", "Say where a rule matches a model, and why it misses elsewhere",
                Command::explain);
    explain.add_option("RULE-ID", result_.subject, "The rule");
    explain.add_option("MODEL", model_, "The model");
    explain.add_option("--most", result_.most, "How many matches and misses to show (default 10)");
    add_packs(explain);
    add_options(explain,
                [](const OptionSpec& spec) { return spec.use == OptionSpec::Use::everywhere; });
    add_inspect();
    add_compare();
    add_kernels();
    add_reduce();
    CLI::App& list = command("list", "List the rules and passes", Command::list);
    add_packs(list);
    list.add_option("--format", result_.format, "text or markdown")
        ->check(CLI::IsMember({"text", "markdown"}));
    list.add_flag("--proofs", result_.marks_proofs,
                  "In markdown, lint the rules and mark the proved ones");
    command("path", "Print where a file that comes with this program is", Command::path)
        .add_option("WHAT", result_.subject, "The operator library, the packs or their JSON Schema")
        ->required()
        ->check(CLI::IsMember({"ops", "rules", "schema"}));
    command("completion", "Print a completion script for a shell", Command::completion)
        .add_option("SHELL", result_.subject, "The shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  Arguments parse(Words words) {
    if (!words.empty() && words[0] == "reduce") {
      const auto dashes = std::ranges::find(words, "--");
      if (dashes != words.end()) result_.reduction.command.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::CallForHelp&) {
      return {.command = Command::print, .subject = app_.help()};

    } catch (const CLI::ParseError& error) {
      throw InputError(std::string(error.what()) + "; see rewrite --help");
    }
    if (result_.command == Command::reduce && result_.reduction.command.empty())
      throw InputError("reduce needs a command: rewrite reduce MODEL -- COMMAND");
    if (result_.command == Command::explain) find_rule_id();
    if (result_.command == Command::run || result_.command == Command::explain) find_model();
    result_.output = output_;

    result_.reports.assign(reports_.begin(), reports_.end());
    result_.rules.assign(rules_.begin(), rules_.end());
    result_.added_rules.assign(added_rules_.begin(), added_rules_.end());

    list_flags("", app_);
    for (const CLI::App* each : app_.get_subcommands(nullptr)) list_flags(each->get_name(), *each);
    return std::move(result_);
  }

 private:
  CLI::App& command(const std::string& name, const std::string& help, Command which) {
    return *app_.add_subcommand(name, help)->callback([this, which] { result_.command = which; });
  }

  static void repeatable(CLI::App& app, const std::string& name, Words& words,
                         const std::string& type, const std::string& help) {
    app.add_option(name, words, help)->allow_extra_args(false)->type_name(type);
  }

  void add_packs(CLI::App& app) {
    app.add_option("--rules", rules_,
                   "Exactly these files or folders, in place of the built-in packs")
        ->type_name("PACK")
        ->group("Choosing rules");
    app.add_option("--add-rules", added_rules_, "These as well as the built-in packs")
        ->type_name("PACK")
        ->group("Choosing rules");
  }

  void add_options(CLI::App& app, bool (*takes)(const OptionSpec&)) {
    for (const OptionSpec& spec : option_table()) {
      if (!takes(spec)) continue;
      const std::string flag = "--" + std::string(spec.name);
      const std::string help(spec.help);
      const auto apply = [this, &spec](const std::string& text) {
        spec.apply(result_.options, text);
      };
      CLI::Option* option =
          spec.value.empty()
              ? app.add_flag_callback(
                    flag, [apply] { apply(""); }, help)
              : app.add_option(flag, help)->each(apply)->type_name(std::string(spec.value));
      if (spec.is_repeatable()) option->take_all();
      option->group(std::string(spec.group));
    }
  }

  void add_run() {
    app_.add_option("MODEL", model_, "An .onnx file, or ONNX text as .onnxtxt");
    app_.add_option("-o,--output", output_,
                    "Where to write (default: MODEL's name with .rewritten.onnx)")
        ->type_name("FILE");
    app_.add_flag("--dry-run", result_.dry_run, "Write no model");
    app_.add_flag("-q,--quiet", result_.quiet, "Print only warnings and errors");
    repeatable(app_, "--report", reports_, "FILE", "Write a report, as .json or .html");
    add_packs(app_);
    add_options(app_, [](const OptionSpec& /*spec*/) { return true; });
  }

  void add_format(CLI::App& app) {
    app.add_option("--format", result_.format, "text (default) or json")
        ->check(CLI::IsMember({"text", "json"}));
  }

  void add_inspect() {
    CLI::App& inspect = command("inspect", "Print a model's interface, operators, weights and work",
                                Command::inspect);
    inspect.add_option("MODEL", result_.model, "The model")->required();
    inspect.add_flag("--patterns", result_.patterns,
                     "Also list the commonest chains, as lines for match:");
    add_format(inspect);
  }

  void add_compare() {
    CLI::App& compare = command(
        "compare", "Run two models, and name the first value at which they part", Command::compare);
    compare.add_option("A", result_.model, "The model to hold the other to")->required();
    compare.add_option("B", result_.other_model, "The other")->required();
    add_format(compare);
    add_options(compare, [](const OptionSpec& spec) {
      return spec.use == OptionSpec::Use::check || spec.name == "runtime" || spec.name == "dim" ||
             spec.name == "input-shape";
    });
  }

  void add_kernels() {
    CLI::App& kernels = command(
        "kernels", "Build the operators that packs define, for ONNX Runtime", Command::kernels);
    KernelRequest& request = result_.kernels;
    kernels.add_option("PACK", rules_, "Files or folders")->required();
    CLI::App& where = *kernels.add_option_group("Output")->require_option(1, 2);
    where
        .add_option("-o,--output", request.library,
                    "The library: for the CPU, and CUDA if nvcc is found")
        ->type_name("FILE");
    where.add_option("--source", request.source, "Write the sources and a CMakeLists.txt here")
        ->type_name("DIR");
    repeatable(kernels, "--only", request.only, "NAME", "Only these operators: a name or a glob");
    repeatable(kernels, "--disable", request.disable, "NAME", "All but these");
  }

  void add_reduce() {
    CLI::App& reduce =
        command("reduce", "Shrink a model while a command still fails on it", Command::reduce);
    reduce.usage("rewrite reduce [OPTIONS] MODEL -- COMMAND...");
    reduce.footer(
        "In COMMAND, {} is the model and {inputs} an .npz file of its inputs. Without {}, the "
        "model is its last word.");
    ReduceRequest& request = result_.reduction;
    reduce.add_option("MODEL", result_.model, "The model")->required();
    reduce
        .add_option("-o,--output", output_,
                    "Where to write (default: MODEL's name with .reduced.onnx)")
        ->type_name("FILE");
    reduce.add_option("--match", request.match, "The command must also print this")
        ->type_name("TEXT");
    reduce.add_option("--timeout", request.timeout, "End a run of the command after this long")
        ->type_name("SECONDS")
        ->check(CLI::PositiveNumber);
    reduce.add_option("--inputs", request.inputs, "Record the cut's inputs from these arrays")
        ->type_name("FILE.npz");
    add_options(reduce, [](const OptionSpec& spec) { return spec.name == "runtime"; });
  }

  void add_lint() {
    CLI::App& lint = command("lint", "Check packs, run their tests and search for counterexamples",
                             Command::lint);
    lint.add_option("PACK", rules_, "Files or folders")->required();
    lint.add_option("--format", result_.format, "text (default), json, sarif or github")
        ->check(CLI::IsMember({"text", "json", "sarif", "github"}));
    lint.add_flag("--strict", result_.lint.strict, "Treat warnings as errors");
    CLI::Option* tests_only = lint.add_flag("--tests-only", result_.lint.tests_only,
                                            "Run the rules' tests, and search no further");
    lint.add_flag("--require-proof", result_.lint.require_proof,
                  "Treat a rule that is not proved as an error")
        ->excludes(tests_only);
    lint.add_flag("--coverage", result_.lint.coverage,
                  "Say which types, opsets, alternatives and guards were reached");
    lint.add_option("--depth", result_.lint.depth, "Search this many times as long (default 1)")
        ->check(CLI::Range(1, 1000));
    lint.add_option("--seed", result_.lint.seed, "Search other instances");
    repeatable(lint, "--only", result_.lint.only, "ID", "Lint only these rules: an id or a glob");
    add_options(
        lint, [](const OptionSpec& spec) { return spec.name == "set" || spec.name == "runtime"; });
  }

  /// In `explain --rules my.yaml RULE-ID MODEL` the list of packs has swallowed both.
  void find_rule_id() {
    for (Words* packs : {&rules_, &added_rules_}) {
      if (!result_.subject.empty() || packs->size() < 3) continue;
      result_.subject = packs->end()[-2];
      packs->erase(packs->end() - 2);
    }
    if (result_.subject.empty())
      throw InputError("explain needs a RULE-ID and a MODEL; see rewrite explain --help");
  }

  /// In `--rules rules/*.yaml model.onnx` the list of packs has swallowed the model.
  void find_model() {
    for (Words* packs : {&rules_, &added_rules_}) {
      const auto found = std::ranges::find_if(*packs, [](const Path& path) {
        std::error_code ignored;
        return !is_pack_name(path) && !std::filesystem::is_directory(path, ignored);
      });
      const auto named = std::ranges::find_if(*packs, [](const Path& path) {
        return has_extension(path, ".onnx") || has_extension(path, ".onnxtxt");
      });
      if (!model_.empty() || found == packs->end()) continue;
      const auto chosen = named != packs->end() ? named : packs->end() - 1;
      model_ = *chosen;
      packs->erase(chosen);
      if (packs->empty())
        throw InputError("--rules and --add-rules need at least one pack; see rewrite --help");
    }
    if (model_.empty()) throw InputError("no model is given; see rewrite --help");
    result_.model = model_;
  }

  void list_flags(const std::string& name, const CLI::App& app) {
    Words& flags = result_.flags[name];
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& flag : option->get_lnames()) flags.push_back("--" + flag);
    }
  }

  CLI::App app_{"Rewrites an ONNX model from YAML rules.", "rewrite"};
  Arguments result_;
  std::string model_;
  std::string output_;

  Words reports_;
  Words rules_;
  Words added_rules_;
};

}  // namespace

Arguments parse_arguments(std::vector<std::string> words) {
  return Parser().parse(std::move(words));
}

}  // namespace rewrite
