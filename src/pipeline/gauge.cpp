#include "src/pipeline/gauge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "src/pipeline/check.h"

namespace rewrite {
namespace {

/// Without `--inputs`, every so-manieth sample is kept from calibration, to measure on.
constexpr size_t one_held_out_in = 4;
constexpr size_t most_held_out = 8;
/// Running a model takes memory for all of it, which nobody asked for above this.
constexpr int64_t largest_measured_unasked = int64_t{4} << 30;

}  // namespace

Gauge::Gauge(const Task& task)
    : task_(task),
      has_inputs_(task.has_inputs()),
      calibration_(sample_files(task.options.calibrate)) {
  if (calibration_.empty()) return;
  const Model model = read_original(task);
  const std::vector<Path> files = std::exchange(calibration_, {});
  const size_t step =
      std::max(std::min(one_held_out_in, files.size()), files.size() / most_held_out);
  for (size_t i = 0; i < files.size(); ++i) {
    task.announce(fmt::format("reading sample {} of {}", i + 1, files.size()));
    Sample sample = read_sample(model, files[i]);
    require_telling(sample);
    const bool is_held_out =
        !has_inputs_ && (i + 1) % step == 0 && held_out_.size() < most_held_out;
    if (is_held_out) held_out_.push_back(std::move(sample));
    if (!is_held_out || files.size() == 1) calibration_.push_back(files[i]);
  }
  basis_ = files.size() == 1
               ? "the one sample, which calibration saw too"
               : fmt::format("{} of the samples, which calibration did not see", held_out_.size());
}

void Gauge::prepare(const Runtime& runtime, const Reference* reference) {
  const bool is_asked_for = reference || has_real_samples();
  if (!is_asked_for && task_.options.quantize.empty()) return;
  if (!is_asked_for && task_.source.size() > largest_measured_unasked) {
    basis_ = "a model over 4 GiB is run only with --check, --inputs or --calibrate";
    return;
  }
  task_.announce("running the original");
  const Model original = runnable_original(task_);
  try {
    if (held_out_.empty()) {
      basis_ =
          has_inputs_ ? "the given inputs" : "made-up inputs, which say little of a trained model";
      held_out_ = reference ? reference->regular_samples() : runnable_samples(runtime, original);
    }
    yardstick_.emplace(runtime, original, std::move(held_out_));
  } catch (const RuntimeError& error) {
    basis_ = fmt::format("the original does not run on {}: {}",
                         has_real_samples() ? "the samples" : "made-up inputs", error.what());
    if (is_asked_for)
      throw Error(Error::Kind::finding, fmt::format("error: {}: {}", task_.source.name(), basis_));
  }
}

std::optional<double> Gauge::budget() const {
  if (task_.options.max_error || !has_real_samples()) return task_.options.max_error;
  double widest = 0;
  for (const Target* target : task_.selection.targets()) widest = std::max(widest, target->budget);
  return widest > 0 ? std::optional(widest) : std::nullopt;
}

Loss Gauge::loss_of(const Rewriting& rewriting, size_t most) const {
  try {
    return yardstick_->loss_of(rewriting.runnable(), most);
  } catch (const RuntimeError&) {
    return {.error = INFINITY, .bound = INFINITY};
  }
}

}  // namespace rewrite
