#pragma once

#include "src/measure/feeds.h"
#include "src/model/staged_file.h"
#include "src/pipeline/choice_search.h"
#include "src/search/schemes.h"

namespace rewrite {

/// `--tune` and `--tuning`: decisions by the clock, or from the file that holds them.
class Tuner {
 public:
  /// Reads the file, or makes sure that it can be written. Throws InputError.
  explicit Tuner(const Task& task);

  /// With the model as the ordinary rules leave it. Throws InputError if the file is for another.
  void begin(const Model& model);
  /// For the search of `--quantize`.
  SchemeTimer scheme_timer();
  /// `given` is the sample of `--inputs`, and `reference` that of the check; either may be null.
  /// Throws Error.
  Summary::Tuning make_choices(Rewriting& rewriting, const Sample* given,
                               const Reference* reference);
  /// Puts new decisions in their file.
  void finish();

 private:
  void search(Rewriting& rewriting, const Sample* given, const Reference* reference,
              Summary::Tuning& result);
  void take(Rewriting& rewriting, const Decisions::Step& step, Summary::Tuning& result) const;

  const Task& task_;
  bool replays_ = false;
  Decisions decisions_;
  std::optional<StagedFile> file_;
  Seconds time_left_;
};

}  // namespace rewrite
