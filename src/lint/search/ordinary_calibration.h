#pragma once

#include <cmath>

#include "interpreter/analysis/calibration.h"

namespace rewrite {

/// The statistics that lint takes a graph's values to have: those of its ordinary inputs, and wider
/// ones for what is computed. As in a real run, a value that a rule has made has none.
class OrdinaryCalibration final : public Calibration {
 public:
  /// The model's values so far are those that it answers for.
  void attach(Model& model) {
    model.calibration = this;
    id_bound_ = model.value_id_bound();
  }

  const std::vector<float>* answer(const Value& value, Question question) override {
    using enum Question::Kind;
    if (value.id >= id_bound_ || !is_real(value.facts.type)) return nullptr;
    const float reach = value.producer ? 16 : 4;
    numbers_ = {-reach, reach};
    if (question.kind == range || question.kind == best_range) return &numbers_;
    const Shape shape = value.facts.shape.value_or(Shape{});
    const int64_t axis = question.axis < 0 ? question.axis + std::ssize(shape) : question.axis;
    if (axis < 0 || axis >= std::ssize(shape)) return nullptr;
    const Dim& size = shape[axis];
    if (!size.is_constant() || size.value() == 0 || size.value() > longest_axis) return nullptr;
    const auto count = static_cast<size_t>(size.value());
    numbers_.assign(question.kind == products ? count * count : count, 0);
    for (size_t i = 0; i < count && question.kind != mean; ++i) {
      // Channels differ, so that a rule which mixes them up is caught.
      const float own = i % 3 == 1 ? 4 * reach : reach;
      numbers_[question.kind == products ? i * (count + 1) : i] = question.kind == lowest ? -own
                                                                  : question.kind == highest
                                                                      ? own
                                                                      : own * own / 9;
    }
    return &numbers_;
  }

 private:
  static constexpr int64_t longest_axis = 1024;

  uint32_t id_bound_ = 0;
  std::vector<float> numbers_;
};

}  // namespace rewrite
