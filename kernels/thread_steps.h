#pragma once

#include "kernels/broadcast.h"

// What each CUDA thread does. The same source runs on the host in the tests.
namespace rewrite::kernels {

constexpr int block_threads = 256;
/// Larger problems loop over the grid.
constexpr int64_t max_blocks = 1 << 30;

ANYWHERE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class T>
int64_t elementwise_blocks(const Broadcast& plan) {
  return std::min(ceil_div(ceil_div(plan.count, lanes_of<T>), block_threads), max_blocks);
}

/// Loads `Count` elements in one access if their address allows it.
template <int Count, class T>
ANYWHERE Packed<T, Count> load_run(const T* from, int64_t stride) {
  if (stride == 1 && is_aligned(from, sizeof(T) * Count))
    return *reinterpret_cast<const Packed<T, Count>*>(from);
  Packed<T, Count> packed;
  for (int lane = 0; lane < Count; ++lane) packed.lanes[lane] = from[lane * stride];
  return packed;
}

template <int Count, class T>
ANYWHERE void store_run(T* to, const Packed<T, Count>& packed) {
  if (is_aligned(to, sizeof(T) * Count)) {
    *reinterpret_cast<Packed<T, Count>*>(to) = packed;
    return;
  }
  for (int lane = 0; lane < Count; ++lane) to[lane] = packed.lanes[lane];
}

template <class Op, int Count, class T>
ANYWHERE void compute_run(const Broadcast& plan, const Broadcast::Operands<T>& operands,
                          int64_t first, const int64_t (&offsets)[max_inputs]) {
  Packed<T, Count> in[max_inputs] = {};
  for (int input = 0; input < Op::arity; ++input)
    in[input] = load_run<Count>(operands.inputs[input] + offsets[input], plan.strides[input][0]);
  Packed<T, Count> out;
  for (int lane = 0; lane < Count; ++lane) {
    out.lanes[lane] = narrow<T>(
        Op::apply(widen(in[0].lanes[lane]), widen(in[1].lanes[lane]), widen(in[2].lanes[lane])));
  }
  store_run<Count>(operands.output + first, out);
}

/// A thread takes 16 bytes of the output at a time; one by one where they cross the end of a row.
template <class Op, class T>
ANYWHERE void elementwise_step(const Broadcast& plan, const Broadcast::Operands<T>& operands,
                               int64_t thread, int64_t threads) {
  constexpr int lanes = lanes_of<T>;
  for (int64_t first = thread * lanes; first < plan.count; first += threads * lanes) {
    int64_t offsets[max_inputs];
    if (plan.locate(first, offsets) + lanes <= plan.sizes[0]) {
      compute_run<Op, lanes>(plan, operands, first, offsets);
      continue;
    }
    for (int64_t index = first; index < first + lanes && index < plan.count; ++index) {
      plan.locate(index, offsets);
      compute_run<Op, 1>(plan, operands, index, offsets);
    }
  }
}

constexpr int tile_side = 64;

/// The odd pitch sends the rows of a column to different banks.
struct Tile {
  float cells[tile_side][tile_side + 1];
};

/// The cell at which a thread's run of `lanes` starts, along and across the lines of a tile.
/// A warp covers 32 cells of each of `lanes` lines, so no two of its threads share a bank.
struct TilePlace {
  int line;
  int along;

  ANYWHERE TilePlace(int thread, int round, int lanes) {
    const int patch = (round * block_threads + thread) / 32;
    const int runs = 32 / lanes;
    line = patch / (tile_side / 32) * lanes + thread % 32 / runs;
    along = patch % (tile_side / 32) * 32 + thread % runs * lanes;
  }
};

/// A transposition in two steps, with a barrier between them and after.
template <class From, class To>
struct Transposition {
  const From* input;
  To* output;
  int64_t rows;
  int64_t columns;

  ANYWHERE int64_t tile_count() const {
    return ceil_div(rows, tile_side) * ceil_div(columns, tile_side);
  }

  /// Runs of 16 bytes where every line starts aligned, and otherwise one coalesced element a
  /// thread.
  ANYWHERE void load(Tile& tile, int64_t index, int thread) const {
    is_aligned(input, 16) && columns % lanes_of<From> == 0
        ? load_runs<lanes_of<From>>(tile, index, thread)
        : load_runs<1>(tile, index, thread);
  }
  ANYWHERE void store(const Tile& tile, int64_t index, int thread) const {
    is_aligned(output, 16) && rows % lanes_of<To> == 0
        ? store_runs<lanes_of<To>>(tile, index, thread)
        : store_runs<1>(tile, index, thread);
  }

  ANYWHERE int64_t first_row(int64_t index) const {
    return index / ceil_div(columns, tile_side) * tile_side;
  }
  ANYWHERE int64_t first_column(int64_t index) const {
    return index % ceil_div(columns, tile_side) * tile_side;
  }

  template <int Lanes>
  ANYWHERE void load_runs(Tile& tile, int64_t index, int thread) const {
    constexpr int rounds = tile_side * tile_side / block_threads / Lanes;
    const int64_t row = first_row(index);
    const int64_t column = first_column(index);
    // All loads are issued before the first is needed.
    Packed<From, Lanes> runs[rounds] = {};
    for (int round = 0; round < rounds; ++round) {
      const TilePlace place(thread, round, Lanes);
      if (row + place.line >= rows || column + place.along >= columns) continue;
      runs[round] = *reinterpret_cast<const Packed<From, Lanes>*>(
          input + (row + place.line) * columns + column + place.along);
    }
    for (int round = 0; round < rounds; ++round) {
      const TilePlace place(thread, round, Lanes);
      for (int lane = 0; lane < Lanes; ++lane)
        tile.cells[place.line][place.along + lane] = widen(runs[round].lanes[lane]);
    }
  }

  template <int Lanes>
  ANYWHERE void store_runs(const Tile& tile, int64_t index, int thread) const {
    const int64_t row = first_row(index);
    const int64_t column = first_column(index);
    for (int round = 0; round < tile_side * tile_side / block_threads / Lanes; ++round) {
      const TilePlace place(thread, round, Lanes);
      if (column + place.line >= columns || row + place.along >= rows) continue;
      Packed<To, Lanes> run;
      for (int lane = 0; lane < Lanes; ++lane)
        run.lanes[lane] = narrow<To>(tile.cells[place.along + lane][place.line]);
      *reinterpret_cast<Packed<To, Lanes>*>(output + (column + place.line) * rows + row +
                                            place.along) = run;
    }
  }
};

}  // namespace rewrite::kernels
