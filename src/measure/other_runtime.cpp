#include "src/measure/other_runtime.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "src/measure/npz.h"
#include "src/model/process.h"
#include "src/model/save.h"

namespace rewrite {
namespace {

constexpr std::string_view runner_script =
#include "runtimes_script.inc"
    ;
constexpr int status_of_no_package = 3;
/// Without NumPy no runtime is installed, and the script could not say so.
constexpr std::string_view no_numpy = "No module named 'numpy'";

std::vector<std::string> pythons() {
  if (const char* chosen = std::getenv("REWRITE_PYTHON")) return {chosen};
  // As a wheel and a conda package have it.
  return {own_folder() / "../../../../bin/python3", own_folder() / "python3", "python3"};
}

std::string last_line(const Path& log) {
  const Bytes text = map_file(log);
  const std::vector<std::string> lines = absl::StrSplit(text.view, '\n', absl::SkipWhitespace());
  return lines.empty() ? "" : lines.back();
}

void write_job(const Path& folder, const Model& model, const Feed& feed, bool with_definitions) {
  StagedModel staged(folder / "model.onnx", Durability::none);
  staged.write(model, {.pack_functions = with_definitions});
  staged.commit();
  nlohmann::json names{{"inputs", nlohmann::json::array()}};
  for (const auto& [name, tensor] : feed) {
    write_file(folder / fmt::format("in{}.npy", names["inputs"].size()), npy_bytes(*tensor),
               Durability::none);
    names["inputs"].push_back(name);
  }
  for (const Port& port : model.graph->outputs) names["outputs"].push_back(port.value->name);
  write_file(folder / "names.json",
             names.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace), Durability::none);
  write_file(folder / "run.py", std::string(runner_script), Durability::none);
}

}  // namespace

ForeignRun run_elsewhere(const std::string& runtime, const Model& model, const Feed& feed,
                         bool with_definitions) {
  const Temporary scratch(std::filesystem::temp_directory_path());
  const Path& folder = scratch.path();
  std::filesystem::create_directory(folder);
  write_job(folder, model, feed, with_definitions);
  for (const std::string& python : pythons()) {
    const Ending ending = run_program(
        {python, folder / "run.py", runtime, folder / "model.onnx", folder}, folder / "log");
    if (ending.kind == Ending::Kind::not_found) continue;
    ForeignRun run{ForeignRun::Outcome::ran, last_line(folder / "log")};
    if (ending == Ending{.code = status_of_no_package} || run.words.ends_with(no_numpy)) continue;
    if (!ending.is_success())
      return {ForeignRun::Outcome::refused,
              ending.kind == Ending::Kind::exited ? run.words : "it ends with " + ending.text()};
    for (size_t i = 0; i < model.graph->outputs.size(); ++i)
      run.outputs.push_back(parse_npy(map_file(folder / fmt::format("out{}.npy", i)).view));
    return run;
  }
  return {};
}

}  // namespace rewrite
