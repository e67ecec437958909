// The CUDA kernels on the host.
#include "kernels/tests/emulator.h"
// After the names that they need.
#include <set>

#include "kernels/cuda_transposition.h"
#include "kernels/kit/cuda_formula.h"
#include "kernels/tests/host.h"

namespace rewrite::kernels {
namespace {

struct EmulatedGpu : HostMemory {
  static constexpr const char* name = "emulated";

  template <class Op>
  static void run(const Job& job) {
    launch_formula<Op>(job, nullptr);
  }
  template <class From, class To>
  static void transpose(const Transposition<From, To>& job) {
    launch_transposition(job, nullptr);
  }
};

bool has_bank_conflict() {
  for (const int lanes : {1, 4, 8}) {
    for (int warp = 0; warp < tile_side * tile_side / lanes / 32; ++warp) {
      std::set<int> along_rows;
      std::set<int> along_columns;
      for (int thread = warp * 32; thread < warp * 32 + 32; ++thread) {
        const TilePlace place(thread % tile_threads, thread / tile_threads, lanes);
        along_rows.insert((place.line * tile_pitch + place.along) % 32);
        along_columns.insert((place.along * tile_pitch + place.line) % 32);
      }
      if (along_rows.size() != 32 || along_columns.size() != 32) return true;
    }
  }
  return false;
}

}  // namespace

int test_emulated_gpu() {
  return Suite<EmulatedGpu>().run() +
         expect(!has_bank_conflict(), "the tile has no bank conflicts");
}

}  // namespace rewrite::kernels
