#pragma once

#include <set>

#include "src/pipeline/rewriting.h"

namespace rewrite {

/// A place that `--quantize` or `--float16` narrows as a whole.
struct NarrowingSite {
  /// Its nodes, which have these ids in every run of a task.
  std::vector<uint32_t> nodes;
  /// Sites of one kind play the same part in their layers.
  std::string kind;
  std::string name;
  /// What is lost by leaving it wide: the bytes of its weights, and a little for its Casts.
  int64_t worth = 0;
};

struct Narrowed {
  std::vector<NarrowingSite> sites;
  /// The nodes that stay in float for a reason of their own.
  std::map<std::string, std::vector<std::string>> wide;
  std::vector<std::string> trades;
};

/// Narrows a model that has been rewritten, but for the nodes with these ids.
Narrowed narrow(const Task& task, Rewriting& rewriting, const std::set<uint32_t>& spared);

}  // namespace rewrite
