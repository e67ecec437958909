#pragma once

#include <absl/functional/function_ref.h>

#include "interpreter/facts/catalog.h"
#include "interpreter/graph/hash_map.h"

namespace rewrite {

/// A node that computes in float and stays so.
struct WideNode {
  const Node* node;
  std::string reason;
};

struct HalfPlan {
  std::vector<Node*> narrowed;
  std::vector<WideNode> wide;
  /// The masks of fused attention that may lie below the range of float16.
  HashSet<std::pair<const Node*, size_t>> deep_masks;
};

/// Decides which nodes go to float16. The model needs its facts.
HalfPlan plan_float16(Catalog& catalog);

struct HalfConversion {
  int64_t floored_masks = 0;
};

/// Converts the plan's nodes, and puts Casts between them and the rest, which the passes then fold
/// into the weights. The model must be inferred again.
HalfConversion convert_to_float16(Catalog& catalog, const HalfPlan& plan, bool with_interface);

/// Whether an input or output of a narrowed node becomes float16.
bool narrows_input(const Node& node, size_t index, Catalog& catalog);
bool narrows_output(const Node& node, size_t index, Catalog& catalog);

}  // namespace rewrite
