#include "src/measure/yardstick.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "interpreter/graph/traversal.h"
#include "src/measure/distance.h"
#include "src/measure/statistics.h"

namespace rewrite {
namespace {

/// On language models, a divergence is about this many times the square of an equally harmful
/// error.
constexpr double divergence_per_square = 10;
/// With fewer samples, their spread says too little.
constexpr size_t fewest_for_a_spread = 4;

bool computes_in_half(const Model& model) {
  bool found = false;
  for_each_node(*model.graph, [&](const Node& node) {
    found |= node.output(0) && node.outputs[0]->facts.type == ElementType::float16;
  });
  return found;
}

struct Divergence {
  double sum = 0;
  double agreeing = 0;
  double rows = 0;

  void add(const Tensor& was, const Tensor& now) {
    if (was.dims != now.dims || was.dims.empty() || was.dims.back() < 2 || !is_real(was.type))
      return;
    const std::vector<float> before = elements_of(was);
    const std::vector<float> after = elements_of(now);
    for (size_t at = 0, width = was.dims.back(); at < before.size(); at += width)
      add_row(std::span(before).subspan(at, width), std::span(after).subspan(at, width));
  }

  void add_row(std::span<const float> p, std::span<const float> q) {
    const auto top_p = std::ranges::max_element(p);
    const auto top_q = std::ranges::max_element(q);
    if (!std::isfinite(*top_p)) return;
    double total_p = 0;
    double total_q = 0;
    double weighted = 0;
    for (size_t i = 0; i < p.size(); ++i) {
      const float odds = std::exp(p[i] - *top_p);
      total_p += odds;
      total_q += std::exp(q[i] - *top_q);
      if (odds > 0) weighted += odds * static_cast<double>((p[i] - *top_p) - (q[i] - *top_q));
    }
    sum += weighted / total_p - std::log(total_p / total_q);
    agreeing += top_p - p.begin() == top_q - q.begin();
    ++rows;
  }
};

double bound_of(double pooled, const std::vector<double>& errors) {
  const auto count = static_cast<double>(errors.size());
  if (errors.size() < fewest_for_a_spread || !std::isfinite(pooled))
    return pooled * (1 + 1 / count);
  const double mean = std::reduce(errors.begin(), errors.end()) / count;
  double squares = 0;
  for (const double error : errors) squares += (error - mean) * (error - mean);
  return std::max(pooled, mean + 2 * std::sqrt(squares / (count - 1) * (1 + 1 / count)));
}

}  // namespace

double Loss::harm() const {
  return divergence && std::isfinite(error) ? std::max(*divergence, 0.0) / divergence_per_square
                                            : error * error;
}

Yardstick::Yardstick(const Runtime& runtime, const Model& original, std::vector<Sample> samples)
    : runtime_(runtime), samples_(std::move(samples)) {
  try {
    run_original(original);
  } catch (const RuntimeError&) {
    way_ = ModelRun::Way::as_written;
    run_original(original);
  }
}

void Yardstick::run_original(const Model& original) {
  ModelRun run(runtime_, original, way_);
  expected_.clear();
  for (const Sample& sample : samples_) {
    for (Session::Output& output : expected_.emplace_back(run.run(sample.feed))) {
      // A copy, so that the session's memory goes with it.
      for (TensorPtr& tensor : output.tensors)
        tensor = make_tensor(tensor->type, tensor->dims,
                             store_.hold(Bytes::own(std::string(tensor->data.view))));
    }
  }
}

Loss Yardstick::loss_of(const Model& model, size_t most) const {
  const size_t count = std::min(most, samples_.size());
  const Loss plain = loss_of(model, way_, count);
  if (!computes_in_half(model)) return plain;
  const Loss rounded = loss_of(model, ModelRun::Way::rounded, count);
  return rounded.error > plain.error ? rounded : plain;
}

Loss Yardstick::loss_of(const Model& model, ModelRun::Way way, size_t count) const {
  ModelRun run(runtime_, model, way);
  std::vector<Distance> pooled(model.graph->outputs.size());
  std::vector<double> errors;
  Divergence divergence;
  for (size_t sample = 0; sample < count; ++sample) {
    const Outputs actual = run.run(samples_[sample].feed);
    double& worst = errors.emplace_back();
    for (size_t i = 0; i < pooled.size(); ++i) {
      const Session::Output& expected = expected_[sample][i];
      Distance own;
      own.add(expected, actual[i]);
      pooled[i] += own;
      worst = std::max(worst, own.error());
      if (absl::AsciiStrToLower(expected.name).find("logit") != std::string::npos &&
          expected.tensors.size() == 1 && std::isfinite(own.error()))
        divergence.add(*expected.tensors[0], *actual[i].tensors[0]);
      for (const TensorPtr& tensor : expected.tensors) tensor->data.release();
    }
  }
  Loss loss;
  for (size_t i = 0; i < pooled.size(); ++i) {
    loss.is_measured |= pooled[i].is_measured();
    if (pooled[i].error() > loss.error)
      loss.error = pooled[i].error(), loss.output = expected_[0][i].name;
  }
  loss.bound = bound_of(loss.error, errors);
  if (divergence.rows > 0) {
    loss.divergence = divergence.sum / divergence.rows;
    loss.agreement = divergence.agreeing / divergence.rows;
  }
  return loss;
}

}  // namespace rewrite
