#pragma once

#include "kernels/kit/element.h"

namespace rewrite::kernels {

constexpr int tile_side = 64;

template <class From, class To>
struct Transposition {
  const From* input;
  To* output;
  int64_t rows;
  int64_t columns;

  ANYWHERE int64_t tile_count() const {
    return ceil_div(rows, tile_side) * ceil_div(columns, tile_side);
  }
  ANYWHERE int64_t first_row(int64_t tile) const {
    return tile / ceil_div(columns, tile_side) * tile_side;
  }
  ANYWHERE int64_t first_column(int64_t tile) const {
    return tile % ceil_div(columns, tile_side) * tile_side;
  }
};

/// On the CPU. Tiles may run on different threads.
template <class From, class To>
void transpose_tile(const Transposition<From, To>& job, int64_t tile);

/// On a cudaStream_t. Throws if the launch fails.
template <class From, class To>
void launch_transposition(const Transposition<From, To>& job, void* stream);

}  // namespace rewrite::kernels
