#include "src/pipeline/bench.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <chrono>

#include "interpreter/codec/type_codec.h"
#include "src/pipeline/check.h"
#include "src/runtime/runnable.h"

namespace rewrite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto least_time = std::chrono::seconds(2);
constexpr size_t least_rounds = 7;
constexpr size_t most_rounds = 1000;
constexpr int profiled_runs = 3;

double milliseconds_of(Session& session, const Feed& feed) {
  TensorSource memory;
  const Clock::time_point start = Clock::now();
  session.run(feed, memory);
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void require_known_sizes(const Model& model, const std::map<std::string, int64_t>& sizes) {
  std::vector<std::string> names;
  for (const Port& port : model.graph->inputs) {
    for (const Dim& size : declared_facts(port.source).shape.value_or(Shape{})) {
      if (size.is_symbol()) names.push_back(size.text());
    }
  }
  for (const auto& [name, size] : sizes) {
    if (std::ranges::count(names, name) == 0)
      throw InputError(fmt::format("--bench-dim: no input has a dimension \"{}\"{}", name,
                                   suggestion(name, names)));
  }
}

/// The first that the original runs on. Throws RuntimeError.
Sample make_runnable_sample(const Model& model, const Options& options, Session& session) {
  std::optional<RuntimeError> first_error;
  for (Recipe& recipe : first_recipes()) {
    try {
      recipe.fixed = options.bench_dims;
      Sample sample = make_sample(model, recipe);
      milliseconds_of(session, sample.feed);
      return sample;
    } catch (const RuntimeError& error) {
      if (!first_error) first_error = error;
    }
  }
  throw first_error.value_or(RuntimeError("there is no sample", false));
}

std::map<std::string, double> time_by_operator(const Runnable& model, const Runtime& runtime,
                                               Session::Setup setup, const Feed& feed) {
  const Temporary folder(std::filesystem::temp_directory_path());
  std::filesystem::create_directory(folder.path());
  setup.profile_prefix = folder.path() / "profile";
  Session session = model.open(runtime, setup);
  for (int run = 0; run <= profiled_runs; ++run) milliseconds_of(session, feed);
  const Bytes profile = map_file(session.finish_profile());
  std::map<std::string, double> times;
  bool is_warm = false;
  // The runtime does not escape the names of nodes, so this may be no JSON.
  const auto events = nlohmann::json::parse(profile.view, nullptr, false);
  for (const auto& event : events.is_array() ? events : nlohmann::json::array()) {
    const std::string name = event.value("name", "");
    if (is_warm && name.ends_with("_kernel_time"))
      times[event["args"].value("op_name", "")] += event.value("dur", 0.0) / 1000 / profiled_runs;
    is_warm |= name == "model_run";
  }
  return times;
}

Summary::Timing timing_of(std::vector<double> times) {
  std::ranges::sort(times);
  return {times[times.size() / 2], times[times.size() / 4], times[times.size() * 3 / 4]};
}

}  // namespace

int timing_threads(const Options& options) {
  return static_cast<int>(std::min<int64_t>(options.bench_threads.value_or(1), 1024));
}

Sample make_timing_sample(const Task& task, const Runtime& runtime) {
  Model original = runnable_original(task);
  require_known_sizes(original, task.options.bench_dims);
  Session session = Runnable(original).open(runtime, {.threads = 0});
  return make_runnable_sample(original, task.options, session);
}

Summary::Bench bench_result(const Task& task, Rewriting& rewriting, const Sample* given) try {
  task.announce("timing");
  const Options& options = task.options;
  const Runtime& runtime = rewriting.runner().runtime();
  Model original = runnable_original(task);
  require_known_sizes(original, options.bench_dims);
  const Runnable before(original);
  Model rewritten = rewriting.runnable();
  const Runnable after(rewritten);
  const Session::Setup setup{.threads = timing_threads(options), .optimised = true};
  std::array sessions{before.open(runtime, setup), after.open(runtime, setup)};
  const Sample sample = given ? *given : make_runnable_sample(original, options, sessions[0]);
  const std::array feeds{feed_for(original, sample.feed), feed_for(rewriting.model(), sample.feed)};

  // In turns, so that a load that drifts weighs on both alike. The first round only warms up.
  std::array<std::vector<double>, 2> times;
  for (size_t side = 0; side < 2; ++side) milliseconds_of(sessions[side], feeds[side]);
  for (const auto end = Clock::now() + least_time;
       times[0].size() < (Clock::now() < end ? most_rounds : least_rounds);) {
    task.announce("timing");
    for (size_t side = 0; side < 2; ++side)
      times[side].push_back(milliseconds_of(sessions[side], feeds[side]));
  }
  Summary::Bench bench{sample.label, setup.threads, std::ssize(times[0]), timing_of(times[0]),
                       timing_of(times[1])};
  sessions = {};
  bench.before.by_operator = time_by_operator(before, runtime, setup, feeds[0]);
  bench.after.by_operator = time_by_operator(after, runtime, setup, feeds[1]);
  return bench;
} catch (const RuntimeError& error) {
  throw Error(Error::Kind::finding,
              fmt::format("error: {}: nothing was timed, as a model cannot run: {}",
                          task.source.name(), error.what()));
}

}  // namespace rewrite
