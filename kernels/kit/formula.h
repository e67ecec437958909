#pragma once

#include <optional>
#include <vector>

#include "kernels/kit/bounds.h"
#include "kernels/kit/functions.h"

// What `rewrite kernels` writes for each operator is a struct with
//
//   Inputs, Outputs     their Types
//   reductions, cells   counts
//   filled_before(stage)   how many cells hold something then
//   fold(stage)         how the terms of a stage are reduced
//   signature()
//   step<Stage>(scalars, cell, out)
//
// Each reduction has a stage, whose step returns its term for one element. One more stage sets
// `out`. The cells of an element are its inputs, and then what stages keep for later ones.
namespace rewrite::kernels {

/// What is the same along a row.
struct Scalars {
  float attributes[max_attributes];
  float folded[max_reductions];
  /// Added to a product, it changes nothing but keeps the compiler from fusing that product with a
  /// later sum. Fused, `x * x - x * x` is not 0.
  float minus_zero = -0.0F;
};

/// A set of inputs, one bit each.
using InputSet = uint32_t;

struct Signature {
  struct Attribute {
    const char* name;
    std::optional<float> fallback;
  };
  struct Output {
    InputSet reads;
    /// Those that reach it through no reduction, and so give it its last axis.
    InputSet reads_directly;
    /// That of its constants.
    int least_rank;
    bool drops_axis;
  };
  struct Reduction {
    Fold fold;
    InputSet reads_directly;
    /// How many cells hold something after its stage.
    int cells;
  };

  const char* domain;
  const char* name;
  std::vector<Attribute> attributes;
  std::vector<Output> outputs;
  std::vector<Reduction> reductions;
};

template <class... T>
std::vector<Element> elements_of(Types<T...> /*types*/) {
  return {element_of<T>...};
}

/// Calls `visit` with each number below `Count` as a constant.
template <int Count, class Visit>
ANYWHERE void for_each_stage([[maybe_unused]] const Visit& visit) {
  if constexpr (Count > 0) {
    for_each_stage<Count - 1>(visit);
    visit(std::integral_constant<int, Count - 1>{});
  }
}

}  // namespace rewrite::kernels
