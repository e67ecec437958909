#include "src/pipeline/tuning.h"

#include <fmt/format.h>

#include "src/pipeline/bench.h"

namespace rewrite {
namespace {

constexpr double usual_tune_time = 120;
constexpr double longest_tune_time = 1e7;
constexpr size_t most_steps = 12;
constexpr Seconds patience_for_a_scheme{0.1};

void require_timeable(const Task& task) {
  for (const Target* target : task.selection.targets()) {
    if (target->device == "cuda" || !target->runtime.empty())
      throw InputError(
          fmt::format("--tune times in ONNX Runtime on the CPU, and the target {} runs elsewhere",
                      target->name));
  }
}

}  // namespace

Tuner::Tuner(const Task& task)
    : task_(task),
      time_left_(std::min(task.options.tune_time.value_or(usual_tune_time), longest_tune_time)) {
  const Path& path = task.options.tuning;
  std::error_code missing;
  replays_ = !task.options.tune || (std::filesystem::file_size(path, missing) > 0 && !missing);
  if (!task.options.tune && !std::filesystem::exists(path, missing))
    throw InputError(path.string() + ": there is no such file; --tune writes it");
  if (replays_) {
    decisions_ = Decisions::read(path);
    return;
  }
  require_timeable(task);
  if (!path.empty()) file_.emplace(path);
  decisions_.processor = processor_name();
  decisions_.threads = timing_threads(task.options);
}

void Tuner::begin(const Model& model) {
  if (!replays_) decisions_.model = fingerprint(model);
  if (replays_ && decisions_.model != fingerprint(model))
    throw InputError(fmt::format(
        "{}: these decisions are for another model than {}, or were made with other options or "
        "rules; delete the file, and --tune makes new ones",
        task_.options.tuning.string(), task_.source.name()));
}

SchemeTimer Tuner::scheme_timer() {
  return [this, allowance = time_left_ / 2](const std::string& kind, const SchemeTrial& trial) {
    std::map<std::string, double>& times = decisions_.scheme_times;
    if (!replays_ && !times.contains(kind) && time_left_ > allowance) {
      const auto start = ChoiceSearch::Clock::now();
      if (const auto share = trial(decisions_.threads, patience_for_a_scheme)) times[kind] = *share;
      time_left_ -= ChoiceSearch::Clock::now() - start;
    }
    return times.contains(kind) ? std::optional(times[kind]) : std::nullopt;
  };
}

Summary::Tuning Tuner::make_choices(Rewriting& rewriting, const Sample* given,
                                    const Reference* reference) {
  Summary::Tuning result{.is_replayed = replays_};
  try {
    if (!replays_) search(rewriting, given, reference, result);
  } catch (const RuntimeError& error) {
    throw Error(
        Error::Kind::finding,
        fmt::format("error: {}: nothing was tuned, as the model cannot run{}: {}",
                    task_.source.name(),
                    given ? "" : " on made-up inputs (--inputs takes real ones)", error.what()));
  }
  try {
    for (size_t i = 0; replays_ && i < decisions_.steps.size(); ++i)
      take(rewriting, decisions_.steps[i], result);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", task_.options.tuning.string(), error.what()));
  }
  return result;
}

void Tuner::search(Rewriting& rewriting, const Sample* given, const Reference* reference,
                   Summary::Tuning& result) {
  using Clock = ChoiceSearch::Clock;
  const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(time_left_);
  const Runtime& runtime = rewriting.runner().runtime();
  const Sample sample = given ? *given : make_timing_sample(task_, runtime);
  result.sample = sample.label;
  decisions_.runtime = "ONNX Runtime " + runtime.version;
  for (const auto& [name, tensor] : sample.feed) decisions_.sizes[name] = tensor->dims;
  ChoiceSearch search(task_, rewriting, reference, sample.feed, decisions_.threads, deadline);
  while (decisions_.steps.size() < most_steps) {
    Decisions::Step step = search.next_step();
    if (step.empty()) break;
    take(rewriting, decisions_.steps.emplace_back(std::move(step)), result);
  }
  result.timed = search.timed() + std::ssize(decisions_.scheme_times);
  result.ran_out_of_time = search.ran_out_of_time();
}

void Tuner::take(Rewriting& rewriting, const Decisions::Step& step, Summary::Tuning& result) const {
  std::vector<std::vector<std::string>> nodes = take_step(task_, rewriting, step);
  for (size_t i = 0; i < step.size(); ++i) {
    if (!nodes[i].empty())
      result.choices.push_back({step[i].rule, std::move(nodes[i]), step[i].share});
  }
}

void Tuner::finish() {
  if (!file_) return;
  file_->append(Bytes::own(decisions_.text()));
  file_->commit();
}

}  // namespace rewrite
