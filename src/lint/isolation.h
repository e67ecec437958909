#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <vector>

namespace rewrite {

/// Asked before each step that might crash. It says no to those that have.
using MayRun = absl::FunctionRef<bool()>;

/// Runs `count` repeatable tasks in processes of their own, one for each core, since ONNX Runtime
/// crashes on some odd inputs. A task that crashes is run again without the step at fault.
/// A task has no result if it keeps crashing or takes more than `seconds` of processor time.
std::vector<std::optional<std::string>> run_isolated(
    size_t count, int seconds, absl::FunctionRef<std::string(size_t, MayRun)> task,
    absl::FunctionRef<void(size_t)> on_done);

/// While one lives, a step that takes this much CPU time is ended as if it had crashed.
class StepLimit {
 public:
  explicit StepLimit(int seconds) { set(seconds); }
  ~StepLimit() { set(0); }
  StepLimit(const StepLimit&) = delete;
  StepLimit& operator=(const StepLimit&) = delete;

 private:
  static void set(int seconds);
};

}  // namespace rewrite
