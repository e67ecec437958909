#include "src/measure/calibrator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/error.h"
#include "interpreter/graph/traversal.h"
#include "src/measure/part.h"
#include "src/measure/statistics.h"

namespace rewrite {
namespace {

using Asked = Question::Kind;

/// The sums of products that one pass holds in memory.
constexpr int64_t most_products_in_a_pass = 128 << 20;
constexpr int64_t longest_row_for_products = 16384;

int64_t length_of(const Value& value, int64_t axis) {
  const Shape shape = value.facts.shape.value_or(Shape{});
  if (axis < 0) axis += std::ssize(shape);
  if (axis < 0 || axis >= std::ssize(shape)) return 0;
  return shape[axis].is_constant() ? shape[axis].value() : 0;
}

/// The operator that multiplies it by a weight, or else the one that makes it.
std::pair<const Operator*, bool> part_played_by(const Value& value) {
  for (const Use& use : value.uses) {
    const Value* other = use.node->input(1);
    if (use.index == 0 && other && other->constant && other->constant->dims.size() > 1 &&
        has_trait(use.node->op, Trait::sums))
      return {use.node->op, true};
  }
  return {value.producer ? value.producer->op : nullptr, false};
}

}  // namespace

Calibrator::Calibrator(const Runtime& runtime, Model model, std::vector<Path> files,
                       Progress progress)
    : runtime_(runtime),
      model_(std::move(model)),
      files_(std::move(files)),
      progress_(std::move(progress)),
      runner_(store_, runtime.path) {}

const std::vector<float>* Calibrator::answer(const Value& value, Question question) {
  if (value.id >= model_.value_id_bound()) return nullptr;
  const std::pair key(value.id, question);
  if (!answers_.contains(key)) {
    const Values values = alike(model_.twin_of(value), question);
    if (question.kind == Asked::products) {
      measure_products(values, question.axis);
    } else if (question.kind == Asked::range || question.kind == Asked::best_range) {
      measure_ranges(values);
    } else {
      measure_channels(values, question.axis);
    }
  }
  const Bytes& bytes = answers_[key];
  if (bytes.view.empty()) return nullptr;
  last_answer_.resize(bytes.view.size() / sizeof(float));
  std::memcpy(last_answer_.data(), bytes.view.data(), bytes.view.size());
  bytes.release();
  return &last_answer_;
}

Calibrator::Values Calibrator::alike(const Value& asked, Question question) const {
  Values values;
  int64_t products = 0;
  const auto add = [&](const Value* value) {
    if (!value || value->constant || !is_real(value->facts.type) || value->facts.container ||
        !value->is_read() || answers_.contains({value->id, question}) ||
        part_played_by(*value) != part_played_by(asked) || (value == &asked) != values.empty())
      return;
    if (question.kind == Asked::products) {
      const int64_t length = length_of(*value, question.axis);
      if (length == 0 || length > longest_row_for_products ||
          (products > 0 && products + length * length > most_products_in_a_pass))
        return;
      products += length * length;
    }
    values.push_back(value);
  };
  if (asked.scope != model_.graph) return values;
  add(&asked);
  for (const Port& port : model_.graph->inputs) add(port.value);
  for (const Node* node : sorted_nodes(*model_.graph)) std::ranges::for_each(node->outputs, add);
  return values;
}

void Calibrator::run_pass(const Values& values, Take take) {
  if (values.empty()) return;
  Probe probe(runtime_, model_, values);
  for (size_t i = 0; i < files_.size(); ++i) {
    progress_(fmt::format("calibrating: sample {} of {}", i + 1, files_.size()));
    try {
      const std::vector<TensorPtr> tensors = probe.run(read_sample(model_, files_[i]).feed);
      for (size_t position = 0; position < tensors.size(); ++position)
        take(position, tensors[position]);
    } catch (const RuntimeError& error) {
      throw InputError(
          fmt::format("{}: the model does not run on it: {}", files_[i].string(), error.what()));
    }
  }
}

void Calibrator::keep(const Value& value, Question question, const std::vector<float>& numbers) {
  answers_[{value.id, question}] = store_.hold(
      Bytes::own({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)}));
}

void Calibrator::measure_ranges(const Values& values) {
  std::vector<RangeStatistics> all(values.size());
  run_pass(values, [&](size_t i, const TensorPtr& tensor) { all[i].add(*tensor); });
  for (size_t i = 0; i < values.size(); ++i) {
    keep(*values[i], {Asked::range}, all[i].range());
    keep(*values[i], {Asked::best_range}, all[i].best_range());
  }
}

void Calibrator::measure_channels(const Values& values, int64_t axis) {
  std::vector<ChannelStatistics> all(values.size());
  run_pass(values, [&](size_t i, const TensorPtr& tensor) { all[i].add(*tensor, axis); });
  for (size_t i = 0; i < values.size(); ++i) {
    const ChannelStatistics seen = all[i].is_sound ? std::move(all[i]) : ChannelStatistics{};
    const auto means = [&](const std::vector<double>& sums) {
      std::vector<float> numbers;
      for (const double sum : sums) numbers.push_back(static_cast<float>(sum / seen.count));
      return numbers;
    };
    keep(*values[i], {Asked::lowest, axis}, seen.lows);
    keep(*values[i], {Asked::highest, axis}, seen.highs);
    keep(*values[i], {Asked::mean, axis}, means(seen.sums));
    keep(*values[i], {Asked::mean_square, axis}, means(seen.squares));
  }
}

void Calibrator::measure_products(const Values& values, int64_t axis) {
  // The runtime's product is several times as fast as a portable one.
  Value result;
  const Node product{.op = Operator::get("Gemm"),
                     .outputs = {&result},
                     .attributes = {Attribute::of("transA", int64_t{1})}};
  const Node turn{.op = Operator::get("Transpose"),
                  .outputs = {&result},
                  .attributes = {Attribute::of("perm", std::vector<int64_t>{0, 2, 1})}};
  std::vector<std::vector<float>> sums(values.size());
  std::vector<double> counts(values.size());
  run_pass(values, [&](size_t i, const TensorPtr& tensor) {
    if (tensor->size() == 0) return;
    const int64_t at = axis < 0 ? axis + std::ssize(tensor->dims) : axis;
    const int64_t length = tensor->dims.at(at);
    const int64_t count = tensor->size() / length;
    const int64_t inner = element_count(std::span(tensor->dims).subspan(at + 1)).value_or(1);
    TensorPtr ordered = make_tensor(ElementType::float32, {count / inner, length, inner},
                                    converted(tensor, ElementType::float32)->data);
    if (inner > 1) ordered = runner_.run(turn, 13, std::array{ordered})[0];
    const TensorPtr rows = make_tensor(ElementType::float32, {count, length}, ordered->data);
    const std::vector<float> added =
        elements_of(*runner_.run(product, 13, std::array{rows, rows})[0]);
    sums[i].resize(added.size());
    std::ranges::transform(sums[i], added, sums[i].begin(), std::plus());
    counts[i] += static_cast<double>(count);
  });
  for (size_t i = 0; i < values.size(); ++i) {
    std::vector<float> means = std::move(sums[i]);
    for (float& each : means) each /= static_cast<float>(counts[i]);
    keep(*values[i], {Asked::products, axis}, means);
  }
}

}  // namespace rewrite
