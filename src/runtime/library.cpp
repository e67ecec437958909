#include "src/runtime/library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "interpreter/codec/libonnx.h"
#include "interpreter/facts/schema.h"
#include "interpreter/graph/error.h"
#include "src/model/files.h"
#include "src/runtime/session.h"

namespace rewrite {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view library_name = "libonnxruntime.so";
constexpr std::string_view cure =
    "run `pip install --upgrade onnxruntime`, or name a libonnxruntime.so with --runtime or "
    "REWRITE_RUNTIME";

struct Registry {
  std::mutex mutex;
  Path expected;
  /// By the file, and by each choice that has led to it.
  std::map<Path, const Runtime*> loaded;
};

Registry& registry() {
  // Never destroyed: sessions in other static objects may outlive it.
  static auto* const instance = new Registry;
  return *instance;
}

constexpr const char* telemetry_switch = "ORT_DISABLE_TELEMETRY";

/// The runtime reads its switch as it starts. The process may be someone else's, who gets their own
/// setting back.
class WithoutTelemetry {
 public:
  WithoutTelemetry() {
    if (const char* setting = std::getenv(telemetry_switch)) before_ = setting;
    if (before_ != "1") disable_telemetry();
  }
  ~WithoutTelemetry() {
    if (!before_) unsetenv(telemetry_switch);
    if (before_ && before_ != "1") setenv(telemetry_switch, before_->c_str(), 1);
  }
  WithoutTelemetry(const WithoutTelemetry&) = delete;
  WithoutTelemetry& operator=(const WithoutTelemetry&) = delete;

 private:
  std::optional<std::string> before_;
};

/// The newest in a folder, or in that of the Python package. Empty if there is none.
Path library_in(const Path& folder) {
  Path newest;
  std::error_code ignored;
  for (const Path& each : {folder, folder / "capi"}) {
    for (const auto& entry : fs::directory_iterator(each, ignored)) {
      if (entry.path().filename().string().starts_with(library_name) &&
          entry.is_regular_file(ignored) && strverscmp(entry.path().c_str(), newest.c_str()) > 0)
        newest = entry.path();
    }
  }
  return newest;
}

Path installed_library(const Path& expected) {
  const Path folder = own_folder();
  // As a wheel, a conda package and a build from source have it.
  for (const Path& each :
       {expected, folder / "../onnxruntime", Path(REWRITE_DEFAULT_RUNTIME), folder / "../lib"}) {
    if (Path found = each.empty() ? Path() : library_in(each); !found.empty()) return found;
  }
  throw InputError(
      fmt::format("ONNX Runtime is needed, and none is installed beside this program; {}", cure));
}

const Runtime* load(const Path& file) {
  const WithoutTelemetry quiet;
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle) throw InputError(fmt::format("cannot load ONNX Runtime: {}; {}", dlerror(), cure));
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"));
  if (!entry)
    throw InputError(fmt::format("{}: this is not ONNX Runtime; {}", file.string(), cure));
  auto runtime = std::make_unique<Runtime>();
  runtime->path = file;
  runtime->version = entry()->GetVersionString();
  int major = 0;
  std::sscanf(runtime->version.c_str(), "%d.%d", &major, &runtime->minor);
  if (std::pair(major, runtime->minor) >= std::pair(1, oldest_runtime))
    runtime->api = entry()->GetApi(oldest_runtime);
  if (!runtime->api) {
    throw InputError(fmt::format("{}: this is ONNX Runtime {}, and 1.{} or newer is needed; {}",
                                 file.string(), runtime->version, oldest_runtime, cure));
  }
  return runtime.release();
}

}  // namespace

void disable_telemetry() { setenv(telemetry_switch, "1", 1); }

const Runtime& Runtime::open(const Path& choice) {
  const char* variable = std::getenv("REWRITE_RUNTIME");
  const Path named = choice.empty() && variable ? variable : choice;
  Registry& known = registry();
  const std::scoped_lock lock(known.mutex);
  const Runtime*& chosen = known.loaded[named.empty() ? named : fs::absolute(named)];
  if (chosen) return *chosen;
  std::error_code error;
  const Path file = fs::canonical(named.empty()             ? installed_library(known.expected)
                                  : fs::is_directory(named) ? library_in(named)
                                                            : named,
                                  error);
  if (error)
    throw InputError(fmt::format("{}: there is no ONNX Runtime here; {}", named.string(), cure));
  const Runtime*& same_file = known.loaded[file];
  if (!same_file) same_file = load(file);
  return *(chosen = same_file);
}

void Runtime::expect_in(const Path& folder) {
  const std::scoped_lock lock(registry().mutex);
  registry().expected = folder;
}

OrtEnv* Runtime::environment() const {
  std::call_once(started_, [&] {
    const std::scoped_lock lock(registry().mutex);
    const WithoutTelemetry quiet;
    if (OrtStatus* status = api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "rewrite", &environment_))
      throw InputError(
          fmt::format("{}: cannot start it: {}", path.string(), api->GetErrorMessage(status)));
  });
  return environment_;
}

int64_t Runtime::newest_opset() const {
  // It has no call that tells.
  std::call_once(probed_, [&] {
    for (newest_opset_ = rewrite::newest_opset(); newest_opset_ > 1; --newest_opset_) {
      try {
        Session::from_bytes(
            *this, parse_model_text(fmt::format("<ir_version: 10, opset_import: [\"\": {}]> g "
                                                "(float x) => (float y) {{ y = Neg(x) }}",
                                                newest_opset_),
                                    0));
        return;
      } catch (const RuntimeError&) {
        continue;
      }
    }
  });
  return newest_opset_;
}

}  // namespace rewrite
