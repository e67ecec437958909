#include "rewrite/rewrite.h"

#include <ranges>

#include "interpreter/codec/encode.h"
#include "src/api/errors.h"
#include "src/inspect/comparison.h"
#include "src/inspect/inspection.h"
#include "src/model/save.h"
#include "src/packs/pack_files.h"
#include "src/pipeline/pipeline.h"
#include "src/report/report.h"

namespace rewrite {

struct Packs::Contents : RuleSet {};
struct Report::Contents : Summary {};

struct Access {
  static const RuleSet& rules(const Packs& packs) {
    if (!packs.contents_) throw InputError("these packs were never loaded");
    return *packs.contents_;
  }

  static const Summary& summary(const Report& report) {
    static const Summary nothing;
    return report.contents_ ? *report.contents_ : nothing;
  }

  static Report report(Summary summary) {
    Report report;
    report.contents_ = std::make_shared<const Report::Contents>(std::move(summary));
    return report;
  }
};

Packs Packs::built_in() { return load({}, true); }

Packs Packs::load(const std::vector<std::filesystem::path>& paths, bool with_built_in) {
  return load(paths, with_built_in, {});
}

Packs Packs::load(const std::vector<std::filesystem::path>& paths, bool with_built_in,
                  const std::vector<std::string>& texts) {
  Packs packs;
  packs.contents_ = with_public_errors([&] {
    return std::make_shared<const Contents>(load_sound_packs(
        {.paths = paths, .with_built_in = with_built_in, .texts = texts, .may_outline = true}));
  });
  return packs;
}

int64_t Report::nodes_before() const { return total(Access::summary(*this).operators_before); }
int64_t Report::nodes_after() const { return total(Access::summary(*this).operators_after); }
std::string Report::text(bool colour) const { return text_report(Access::summary(*this), colour); }
std::string Report::json() const { return json_report(Access::summary(*this)); }
std::string Report::html() const { return html_report(Access::summary(*this)); }

std::map<std::string, int64_t> Report::rewrites() const {
  std::map<std::string, int64_t> counts;
  for (const Summary::Fired& fired : Access::summary(*this).fired)
    counts[fired.description.id] = fired.count;
  return counts;
}

std::vector<std::string> Report::warnings() const {
  std::vector<std::string> texts;
  for (const Diagnostic& warning : Access::summary(*this).warnings) texts.push_back(warning.text());
  return texts;
}

Report rewrite_file(const Packs& packs, const std::filesystem::path& input,
                    const std::filesystem::path& output, const Options& options) {
  return with_public_errors([&] {
    ModelSource source = ModelSource::from_file(input);
    std::optional<StagedModel> staged;
    if (has_extension(output, ".onnxtxt"))
      throw InputError(output.string() +
                       ": models are written in binary only, as ONNX text would lose data");
    if (!output.empty()) staged.emplace(output);
    Summary summary = run_pipeline(Access::rules(packs), source, options, [&](const Model& model) {
      if (!staged)
        return static_cast<int64_t>(
            encode_model(model, {.pack_functions = !options.no_definitions}).size());
      SaveOptions save{.pack_functions = !options.no_definitions};
      for (const Path& file : source.store().files() | std::views::keys) {
        save.spared.push_back(file);
        if (is_same_file(file, output))
          throw InputError(output.string() + ": this file holds the weights of the input");
      }
      save.external_data = options.external_data || !save.spared.empty();
      // A model that is being replaced gives up its data file.
      if (std::filesystem::absolute(input).lexically_normal() ==
          std::filesystem::absolute(output).lexically_normal())
        save.spared.clear();
      save.spared.push_back(input);
      staged->write(model, save);
      return staged->size();
    });
    if (staged) {
      staged->commit();
      summary.output = output.string();
      summary.data_file = staged->data_path().string();
    }
    return Access::report(std::move(summary));
  });
}

Report rewrite_bytes(const Packs& packs, std::string_view input, std::string& output,
                     const Options& options) {
  return with_public_errors([&] {
    if (options.external_data) throw InputError("external data needs a file to go to");
    ModelSource source = ModelSource::from_bytes({input, nullptr});
    std::string bytes;
    Summary summary = run_pipeline(Access::rules(packs), source, options, [&](const Model& model) {
      const wire::Writer encoded = encode_model(model, {.pack_functions = !options.no_definitions});
      if (encoded.size() > max_model_bytes)
        throw InputError("the result passes protobuf's limit of 2 GiB; write it to a file");
      bytes = encoded.flatten();
      return std::ssize(bytes);
    });
    output = std::move(bytes);
    summary.is_in_memory = true;
    return Access::report(std::move(summary));
  });
}

Account inspect_file(const std::filesystem::path& model, bool with_patterns) {
  return with_public_errors([&] {
    ModelSource source = ModelSource::from_file(model);
    const Inspection inspection = inspect(source, with_patterns);
    return Account{inspection_text(inspection), inspection_json(inspection)};
  });
}

Account compare_files(const std::filesystem::path& first, const std::filesystem::path& second,
                      const Options& options) {
  return with_public_errors([&] {
    std::array sources{ModelSource::from_file(first), ModelSource::from_file(second)};
    const ModelComparison comparison = compare_models(sources, options);
    return Account{comparison_text(comparison), comparison_json(comparison),
                   !comparison.difference.empty()};
  });
}

std::string_view version() { return REWRITE_VERSION; }

}  // namespace rewrite
