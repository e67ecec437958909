#pragma once

#include <functional>
#include <vector>

#include "src/measure/feeds.h"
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

/// For each site the schemes that can be built, and last the wide one. Without a sample nothing is
/// built or run, so only the times are known. The model gains nodes that are never linked.
std::vector<std::vector<Scheme>> weigh_schemes(
    std::span<const RuleSite> sites, Catalog& catalog, Folder& folder, const Runtime& runtime,
    const Sample* sample, const std::function<void(std::string_view)>& progress);

}  // namespace rewrite
