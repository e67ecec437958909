#pragma once

#include "kernels/kit/cuda_memory.h"
#include "kernels/kit/plan.h"

// A formula on the GPU.
namespace rewrite::kernels {

constexpr int map_threads = 256;
constexpr int least_row_threads = 128;
constexpr int most_row_threads = 512;

/// The cells of `Held` runs of `Lanes` elements, in one thread's registers.
template <class Op, int Lanes, int Held>
struct Cells {
  static constexpr int inputs = Op::Inputs::count;
  Run<Lanes> runs[Held][inputs];
  float values[Held][Lanes][Op::cells];

  ON_DEVICE void load(const Job& job, int held, const int64_t* offsets, int64_t column) {
    for_each_type(typename Op::Inputs{}, [&]<class T>(T, int k) {
      const T* from = static_cast<const T*>(job.inputs[k]) + offsets[k];
      if (job.layout.strides[k][0] == 0) {
        runs[held][k].spread(from);
      } else {
        runs[held][k].load(from + column);
      }
    });
  }

  ON_DEVICE void unpack(int held) {
    for_each_type(typename Op::Inputs{}, [&]<class T>(T, int k) {
      UNROLLED
      for (int lane = 0; lane < Lanes; ++lane)
        values[held][lane][k] = runs[held][k].template get<T>(lane);
    });
  }

  template <int Stage>
  ON_DEVICE float term(const Scalars& scalars, int held, int lane) {
    return Op::template step<Stage>(scalars, values[held][lane], nullptr);
  }

  /// `row` is negative unless this run starts that row.
  ON_DEVICE void finish(const Job& job, const Scalars& scalars, int held, int64_t index,
                        int64_t row) {
    float results[Lanes][Op::Outputs::count];
    UNROLLED
    for (int lane = 0; lane < Lanes; ++lane)
      Op::template step<Op::reductions>(scalars, values[held][lane], results[lane]);
    for_each_type(typename Op::Outputs{}, [&]<class T>(T, int k) {
      T* to = static_cast<T*>(job.outputs[k]);
      if (!to) return;
      if (Op::reductions > 0 && job.is_per_row[k]) {
        if (row >= 0) to[row] = narrow<T>(results[0][k]);
        return;
      }
      Run<Lanes> run;
      UNROLLED
      for (int lane = 0; lane < Lanes; ++lane) run.template set<T>(lane, results[lane][k]);
      run.store(to + index);
    });
  }
};

template <int Lanes>
constexpr int map_held = Lanes == 1 ? 4 : 1;

template <class Op, int Lanes>
__global__ __launch_bounds__(map_threads) void map_kernel(const __grid_constant__ Job job,
                                                          int64_t begin, int64_t end) {
  constexpr int held = map_held<Lanes>;
  constexpr int64_t step = int64_t{map_threads} * Lanes;
  for (int64_t first = begin + blockIdx.x * step * held + int64_t{threadIdx.x} * Lanes; first < end;
       first += gridDim.x * step * held) {
    Cells<Op, Lanes, held> cells;
    UNROLLED
    for (int i = 0; i < held; ++i) {
      if (first + i * step >= end) break;
      int64_t offsets[Op::Inputs::count];
      job.layout.locate(first + i * step, Op::Inputs::count, offsets);
      cells.load(job, i, offsets, 0);
    }
    UNROLLED
    for (int i = 0; i < held; ++i) {
      if (first + i * step >= end) break;
      cells.unpack(i);
      cells.finish(job, job.scalars, i, first + i * step, -1);
    }
  }
}

/// Gives each thread the total of its `group`, a power of two from a warp to the whole block.
ON_DEVICE float fold_group(Fold fold, float total, int group) {
  UNROLLED
  for (int distance = warp_threads / 2; distance > 0; distance /= 2)
    total = combine(fold, total, __shfl_xor_sync(0xffffffffU, total, distance));
  if (group == warp_threads) return total;
  __shared__ float totals[most_row_threads / warp_threads];
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread % warp_threads == 0) totals[thread / warp_threads] = total;
  __syncthreads();
  const int first = (thread & -group) / warp_threads;
  total = neutral_of(fold);
  for (int warp = 0; warp < group / warp_threads; ++warp)
    total = combine(fold, total, totals[first + warp]);
  __syncthreads();
  return total;
}

template <int Lanes>
constexpr int row_held = Lanes == 1 ? 8 : 16 / Lanes;

/// `group` threads share a row. One that `Fits` their registers is read once, and a longer one
/// again for each stage.
template <class Op, int Lanes, bool Fits>
__global__ __launch_bounds__(most_row_threads, 1) void row_kernel(const __grid_constant__ Job job,
                                                                  int64_t first, int64_t rows,
                                                                  int group) {
  constexpr int held = Fits ? row_held<Lanes> : 1;
  // Narrow indices leave more registers for the row.
  using Column = std::conditional_t<Fits, int, int64_t>;
  const auto width = static_cast<Column>(job.layout.width());
  const int step = group * Lanes;
  const int start = static_cast<int>(threadIdx.x % group) * Lanes;
  const int64_t row = first + int64_t{blockIdx.x} * (blockDim.x / group) + threadIdx.x / group;
  // Threads past the last row have no columns, but take part in the barriers.
  const Column end = row < rows ? width : 0;
  int64_t offsets[Op::Inputs::count];
  job.layout.locate(row < rows ? row * width : 0, Op::Inputs::count, offsets);
  Scalars scalars = job.scalars;
  Cells<Op, Lanes, held> cells;
  const auto for_each_run = [&](const auto& visit) {
    if constexpr (Fits) {
      UNROLLED
      for (int i = 0; i < held; ++i) {
        if (start + i * step < end) visit(i, start + i * step);
      }
    } else {
      for (int64_t column = start; column < end; column += step) visit(0, column);
    }
  };
  if constexpr (Fits) for_each_run([&](int i, Column at) { cells.load(job, i, offsets, at); });
  const auto catch_up = [&](auto stage, int i, [[maybe_unused]] Column column) {
    constexpr int now = decltype(stage)::value;
    if constexpr (!Fits) cells.load(job, i, offsets, column);
    if constexpr (!Fits || now == 0) cells.unpack(i);
    for_each_stage<Fits ? 0 : now>([&](auto earlier) {
      UNROLLED
      for (int lane = 0; lane < Lanes; ++lane)
        cells.template term<decltype(earlier)::value>(scalars, i, lane);
    });
  };
  for_each_stage<Op::reductions>([&](auto stage) {
    constexpr int now = decltype(stage)::value;
    const Fold fold = Op::fold(now);
    // Otherwise its operand is broadcast along the row and has one element, or is empty.
    const bool takes_all = job.lengths[now] == width;
    const bool takes_one = job.lengths[now] == 1;
    float total = neutral_of(fold);
    for_each_run([&](int i, Column column) {
      catch_up(stage, i, column);
      UNROLLED
      for (int lane = 0; lane < Lanes; ++lane) {
        const float term = cells.template term<now>(scalars, i, lane);
        if (takes_all || (takes_one && lane == 0 && column == 0))
          total = combine(fold, total, term);
      }
    });
    scalars.folded[now] = conclude(fold, fold_group(fold, total, group), job.lengths[now]);
  });
  for_each_run([&](int i, Column column) {
    catch_up(std::integral_constant<int, Op::reductions>{}, i, column);
    cells.finish(job, scalars, i, row * width + column, column == 0 ? row : -1);
  });
}

/// Enough for 16 bytes of each tensor of reals.
template <class... In, class... Out>
constexpr int widest_run(Types<In...> /*inputs*/, Types<Out...> /*outputs*/) {
  return ((sizeof(In) == 2) || ...) || ((sizeof(Out) == 2) || ...) ? 8 : 4;
}

inline bool has_aligned_operands(const Job& job) {
  for (int k = 0; k < max_inputs; ++k) {
    if (job.layout.strides[k][0] != 0 && !is_aligned(job.inputs[k], 16)) return false;
  }
  for (int k = 0; k < max_outputs; ++k) {
    if (!job.is_per_row[k] && !is_aligned(job.outputs[k], 16)) return false;
  }
  return true;
}

template <class Op, int Lanes>
void launch_map(const Job& job, int64_t begin, int64_t end, void* stream) {
  const int64_t blocks = ceil_div(end - begin, int64_t{map_threads} * Lanes * map_held<Lanes>);
  if (blocks > 0) launch(map_kernel<Op, Lanes>, blocks, map_threads, stream, job, begin, end);
}

template <class Op, int Lanes>
void launch_rows(const Job& job, void* stream) {
  const int64_t needed = ceil_div(job.layout.width(), int64_t{Lanes} * row_held<Lanes>);
  int group = warp_threads;
  while (group < needed && group < most_row_threads) group *= 2;
  const int threads = group < least_row_threads ? least_row_threads : group;
  const int64_t rows = job.layout.count / job.layout.width();
  const int together = threads / group;
  // With this loop inside it, the kernel would need half as many registers again.
  for (int64_t first = 0; first < rows; first += most_blocks * together) {
    launch(needed <= group ? row_kernel<Op, Lanes, true> : row_kernel<Op, Lanes, false>,
           ceil_div(rows - first, together), threads, stream, job, first, rows, group);
  }
}

/// On a cudaStream_t. Throws if the launch fails.
template <class Op>
void launch_formula(const Job& job, void* stream) {
  constexpr int lanes = widest_run(typename Op::Inputs{}, typename Op::Outputs{});
  const Layout& layout = job.layout;
  const bool is_even = layout.width() % lanes == 0;
  if constexpr (Op::reductions > 0) {
    is_even&& has_aligned_operands(job) ? launch_rows<Op, lanes>(job, stream)
                                        : launch_rows<Op, 1>(job, stream);
  } else {
    const bool has_runs = (is_even || layout.axes == 1) && has_aligned_operands(job);
    const int64_t bulk = has_runs ? layout.count / lanes * lanes : 0;
    launch_map<Op, lanes>(job, 0, bulk, stream);
    launch_map<Op, 1>(job, bulk, layout.count, stream);
  }
}

}  // namespace rewrite::kernels
