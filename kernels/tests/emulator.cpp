#include "kernels/tests/emulator.h"

#include <ucontext.h>

#include <array>
#include <stdexcept>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
GridIndex threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned warp = 32;

struct Fibre {
  ucontext_t context;
  std::vector<char> stack;
  bool is_done;
};

struct Barrier {
  unsigned waiting = 0;
  unsigned round = 0;
};

struct Block {
  ucontext_t scheduler;
  std::array<Fibre, most_threads> fibres;
  Barrier whole;
  std::array<Barrier, most_threads / warp> warps;
  std::array<float, most_threads> offered;
  const std::function<void()>* kernel;
  int64_t progress = 0;
} block;

void wait_at(Barrier& barrier, unsigned threads) {
  const unsigned round = barrier.round;
  ++block.progress;
  if (++barrier.waiting == threads) barrier = {0, round + 1};
  while (barrier.round == round) swapcontext(&block.fibres[threadIdx.x].context, &block.scheduler);
}

void run_thread() {
  (*block.kernel)();
  block.fibres[threadIdx.x].is_done = true;
  ++block.progress;
}

void run_block() {
  for (unsigned i = 0; i < blockDim.x; ++i) {
    Fibre& fibre = block.fibres[i];
    fibre.stack.resize(64 << 10);
    fibre.is_done = false;
    getcontext(&fibre.context);
    fibre.context.uc_stack = {fibre.stack.data(), 0, fibre.stack.size()};
    fibre.context.uc_link = &block.scheduler;
    makecontext(&fibre.context, run_thread, 0);
  }
  for (bool is_open = true; is_open;) {
    const int64_t before = block.progress;
    is_open = false;
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      Fibre& fibre = block.fibres[threadIdx.x];
      if (!fibre.is_done) swapcontext(&block.scheduler, &fibre.context);
      is_open |= !fibre.is_done;
    }
    if (is_open && block.progress == before) throw std::logic_error("a barrier never opens");
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
void __syncthreads() { wait_at(block.whole, blockDim.x); }

float __shfl_xor_sync(unsigned /*mask*/, float value, int distance) {
  block.offered[threadIdx.x] = value;
  wait_at(block.warps[threadIdx.x / warp], warp);
  const float taken = block.offered[threadIdx.x ^ distance];
  wait_at(block.warps[threadIdx.x / warp], warp);
  return taken;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

void rewrite::kernels::run_grid(int64_t blocks, int threads, const std::function<void()>& kernel) {
  block.kernel = &kernel;
  gridDim.x = static_cast<unsigned>(blocks);
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block();
}
