// The CPU kernels, and the CUDA kernels' steps run on the host for every block and thread.
#include <set>

#include "kernels/cpu_kernels.h"
#include "kernels/tests/suite.h"

namespace rewrite::kernels {
namespace {

template <class T>
Broadcast::Operands<T> operands_of(const std::vector<std::vector<T>>& inputs,
                                   std::vector<T>& output, int shift) {
  Broadcast::Operands<T> operands{{}, output.data() + shift};
  for (size_t i = 0; i < inputs.size(); ++i) operands.inputs[i] = inputs[i].data() + shift;
  return operands;
}

struct Cpu {
  static constexpr const char* name = "cpu";

  template <class Op, class T>
  static void elementwise(const Broadcast& plan, const std::vector<std::vector<T>>& inputs,
                          std::vector<T>& output, int shift) {
    for (int64_t part = 0; part < part_count(plan); ++part)
      run_part<Op>(plan, operands_of(inputs, output, shift), part);
  }

  template <class From, class To>
  static void transpose(const std::vector<From>& input, std::vector<To>& output, int64_t rows,
                        int64_t columns, int shift) {
    const Transposition<From, To> job{input.data() + shift, output.data() + shift, rows, columns};
    for (int64_t part = 0; part < part_count(job); ++part) run_part(job, part);
  }
};

struct EmulatedGpu {
  static constexpr const char* name = "emulated";

  template <class Op, class T>
  static void elementwise(const Broadcast& plan, const std::vector<std::vector<T>>& inputs,
                          std::vector<T>& output, int shift) {
    // A small grid makes the threads loop, as they do on the largest tensors.
    const int64_t threads = std::min<int64_t>(elementwise_blocks<T>(plan), 5) * block_threads;
    for (int64_t thread = 0; thread < threads; ++thread)
      elementwise_step<Op>(plan, operands_of(inputs, output, shift), thread, threads);
  }

  template <class From, class To>
  static void transpose(const std::vector<From>& input, std::vector<To>& output, int64_t rows,
                        int64_t columns, int shift) {
    const Transposition<From, To> job{input.data() + shift, output.data() + shift, rows, columns};
    Tile tile{};
    for (int64_t index = 0; index < job.tile_count(); ++index) {
      for (int thread = 0; thread < block_threads; ++thread) job.load(tile, index, thread);
      for (int thread = 0; thread < block_threads; ++thread) job.store(tile, index, thread);
    }
  }
};

bool has_bank_conflict() {
  constexpr int pitch = sizeof(Tile::cells[0]) / sizeof(float);
  for (const int lanes : {1, 4, 8}) {
    for (int warp = 0; warp < tile_side * tile_side / lanes / 32; ++warp) {
      std::set<int> along_rows;
      std::set<int> along_columns;
      for (int thread = warp * 32; thread < warp * 32 + 32; ++thread) {
        const TilePlace place(thread % block_threads, thread / block_threads, lanes);
        along_rows.insert((place.line * pitch + place.along) % 32);
        along_columns.insert((place.along * pitch + place.line) % 32);
      }
      if (along_rows.size() != 32 || along_columns.size() != 32) return true;
    }
  }
  return false;
}

bool indexes_past_32_bits() {
  Dims shape;
  const Broadcast plan = plan_broadcast({{100003, 70001}, {70001}, {100003, 1}}, shape);
  int64_t offsets[max_inputs];
  const bool last_column = plan.locate(plan.count - 1, offsets) == 70000;
  return last_column && offsets[0] == int64_t{100003} * 70001 - 1 && offsets[1] == 70000 &&
         offsets[2] == 100002;
}

bool converts_every_half() {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const Half half{static_cast<uint16_t>(bits)};
    const double value = half_value(half.bits);
    const auto tie = static_cast<float>((value + half_value(half.bits + 1)) / 2);
    if (std::isnan(value) ? !std::isnan(widen(half))
                          : widen(half) != value || narrow<Half>(widen(half)).bits != bits)
      return false;
    if (std::isfinite(tie) && value_of(narrow<Half>(tie)) != rounded_to_half(tie)) return false;
  }
  return true;
}

/// Outputs of 16 MiB and more take another path, which needs whole aligned cache lines.
bool streams_large_outputs() {
  constexpr int64_t rows = 2048;
  constexpr int64_t columns = 4096;
  std::vector<Packed<float, 16>> input(rows * columns / 16);
  std::vector<Packed<float, 16>> flipped(input.size());
  std::vector<Packed<Half, 32>> turned(input.size() / 2);
  for (size_t i = 0; i < rows * columns; ++i)
    input[i / 16].lanes[i % 16] = static_cast<float>(i % 2039);
  Dims shape;
  const Broadcast plan = plan_broadcast({{rows, columns}}, shape);
  const Broadcast::Operands<float> operands{{input[0].lanes}, flipped[0].lanes};
  for (int64_t part = 0; part < part_count(plan); ++part) run_part<NegXplus1>(plan, operands, part);
  const Transposition<float, Half> job{flipped[0].lanes, turned[0].lanes, rows, columns};
  for (int64_t part = 0; part < part_count(job); ++part) run_part(job, part);
  for (size_t i = 0; i < rows * columns; ++i) {
    const size_t source = i % rows * columns + i / rows;
    if (widen(turned[i / 32].lanes[i % 32]) != 1 - static_cast<float>(source % 2039)) return false;
  }
  return true;
}

int expect(bool good, const char* what) {
  std::printf("%s: %s\n", good ? "ok" : "FAILED", what);
  return good ? 0 : 1;
}

}  // namespace
}  // namespace rewrite::kernels

int main() {
  using namespace rewrite::kernels;
  const int failures = Suite<Cpu>().run() + Suite<EmulatedGpu>().run() +
                       expect(!has_bank_conflict(), "the tile has no bank conflicts") +
                       expect(streams_large_outputs(), "large outputs are streamed") +
                       expect(indexes_past_32_bits(), "indices pass 2^32") +
                       expect(converts_every_half(), "every float16 and every tie converts");
  return failures == 0 ? 0 : 1;
}
