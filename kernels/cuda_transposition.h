#pragma once

#include "kernels/kit/cuda_memory.h"
#include "kernels/transposition.h"

namespace rewrite::kernels {

constexpr int tile_threads = 256;
/// It is odd, which sends the rows of a column to different banks.
constexpr int tile_pitch = tile_side + 1;

/// The cell at which a thread's run of `lanes` starts, along and across the lines of a tile.
/// A warp covers 32 cells of each of `lanes` lines, so no two of its threads share a bank.
struct TilePlace {
  int line;
  int along;

  ANYWHERE TilePlace(unsigned thread, unsigned round, unsigned lanes) {
    const unsigned warp = thread / 32;
    const unsigned runs = 32 / lanes;
    // A round takes as many whole lines as the block's warps cover.
    line = static_cast<int>((round * tile_threads / tile_side + warp / 2) * lanes +
                            thread % 32 / runs);
    along = static_cast<int>(warp % 2 * 32 + thread % runs * lanes);
  }
};

template <class From, class To, int InLanes, int OutLanes>
__global__ __launch_bounds__(tile_threads,
                             4) void transposition_kernel(const Transposition<From, To> job) {
  __shared__ float tile[tile_side][tile_pitch];
  constexpr int cells = tile_side * tile_side / tile_threads;
  for (int64_t index = blockIdx.x; index < job.tile_count(); index += gridDim.x) {
    const int64_t row = job.first_row(index);
    const int64_t column = job.first_column(index);
    const int height = job.rows - row < tile_side ? static_cast<int>(job.rows - row) : tile_side;
    const int width =
        job.columns - column < tile_side ? static_cast<int>(job.columns - column) : tile_side;
    const TilePlace in(threadIdx.x, 0, InLanes);
    const From* from = job.input + (row + in.line) * job.columns + column + in.along;
    Run<InLanes> runs[cells / InLanes] = {};
    UNROLLED
    for (int round = 0; round < cells / InLanes; ++round) {
      const int down = TilePlace(0, round, InLanes).line;
      if (in.line + down < height && in.along < width) runs[round].load(from + down * job.columns);
    }
    UNROLLED
    for (int round = 0; round < cells / InLanes; ++round) {
      const int line = in.line + TilePlace(0, round, InLanes).line;
      UNROLLED
      for (int lane = 0; lane < InLanes; ++lane)
        tile[line][in.along + lane] = runs[round].template get<From>(lane);
    }
    __syncthreads();
    const TilePlace out(threadIdx.x, 0, OutLanes);
    To* to = job.output + (column + out.line) * job.rows + row + out.along;
    UNROLLED
    for (int round = 0; round < cells / OutLanes; ++round) {
      const int down = TilePlace(0, round, OutLanes).line;
      if (out.line + down >= width || out.along >= height) break;
      Run<OutLanes> run;
      UNROLLED
      for (int lane = 0; lane < OutLanes; ++lane)
        run.template set<To>(lane, tile[out.along + lane][out.line + down]);
      run.store(to + down * job.rows);
    }
    __syncthreads();
  }
}

/// Runs of 16 bytes where every line starts aligned, and otherwise one coalesced element a thread.
template <class From, class To>
void launch_transposition(const Transposition<From, To>& job, void* stream) {
  if (job.tile_count() == 0) return;
  const bool reads_runs = is_aligned(job.input, 16) && job.columns % lanes_of<From> == 0;
  const bool writes_runs = is_aligned(job.output, 16) && job.rows % lanes_of<To> == 0;
  const auto kernel =
      reads_runs ? (writes_runs ? transposition_kernel<From, To, lanes_of<From>, lanes_of<To>>
                                : transposition_kernel<From, To, lanes_of<From>, 1>)
                 : (writes_runs ? transposition_kernel<From, To, 1, lanes_of<To>>
                                : transposition_kernel<From, To, 1, 1>);
  launch(kernel, job.tile_count(), tile_threads, stream, job);
}

}  // namespace rewrite::kernels
