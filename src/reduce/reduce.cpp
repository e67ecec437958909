#include "src/reduce/reduce.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "rewrite/rewrite.h"
#include "src/measure/npz.h"
#include "src/model/process.h"
#include "src/model/save.h"
#include "src/reduce/cutter.h"

namespace rewrite {
namespace {

using Nodes = std::vector<Node*>;

constexpr size_t most_named_nodes = 10;

/// The user's command, and how it fails on the whole model.
class Symptom {
 public:
  Symptom(const ReduceRequest& request, Cutter& cutter)
      : request_(request), cutter_(cutter), scratch_(std::filesystem::temp_directory_path()) {
    std::filesystem::create_directory(scratch_.path());
    words_ = request.command;
    if (!mentions("{}")) words_.emplace_back("{}");
    takes_inputs_ = mentions("{inputs}");
    for (std::string& word : words_)
      word = absl::StrReplaceAll(
          word, {{"{}", file("model.onnx").string()}, {"{inputs}", file("inputs.npz").string()}});
    ending_ = run(cutter.nodes());
    if (ending_.kind == Ending::Kind::not_found)
      throw InputError(words_[0] + ": there is no such program");
    if (!is_printed() || (ending_.is_success() && request.match.empty()))
      throw Error(Error::Kind::finding,
                  fmt::format("error: {}: there is nothing to reduce, as the command {}",
                              request.model.string(),
                              is_printed() ? "succeeds" : "does not print the text of --match"));
  }

  bool shows_in(const Nodes& nodes) {
    try {
      return run(nodes) == ending_ && is_printed();
    } catch (const InputError&) {
      // The part has a value that cannot be declared.
      return false;
    }
  }

  const Ending& ending() const { return ending_; }
  int64_t runs() const { return runs_; }

 private:
  Path file(std::string_view name) const { return scratch_.path() / name; }
  bool mentions(std::string_view mark) const {
    return std::ranges::any_of(words_,
                               [&](const auto& word) { return absl::StrContains(word, mark); });
  }
  bool is_printed() const { return absl::StrContains(map_file(file("log")).view, request_.match); }

  Ending run(const Nodes& nodes) {
    const Model part = cutter_.cut(nodes);
    StagedModel staged(file("model.onnx"), Durability::none);
    staged.write(part, {});
    staged.commit();
    if (takes_inputs_)
      write_file(file("inputs.npz"), npz_bytes(cutter_.inputs_of(part)), Durability::none);
    ++runs_;
    std::optional<std::chrono::duration<double>> limit;
    if (request_.timeout) limit.emplace(*request_.timeout);
    return run_program(words_, file("log"), limit);
  }

  const ReduceRequest& request_;
  Cutter& cutter_;
  Temporary scratch_;
  std::vector<std::string> words_;
  bool takes_inputs_ = false;
  Ending ending_;
  int64_t runs_ = 0;
};

/// Drops runs of nodes, of half the length each time, until no single node can go.
Nodes minimised(Nodes nodes, absl::FunctionRef<bool(const Nodes&)> still_fails) {
  for (size_t length = (nodes.size() + 1) / 2; nodes.size() > 1;) {
    const size_t before = nodes.size();
    for (size_t at = 0; at < nodes.size();) {
      Nodes rest(nodes.begin(), nodes.begin() + static_cast<ptrdiff_t>(at));
      std::ranges::copy(nodes | std::views::drop(at + length), std::back_inserter(rest));
      if (!rest.empty() && still_fails(rest)) {
        nodes = std::move(rest);
      } else {
        at += length;
      }
    }
    if (length == 1 && nodes.size() == before) break;
    length = (std::min(length, nodes.size()) + 1) / 2;
  }
  return nodes;
}

}  // namespace

std::string reduce_model(const ReduceRequest& request) try {
  ModelSource source = ModelSource::from_file(request.model);
  Cutter cutter(source, request.inputs, request.runtime);
  const Path arrays = Path(request.output).replace_extension(".npz");
  SaveOptions save{.spared = {request.model}};
  std::ranges::copy(source.store().files() | std::views::keys, std::back_inserter(save.spared));
  if (arrays == request.output || is_same_file(arrays, request.inputs) ||
      std::ranges::any_of(save.spared,
                          [&](const Path& file) { return is_same_file(file, request.output); }))
    throw InputError(request.output.string() +
                     ": it or its .npz would replace a file of the input");
  StagedModel staged(request.output);
  Symptom symptom(request, cutter);
  size_t left = cutter.nodes().size();
  const Nodes kept = minimised(cutter.nodes(), [&](const Nodes& nodes) {
    if (request.progress)
      request.progress(fmt::format("reducing: {} nodes left after {} runs", left, symptom.runs()));
    return symptom.shows_in(nodes) && (left = nodes.size()) > 0;
  });
  const Model part = cutter.cut(kept);
  staged.write(part, save);
  staged.commit();
  std::string text =
      fmt::format("Reduced {} nodes to {} in {} runs. The command still ends with {}.\n",
                  cutter.nodes().size(), kept.size(), symptom.runs(), symptom.ending().text());
  for (const Node* node : kept | std::views::take(most_named_nodes))
    text += "  " + node->describe() + "\n";
  try {
    write_file(arrays, npz_bytes(cutter.inputs_of(part)));
    return text + fmt::format("Wrote {}, and its inputs to {}\n", request.output.string(),
                              arrays.string());
  } catch (const RuntimeError& error) {
    return text + fmt::format("Wrote {}. It has no inputs, as the original does not run: {}\n",
                              request.output.string(), error.what());
  }
} catch (const RuntimeError& error) {
  throw InputError(fmt::format("{}: {{inputs}} cannot be recorded, as the model does not run: {}",
                               request.model.string(), error.what()));
}

}  // namespace rewrite
