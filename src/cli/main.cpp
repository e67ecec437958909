#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <cstdlib>
#include <deque>

#include "src/api/errors.h"
#include "src/cli/arguments.h"
#include "src/cli/listings.h"
#include "src/cli/startup.h"
#include "src/cli/terminal.h"
#include "src/lint/explain/explain.h"
#include "src/model/staged_file.h"
#include "src/model/temporaries.h"
#include "src/packs/pack_files.h"
#include "src/report/report.h"
#include "src/runtime/library.h"

namespace rewrite {
namespace {

PackRequest packs_of(const Arguments& arguments) {
  PackRequest request{arguments.rules, arguments.rules.empty(), {}, arguments.options.set};
  std::ranges::copy(arguments.added_rules, std::back_inserter(request.paths));
  return request;
}

Path output_path(const Arguments& arguments, std::string_view ending = ".rewritten.onnx") {
  if (arguments.dry_run) return {};
  if (!arguments.output.empty()) return arguments.output;
  Path path = arguments.model;
  if (has_extension(path, ".onnx") || has_extension(path, ".onnxtxt")) path.replace_extension();
  return path += ending;
}

int run(Arguments& arguments) {
  clean_up_on_signals();
  prefer_huge_pages();
  start_libraries_early(arguments.options, arguments.model);
  arguments.options.exit_follows = true;
  const Path output = output_path(arguments);
  std::deque<StagedFile> reports;
  for (const Path& path : arguments.reports) {
    if (!has_extension(path, ".json") && !has_extension(path, ".html"))
      throw InputError(path.string() + ": a report is a .json or .html file");
    if (is_same_file(path, output) || is_same_file(path, arguments.model))
      throw InputError(path.string() + ": the report would replace a model");
    reports.emplace_back(path);
  }
  if (!arguments.options.tuning.empty() && is_same_file(arguments.options.tuning, output))
    throw InputError(output.string() + ": the model would replace the file of --tuning");
  const PackRequest request = packs_of(arguments);
  const Packs packs = Packs::load(request.paths, request.with_built_in);
  const Report report = [&] {
    ProgressLine progress;
    if (!arguments.quiet)
      arguments.options.progress = [&](std::string_view status) { progress.show(status); };
    return rewrite_file(packs, arguments.model, output, arguments.options);
  }();
  for (StagedFile& file : reports) {
    file.append(
        Bytes::own(has_extension(file.destination(), ".json") ? report.json() : report.html()));
    file.commit();
  }
  for (const std::string& warning : report.warnings()) print_diagnostics(warning);
  if (!arguments.quiet) print(report.text(wants_colour(stdout)));
  return 0;
}

int run_lint(Arguments& arguments) {
  PackRequest request = packs_of(arguments);
  request.with_tests = true;
  arguments.lint.runtime = arguments.options.runtime;
  bool has_shown = false;
  arguments.lint.progress = [&](size_t done, size_t all) {
    if ((has_shown |= all > 2)) show_status(fmt::format("linted {} of {} rules", done, all));
  };
  const LintReport report = lint(load_pack_files(request), arguments.lint);
  if (has_shown) show_status("");
  if (arguments.format == "json") print(lint_json(report));
  if (arguments.format == "sarif") print(lint_sarif(report, version()));
  if (arguments.format == "github") print(lint_annotations(report));
  if (arguments.format == "text") {
    for (const Diagnostic& diagnostic : report.diagnostics) print_diagnostics(diagnostic.text());
    print(lint_summary(report, wants_colour(stdout)));
  }
  return report.count(Severity::error) > 0 ? 1 : 0;
}

int run_list(Arguments& arguments) {
  PackRequest request = packs_of(arguments);
  request.with_tests = arguments.marks_proofs;
  const RuleSet rules = load_sound_packs(request);
  std::set<std::string> proved;
  for (const RuleVerdict& rule : (arguments.marks_proofs ? lint(rules, {}) : LintReport{}).rules) {
    if (rule.is_proved) proved.insert(rule.id);
  }
  print(arguments.format == "text" ? list_rules(rules) : list_rules_as_markdown(rules, proved));
  return 0;
}

int run_kernels(Arguments& arguments) {
  KernelRequest& request = arguments.kernels;
  request.kit = companion_path("kit");
  for (const Path& pack : arguments.rules) {
    if (is_same_file(pack, request.library))
      throw InputError(pack.string() + ": the library would replace a pack");
  }
  const KernelResult result = generate_kernels(load_sound_packs(packs_of(arguments)), request);
  if (!request.library.empty() && !result.has_cuda)
    print_diagnostics(
        "warning: there is no nvcc, so these operators will run on the CPU, even in a session on a "
        "GPU");
  for (const Path& path : {request.source, request.library}) {
    if (!path.empty())
      print(printable(
          fmt::format("Wrote {}: {}\n", path.string(), fmt::join(result.operators, ", "))));
  }
  return 0;
}

int run_reduce(Arguments& arguments) {
  clean_up_on_signals();
  ReduceRequest& request = arguments.reduction;
  request.model = arguments.model;
  request.output = output_path(arguments, ".reduced.onnx");
  request.runtime = arguments.options.runtime;
  const std::string account = [&] {
    ProgressLine progress;
    request.progress = [&](std::string_view status) { progress.show(status); };
    return reduce_model(request);
  }();
  print(printable(account));
  return 0;
}

int show(const Account& account, const Arguments& arguments) {
  print(arguments.format == "json" ? account.json : account.text);
  return account.differ ? 1 : 0;
}

int dispatch(Arguments arguments) {
  using Command = Arguments::Command;
  const auto rules = [&] { return load_sound_packs(packs_of(arguments)); };
  switch (arguments.command) {
    case Command::run: return run(arguments);
    case Command::lint: return run_lint(arguments);
    case Command::kernels: return run_kernels(arguments);
    case Command::reduce: return run_reduce(arguments);
    case Command::inspect:
      return show(inspect_file(arguments.model, arguments.patterns), arguments);
    case Command::compare:
      return show(compare_files(arguments.model, arguments.other_model, arguments.options),
                  arguments);
    case Command::print: print(arguments.subject); break;
    case Command::version: print(list_versions(arguments.options.runtime)); break;
    case Command::list: return run_list(arguments);
    case Command::path: print(companion_path(arguments.subject) + "\n"); break;
    case Command::completion: print(completion_script(arguments.subject, arguments.flags)); break;
    case Command::explain: {
      ModelSource source = ModelSource::from_file(arguments.model);
      print(printable(
          explain(arguments.subject, rules(), source, arguments.options, arguments.most)));
    }
  }
  return 0;
}

int guarded_main(std::span<char*> words) {
  try {
    return with_public_errors(
        [&] { return dispatch(parse_arguments({words.begin(), words.end()})); });
  } catch (const Error& error) {
    print_diagnostics(error.what());
    return static_cast<int>(error.kind());
  } catch (const std::bad_alloc&) {
    print_diagnostics("error: out of memory");
  } catch (const std::exception& error) {
    print_diagnostics(std::string("error: ") + error.what());
  }
  return static_cast<int>(Error::Kind::bad_input);
}

}  // namespace
}  // namespace rewrite

int main(int argc, char** argv) {
  // A limit on file size then shows as an error from the write.
  std::signal(SIGXFSZ, SIG_IGN);
  rewrite::disable_telemetry();
  // Nothing is left to flush, and the libraries take long to tear down.
  std::_Exit(rewrite::guarded_main(std::span(argv, argc).subspan(1)));
}
