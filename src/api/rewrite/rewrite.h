#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#define REWRITE_API __attribute__((visibility("default")))

/// Rewrites ONNX models from YAML rules. Calls may run on several threads and share their `Packs`.
namespace rewrite {

/// The only exception that these functions throw, apart from `std::bad_alloc`.
class REWRITE_API Error : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    /// A failed check, an `error:` rule, or rules that never end.
    finding = 1,
    /// Bad options, or input that cannot be read.
    bad_input = 2,
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Each of these is the command-line option of the same name.
struct Options {
  std::vector<std::string> only;
  std::vector<std::string> disable;
  std::vector<std::string> keep;
  /// "exact", "close" or "lossy".
  std::string numerics = "close";
  /// Empty, or one more of `targets`.
  std::string target;
  std::optional<int64_t> opset;
  std::map<std::string, std::vector<int64_t>> input_shapes;
  std::map<std::string, int64_t> dims;
  bool inline_functions = false;
  bool no_definitions = false;
  bool external_data = false;
  bool check = false;
  std::filesystem::path inputs;
  std::optional<int64_t> max_rewrites;
  std::optional<int64_t> max_fold_bytes;
  /// Hears what a long run is doing. An exception from it ends the run, and is passed on.
  std::function<void(std::string_view)> progress;
  std::vector<std::string> targets;
  /// Values for the packs' parameters, as text.
  std::map<std::string, std::string> set;
  bool trust_dim_names = false;
  /// Such as "1000000", "64MiB", "50%" or "unlimited".
  std::string max_growth;
  std::optional<double> tolerance;
  std::filesystem::path runtime;
  std::optional<int64_t> unroll;
  bool bench = false;
  std::map<std::string, int64_t> bench_dims;
  std::optional<int64_t> bench_threads;
  /// "int8", "int4", "qdq", or the NAME of a pack's target `quantize-NAME`.
  std::string quantize;
  bool float16 = false;
  bool float16_io = false;
  std::optional<double> max_error;
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::vector<std::string> expose;
  std::map<std::string, std::string> rename;
  std::map<std::string, std::string> input_types;
  bool drop_unused_inputs = false;
  bool freeze_initializers = false;
  /// Further files like `inputs`.
  std::vector<std::filesystem::path> input_files;
  /// In place of `inputs`: for each input, the bytes of an .npy file.
  std::map<std::string, std::string> input_arrays;
  /// The process ends after the call, so the time to free the graph is saved.
  bool exit_follows = false;
  /// `.npz` files, or folders of them.
  std::vector<std::filesystem::path> calibrate;
  bool tune = false;
  std::optional<double> tune_time;
  std::filesystem::path tuning;
};

/// Loaded rule packs. Copies share them.
class REWRITE_API Packs {
 public:
  static Packs built_in();
  /// Files, or folders of `.yaml` files.
  static Packs load(const std::vector<std::filesystem::path>& paths, bool with_built_in = false);
  /// With further packs, each given as its YAML.
  static Packs load(const std::vector<std::filesystem::path>& paths, bool with_built_in,
                    const std::vector<std::string>& texts);

 private:
  friend struct Access;
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// What a run did. Node counts include subgraphs and leave out Constant nodes.
class REWRITE_API Report {
 public:
  int64_t nodes_before() const;
  int64_t nodes_after() const;
  /// How often each rule or pass fired, for those that did.
  std::map<std::string, int64_t> rewrites() const;
  std::vector<std::string> warnings() const;

  std::string text(bool colour = false) const;
  std::string json() const;
  std::string html() const;

 private:
  friend struct Access;
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// The output appears whole or not at all. An empty `output` makes it a dry run.
REWRITE_API Report rewrite_file(const Packs& packs, const std::filesystem::path& input,
                                const std::filesystem::path& output, const Options& options = {});

/// For a model that has no external data. `output` is left as it is on failure.
REWRITE_API Report rewrite_bytes(const Packs& packs, std::string_view input, std::string& output,
                                 const Options& options = {});

/// What `inspect` or `compare` prints, in both of its formats.
struct Account {
  std::string text;
  std::string json;
  /// Of a comparison.
  bool differ = false;
};

REWRITE_API Account inspect_file(const std::filesystem::path& model, bool with_patterns = false);

/// Of the options it reads those for the check, and the ones that fix sizes.
REWRITE_API Account compare_files(const std::filesystem::path& first,
                                  const std::filesystem::path& second, const Options& options = {});

REWRITE_API std::string_view version();

}  // namespace rewrite
