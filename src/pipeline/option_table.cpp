#include "src/pipeline/option_table.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "interpreter/graph/error.h"

namespace rewrite {
namespace {

constexpr std::string_view rules = "Choosing rules";
constexpr std::string_view model = "Preparing the model";
constexpr std::string_view output = "Output";
constexpr std::string_view checking = "Checking";

constexpr std::string_view interface = "Changing the interface";
constexpr std::string_view tuning = "Tuning";
constexpr std::string_view numbers = "Smaller numbers";
constexpr OptionSpec::Use late = OptionSpec::Use::output;
constexpr OptionSpec::Use compares = OptionSpec::Use::check;

constexpr OptionSpec table[]{
    {"target", &Options::targets, "NAME", rules,
     "onnxruntime, cuda, openvino, opencv, tract, tensorrt or a pack's own"},
    {"numerics", &Options::numerics, "LEVEL", rules,
     "exact, close (default) or lossy: how far results may move"},
    {"only", &Options::only, "X", rules,
     "Run only these rules and passes: an id, a glob or kind:fuse"},
    {"disable", &Options::disable, "X", rules, "Leave these rules and passes out"},
    {"keep", &Options::keep, "NAME", rules, "Leave this node or value as it is: a name or a glob"},
    {"set", &Options::set, "NAME=VALUE", rules, "Give a pack's parameter another value"},
    {"max-rewrites", &Options::max_rewrites, "N", rules, "Stop early, to bisect", late},
    {"opset", &Options::opset, "N", model,
     "Convert to an older opset, or to a newer one for its fusions"},

    {"trust-dim-names", &Options::trust_dim_names, "", model,
     "Take input axes of one name to have one size"},
    {"inline-functions", &Options::inline_functions, "", model,
     "Replace calls of the model's functions with their bodies"},
    {"unroll", &Options::unroll, "N", model,
     "Write out each Loop that has a constant count of at most N trips"},
    {"input-shape", &Options::input_shapes, "NAME=1,3,224,224", interface,
     "Fix the shape of an input"},
    {"dim", &Options::dims, "NAME=SIZE", interface, "Fix a symbolic dimension"},
    {"from", &Options::from, "NAME", interface,
     "Make this value an input, and drop what is above it"},
    {"to", &Options::to, "NAME", interface, "Make this value an output, and drop what is below it"},
    {"expose", &Options::expose, "NAME", interface, "Add an output: a name or a glob"},
    {"rename", &Options::rename, "OLD=NEW", interface, "Give a value another name"},
    {"input-type", &Options::input_types, "NAME=int32", interface,
     "Give an input another element type"},
    {"drop-unused-inputs", &Options::drop_unused_inputs, "", interface,
     "Remove the inputs that nothing reads"},
    {"freeze-initializers", &Options::freeze_initializers, "", interface,
     "Make constants of weights that are listed as inputs"},
    {"quantize", &Options::quantize, "SCHEME", numbers,
     "int8, int4, or qdq for standard operators only"},
    {"calibrate", &Options::calibrate, "PATH", numbers,
     "Learn from these .npz files, or a folder of them", late},
    {"float16", &Options::float16, "", numbers,
     "Convert weights and computation, but not the interface", late},
    {"float16-io", &Options::float16_io, "", numbers, "Convert the interface too", late},
    {"max-error", &Options::max_error, "E", numbers,
     "Leave nodes wide until no output moves by more than this share", late},
    {"max-growth", &Options::max_growth, "AMOUNT", output,
     "How much the file may grow: 64MiB, 50% or unlimited (default 2% and 1 MiB)"},
    {"max-fold-bytes", &Options::max_fold_bytes, "N", output,
     "The largest constant that folding may make from smaller ones (default 1048576)"},
    {"external-data", &Options::external_data, "", output,
     "Put the weights in a data file beside the model", late},
    {"no-definitions", &Options::no_definitions, "", output,
     "Do not store the functions that define fused and declared operators", late},
    {"check", &Options::check, "", checking,
     "Run both models in ONNX Runtime; write nothing if they differ", late},
    {"inputs", &Options::input_files, "FILE.npz", checking,
     "Check on these arrays and not on seeded ones", compares},
    {"tolerance", &Options::tolerance, "T", checking,
     "How far an output may move, as a share of its size", compares},
    {"bench", &Options::bench, "", checking, "Time both models in ONNX Runtime", late},
    {"bench-dim", &Options::bench_dims, "NAME=SIZE", checking,
     "Time them at this size of a symbolic dimension", late},
    {"bench-threads", &Options::bench_threads, "N", checking,
     "Time them on this many threads (default 1; 0 for all)", late},
    {"tune", &Options::tune, "", tuning, "Time equal forms in ONNX Runtime, and keep the fastest",
     late},
    {"tune-time", &Options::tune_time, "SECONDS", tuning, "The longest that may take (default 120)",
     late},
    {"tuning", &Options::tuning, "FILE", tuning,
     "Replay the decisions in this file; --tune writes it if it is not there", late},
    {"runtime", &Options::runtime, "FILE", checking, "The libonnxruntime.so that folds and checks"},
};

template <class T>
concept Map = requires { typename T::mapped_type; };

// Each returns whether the text is a value of the type.

bool read(std::string_view /*text*/, bool& on) { return on = true; }
bool read(std::string_view text, std::string& value) { return value = text, true; }
bool read(std::string_view text, std::filesystem::path& value) { return value = text, true; }
template <class Text>
bool read(std::string_view text, std::vector<Text>& all) {
  return all.emplace_back(text), true;
}
bool read(std::string_view text, std::optional<int64_t>& number) {
  return absl::SimpleAtoi(text, &number.emplace());
}
bool read(std::string_view text, std::optional<double>& number) {
  return absl::SimpleAtod(text, &number.emplace());
}
bool read(std::string_view text, int64_t& size) {
  return absl::SimpleAtoi(text, &size) && size >= 0;
}

bool read(std::string_view text, std::vector<int64_t>& sizes) {
  if (text.find_first_not_of(' ') == std::string_view::npos) return true;
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    if (!read(part, sizes.emplace_back())) return false;
  }
  return true;
}

/// A name in a model may hold a `=` of its own, as may the value of a parameter.
template <Map Entries>
bool read(std::string_view text, Entries& entries, bool names_a_parameter = false) {
  typename Entries::mapped_type value{};
  constexpr bool is_text = std::is_same_v<decltype(value), std::string>;
  const size_t equals = names_a_parameter ? text.find('=') : text.rfind('=');
  if (equals == std::string_view::npos || !read(text.substr(equals + 1), value)) return false;
  const auto entry = entries.try_emplace(std::string(text.substr(0, equals)), value).first;
  if (entry->second != value)
    throw InputError(fmt::format("\"{}\" is given two different {}", entry->first,
                                 is_text ? "values" : "sizes"));
  return true;
}

}  // namespace

bool OptionSpec::is_repeatable() const {
  return std::visit(
      []<class T>(T Options::* /*member*/) {
        return Map<T> || requires(T all) { all.emplace_back(); };
      },
      member);
}

void OptionSpec::apply(Options& options, const std::string& text) const {
  if (member == decltype(member)(&Options::set)
          ? read(text, options.set, true)
          : std::visit([&](auto field) { return read(text, options.*field); }, member))
    return;
  const std::string_view wanted = is_repeatable() ? value
                                  : value == "N"  ? "a whole number"
                                                  : "a number";
  throw InputError(fmt::format("--{} {}: write {}", name, text, wanted));
}

std::span<const OptionSpec> option_table() { return table; }

}  // namespace rewrite
