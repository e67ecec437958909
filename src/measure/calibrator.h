#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <map>

#include "interpreter/analysis/calibration.h"
#include "src/measure/feeds.h"
#include "src/model/tensor_store.h"
#include "src/runtime/node_runner.h"

namespace rewrite {

/// Answers what rules ask of a model's values, by running it on samples one at a time. One pass
/// serves all the values that play the same part as the one that was asked about.
class Calibrator final : public Calibration {
 public:
  using Progress = std::function<void(std::string_view)>;

  /// Questions are about the values of this model, or those of the same ids in its snapshots.
  Calibrator(const Runtime& runtime, Model model, std::vector<Path> files, Progress progress);

  /// Throws InputError for a sample that the model does not run on.
  const std::vector<float>* answer(const Value& value, Question question) override;

 private:
  using Values = std::vector<const Value*>;
  using Take = absl::FunctionRef<void(size_t position, const TensorPtr&)>;

  Values alike(const Value& value, Question question) const;
  void run_pass(const Values& values, Take take);
  void measure_ranges(const Values& values);
  void measure_channels(const Values& values, int64_t axis);
  void measure_products(const Values& values, int64_t axis);
  void keep(const Value& value, Question question, const std::vector<float>& numbers);

  const Runtime& runtime_;
  Model model_;
  std::vector<Path> files_;
  Progress progress_;
  TensorStore store_;
  NodeRunner runner_;
  /// Empty bytes where there is no answer.
  std::map<std::pair<uint32_t, Question>, Bytes> answers_;
  std::vector<float> last_answer_;
};

}  // namespace rewrite
