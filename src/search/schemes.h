#pragma once

#include <functional>
#include <vector>

#include "src/measure/feeds.h"
#include "src/measure/timing.h"
#include "src/runtime/library.h"
#include "src/search/sites.h"

// What each rule of `--quantize` would do at each of its sites, taken alone.
namespace rewrite {

struct Scheme {
  /// Null where the site stays wide.
  const Rule* rule = nullptr;
  /// By the cost model, in multiply-adds of float.
  double time = 0;
  double bytes = 0;
  /// The mean square of the error of the site's own result, as a share of that result's.
  double local_harm = 0;
};

/// Times a scheme on this many threads, as a share of the wide form's time. Empty if it cannot.
using SchemeTrial = std::function<std::optional<double>(int threads, Seconds patience)>;
/// The measured time of a kind of scheme, or nothing where the cost model is to serve.
using SchemeTimer = std::function<std::optional<double>(const std::string&, const SchemeTrial&)>;

/// For each site the schemes that can be built, and last the wide one. Without a sample nothing is
/// built or run, so only the times are known. The model gains nodes that are never linked.
std::vector<std::vector<Scheme>> weigh_schemes(
    std::span<const RuleSite> sites, Catalog& catalog, Folder& folder, const Runtime& runtime,
    const Sample* sample, const SchemeTimer& timer,
    const std::function<void(std::string_view)>& progress);

}  // namespace rewrite
