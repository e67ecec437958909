#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

struct OrtApi;
struct OrtEnv;

namespace rewrite {

/// The minor version of the oldest release of ONNX Runtime 1 that will do.
constexpr int oldest_runtime = 23;

/// Turns the runtime's telemetry off for the whole process. Call it before any thread starts.
void disable_telemetry();

/// A release of ONNX Runtime. It is loaded on first need, and stays.
class Runtime {
 public:
  /// `choice` is its library, or the folder that holds it. If that is empty it is the one that
  /// REWRITE_RUNTIME names, or else the one installed beside this program. Throws InputError.
  static const Runtime& open(const std::filesystem::path& choice);
  /// Names the place that is tried first for the one installed beside this program.
  static void expect_in(const std::filesystem::path& folder);

  /// Such as "1.32.0".
  std::string version;
  /// The 32 of that.
  int minor = 0;
  std::filesystem::path path;
  const OrtApi* api = nullptr;

  /// Made on first need, which takes a while.
  OrtEnv* environment() const;
  /// The newest of ONNX's opsets that both it and this program know.
  int64_t newest_opset() const;

 private:
  mutable std::once_flag started_;
  mutable OrtEnv* environment_ = nullptr;
  mutable std::once_flag probed_;
  mutable int64_t newest_opset_ = 0;
};

}  // namespace rewrite
