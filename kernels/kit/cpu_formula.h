#pragma once

#include "kernels/kit/cpu_memory.h"
#include "kernels/kit/plan.h"

#ifdef __clang__
#define INDEPENDENT_TURNS _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

// A formula on the CPU. Only the loop of each stage is compiled for each formula.
namespace rewrite::kernels {

/// Runs a stage on `count` elements. A reduction's terms go to `out[0]`.
using StageLoop = void (*)(const Scalars& scalars, float* const* cells, float* const* out,
                           int64_t count);

struct CpuFormula {
  Signature signature;
  std::vector<Element> inputs;
  std::vector<Element> outputs;
  std::vector<StageLoop> stages;

  /// Work comes in parts that may run on different threads.
  int64_t part_count(const Job& job) const;
  void run_part(const Job& job, int64_t part) const;
};

template <class Op, int Stage>
ANYWHERE void run_stage(const Scalars& given, float* const* cells, float* const* out,
                        int64_t count) {
  constexpr bool is_last = Stage == Op::reductions;
  constexpr int results = is_last ? Op::Outputs::count : 1;
  // The compiler knows that no store changes a copy.
  const Scalars scalars = given;
  float* from[Op::cells];
  float* to[results];
  for (int k = 0; k < Op::cells; ++k) from[k] = cells[k];
  for (int k = 0; k < results; ++k) to[k] = out[k];
  INDEPENDENT_TURNS
  for (int64_t i = 0; i < count; ++i) {
    float cell[Op::cells];
    float result[Op::Outputs::count];
    for_each_stage<Op::filled_before(Stage)>([&](int k) { cell[k] = from[k][i]; });
    const float term = Op::template step<Stage>(scalars, cell, result);
    if constexpr (!is_last) result[0] = term;
    for_each_stage<Op::filled_before(Stage + 1) - Op::filled_before(Stage)>(
        [&](int k) { from[Op::filled_before(Stage) + k][i] = cell[Op::filled_before(Stage) + k]; });
    for_each_stage<results>([&](int k) { to[k][i] = result[k]; });
  }
}

template <class Op, int Stage>
struct StageLoops {
  static void plain(const Scalars& scalars, float* const* cells, float* const* out, int64_t count) {
    run_stage<Op, Stage>(scalars, cells, out, count);
  }
  AVX2 static void avx2(const Scalars& scalars, float* const* cells, float* const* out,
                        int64_t count) {
    run_stage<Op, Stage>(scalars, cells, out, count);
  }
  AVX512 static void avx512(const Scalars& scalars, float* const* cells, float* const* out,
                            int64_t count) {
    run_stage<Op, Stage>(scalars, cells, out, count);
  }
};

template <class Op>
CpuFormula cpu_formula(Vectors vectors = widest_vectors()) {
  CpuFormula formula{Op::signature(), elements_of(typename Op::Inputs{}),
                     elements_of(typename Op::Outputs{})};
  for_each_stage<Op::reductions + 1>([&](auto stage) {
    using Loops = StageLoops<Op, decltype(stage)::value>;
    formula.stages.push_back(vectors == Vectors::avx512 ? Loops::avx512
                             : vectors == Vectors::avx2 ? Loops::avx2
                                                        : Loops::plain);
  });
  return formula;
}

}  // namespace rewrite::kernels
