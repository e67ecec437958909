#include "kernels/kit/cpu_formula.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace rewrite::kernels {
namespace {

constexpr int64_t part_elements = 1 << 15;
/// Buffers of this many floats stay in the first-level cache.
constexpr int64_t chunk = 512;

/// Reading and writing take turns after this much of an input, so that memory overlaps them.
constexpr int64_t stretch_bytes = 1024;
/// So many totals are kept apart, which lets a reduction vectorise and rounds less.
constexpr int64_t partial_count = 32;
constexpr int64_t lane_count = 8;

/// As a plain array, the totals would go through memory.
using Lanes = float __attribute__((vector_size(32)));

template <Fold How>
ANYWHERE void take_in(Lanes& totals, const void* terms) {
  Lanes next;
  std::memcpy(&next, terms, sizeof next);
  if constexpr (How == Fold::largest) totals = ((next > totals) | (next != next)) ? next : totals;
  if constexpr (How == Fold::smallest) totals = ((next < totals) | (next != next)) ? next : totals;
  if constexpr (How == Fold::product) totals *= next;
  if constexpr (How == Fold::sum) totals += next;
}

/// Each lane takes in the one that is `Far` away.
template <Fold How, int Far>
ANYWHERE void take_in_turned(Lanes& all) {
  const Lanes turned{all[0 ^ Far], all[1 ^ Far], all[2 ^ Far], all[3 ^ Far],
                     all[4 ^ Far], all[5 ^ Far], all[6 ^ Far], all[7 ^ Far]};
  take_in<How>(all, &turned);
}

template <Fold How>
ANYWHERE float fold_as(const float* terms, int64_t count) {
  const Lanes neutral = Lanes{} + neutral_of(How);
  Lanes totals[]{neutral, neutral, neutral, neutral};
  int64_t done = 0;
  for (; done + partial_count <= count; done += partial_count)
    for_each_stage<4>([&](int i) { take_in<How>(totals[i], terms + done + lane_count * i); });
  for (; done + lane_count <= count; done += lane_count) take_in<How>(totals[0], terms + done);
  take_in<How>(totals[0], &totals[1]);
  take_in<How>(totals[2], &totals[3]);
  take_in<How>(totals[0], &totals[2]);
  Lanes all = totals[0];
  take_in_turned<How, 4>(all), take_in_turned<How, 2>(all), take_in_turned<How, 1>(all);
  float total = all[0];
  for (; done < count; ++done) total = combine(How, total, terms[done]);
  return total;
}

ANYWHERE float fold_any(Fold fold, const float* terms, int64_t count) {
  if (fold == Fold::largest) return fold_as<Fold::largest>(terms, count);
  if (fold == Fold::smallest) return fold_as<Fold::smallest>(terms, count);
  if (fold == Fold::product) return fold_as<Fold::product>(terms, count);
  return fold_as<Fold::sum>(terms, count);
}

AVX2 float fold_avx2(Fold fold, const float* terms, int64_t count) {
  return fold_any(fold, terms, count);
}

AVX512 float fold_avx512(Fold fold, const float* terms, int64_t count) {
  return fold_any(fold, terms, count);
}

float fold_all(Fold fold, const float* terms, int64_t count) {
  if (widest_vectors() == Vectors::avx512) return fold_avx512(fold, terms, count);
  if (widest_vectors() == Vectors::avx2) return fold_avx2(fold, terms, count);
  return fold_any(fold, terms, count);
}

int64_t part_size(const CpuFormula& formula, const Job& job) {
  if (formula.signature.reductions.empty()) return part_elements;
  return ceil_div(part_elements, job.layout.width()) * job.layout.width();
}

bool is_streamed(const Job& job, Element element) {
  return job.layout.count * size_of(element) >= streamed_bytes;
}

/// Whether the last stage can store into an output, with no buffer between them.
bool takes_floats(const CpuFormula& formula, const Job& job, size_t output) {
  return formula.outputs[output] == Element::float32 && job.outputs[output] &&
         !job.is_per_row[output];
}

/// Whether the formula is one loop from its inputs to its outputs. That beats streaming too.
bool needs_no_buffer(const CpuFormula& formula, const Job& job) {
  for (size_t k = 0; k < formula.inputs.size(); ++k) {
    if (formula.inputs[k] != Element::float32 || job.layout.strides[k][0] == 0) return false;
  }
  for (size_t k = 0; k < formula.outputs.size(); ++k) {
    if (!takes_floats(formula, job, k)) return false;
  }
  return formula.signature.reductions.empty();
}

void run_unbuffered(const CpuFormula& formula, const Job& job, int64_t first, int64_t end) {
  const auto inputs = static_cast<int>(formula.inputs.size());
  for (int64_t count = 0; first < end; first += count) {
    int64_t offsets[max_inputs];
    const int64_t column = job.layout.locate(first, inputs, offsets);
    count = std::min(end - first, job.layout.width() - column);
    float* cells[max_inputs];
    float* out[max_outputs];
    // No stage writes to the cell of an input.
    for (int k = 0; k < inputs; ++k)
      cells[k] = const_cast<float*>(static_cast<const float*>(job.inputs[k])) + offsets[k];
    for (size_t k = 0; k < formula.outputs.size(); ++k)
      out[k] = static_cast<float*>(job.outputs[k]) + first;
    formula.stages[0](job.scalars, cells, out, count);
  }
}

/// Runs a formula on stretches of one row each: whole rows if it reduces, and otherwise chunks.
class Worker {
 public:
  Worker(const CpuFormula& formula, const Job& job)
      : formula_(formula),
        job_(job),
        reductions_(formula.signature.reductions),
        scalars_(job.scalars),
        longest_(reductions_.empty() ? std::min(chunk, stretch_bytes / size_of(formula.inputs[0]))
                                     : job.layout.width()),
        // An odd number of cache lines keeps the buffers in different sets.
        pitch_((ceil_div(longest_, 16) | 1) * 16),
        cells_(reductions_.empty() ? formula.inputs.size() : reductions_.back().cells),
        shifted_(cells_.size()),
        memory_(new float[(cells_.size() + 1) * pitch_ + 16]) {
    buffers_ = memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % 64 / sizeof(float);
    for (size_t k = 0; k < cells_.size(); ++k) cells_[k] = buffer(k);
  }

  void run(int64_t first, int64_t end) {
    const auto inputs = static_cast<int>(formula_.inputs.size());
    for (int64_t count = 0; first < end; first += count) {
      int64_t offsets[max_inputs];
      const int64_t column = job_.layout.locate(first, inputs, offsets);
      count = std::min({longest_, end - first, job_.layout.width() - column});
      upcoming_count_ = 0;
      for (int k = 0; k < inputs; ++k) read(k, offsets[k], count);
      for (size_t stage = 0; stage < reductions_.size(); ++stage) reduce(stage, count);
      for (int64_t done = 0; done < count; done += chunk)
        finish(first, done, std::min(chunk, count - done));
    }
    finish_streaming();
  }

 private:
  float* buffer(size_t index) const { return buffers_ + index * pitch_; }

  void read(int input, int64_t offset, int64_t count) {
    const Element element = formula_.inputs[input];
    const auto* from = static_cast<const char*>(job_.inputs[input]);
    if (from) from += offset * size_of(element);
    if (job_.layout.strides[input][0] == 0) {
      float value = 0;
      if (from) read_in(element, from, &value, 1);
      std::fill_n(cells_[input], count, value);
      return;
    }
    const auto next = reinterpret_cast<uintptr_t>(from + count * size_of(element));
    // With a single stage, memory is busy anyway.
    if (!reductions_.empty())
      upcoming_[upcoming_count_++] = {
          next, next + count * size_of(element),
          ceil_div(chunk * size_of(element), 64 * std::ssize(formula_.stages))};
    if (element == Element::float32) {
      // No stage writes to the cell of an input.
      cells_[input] = const_cast<float*>(reinterpret_cast<const float*>(from));
    } else {
      read_in(element, from, cells_[input], count);
    }
  }

  /// It asks for some of the next row, so that memory is read while the stages compute.
  void run_chunk(size_t stage, int64_t done, int64_t count, float* const* out) {
    for (Upcoming& each : std::span(upcoming_, upcoming_count_)) {
      for (int64_t line = 0; line < each.lines_at_once && each.next < each.end;
           ++line, each.next += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(each.next), 0, 2);
    }
    for (size_t k = 0; k < cells_.size(); ++k) shifted_[k] = cells_[k] + done;
    formula_.stages[stage](scalars_, shifted_.data(), out, count);
  }

  void reduce(size_t stage, int64_t count) {
    float* terms = buffer(cells_.size());
    for (int64_t done = 0; done < count; done += chunk) {
      float* out = terms + done;
      run_chunk(stage, done, std::min(chunk, count - done), &out);
    }
    const Fold fold = reductions_[stage].fold;
    const int64_t length = job_.lengths[stage];
    float total = neutral_of(fold);
    constexpr int64_t block = 4096;
    for (int64_t done = 0; done < length; done += block)
      total = combine(fold, total, fold_all(fold, terms + done, std::min(block, length - done)));
    scalars_.folded[stage] = conclude(fold, total, length);
  }

  void finish(int64_t first, int64_t done, int64_t count) {
    float* out[max_outputs];
    for (size_t k = 0; k < formula_.outputs.size(); ++k) {
      const bool is_direct =
          takes_floats(formula_, job_, k) && !is_streamed(job_, Element::float32);
      out[k] = is_direct ? static_cast<float*>(job_.outputs[k]) + first + done : results_[k];
    }
    run_chunk(reductions_.size(), done, count, out);
    for (size_t k = 0; k < formula_.outputs.size(); ++k) {
      const Element element = formula_.outputs[k];
      auto* to = static_cast<char*>(job_.outputs[k]);
      if (!to || out[k] != results_[k]) continue;
      if (!job_.is_per_row[k]) {
        write_out(out[k], element, to + (first + done) * size_of(element), count,
                  is_streamed(job_, element));
      } else if (done == 0) {
        write_out(out[k], element, to + first / job_.layout.width() * size_of(element), 1, false);
      }
    }
  }

  /// The bytes of an input that follow those in work.
  struct Upcoming {
    uintptr_t next;
    uintptr_t end;
    int64_t lines_at_once;
  };

  alignas(64) float results_[max_outputs][chunk];
  Upcoming upcoming_[max_inputs];
  size_t upcoming_count_ = 0;
  const CpuFormula& formula_;
  const Job& job_;
  const std::vector<Signature::Reduction>& reductions_;
  Scalars scalars_;
  int64_t longest_;
  int64_t pitch_;
  std::vector<float*> cells_;
  std::vector<float*> shifted_;
  std::unique_ptr<float[]> memory_;
  float* buffers_;
};

}  // namespace

int64_t CpuFormula::part_count(const Job& job) const {
  return ceil_div(job.layout.count, part_size(*this, job));
}

void CpuFormula::run_part(const Job& job, int64_t part) const {
  const int64_t size = part_size(*this, job);
  const int64_t end = std::min(job.layout.count, (part + 1) * size);
  if (needs_no_buffer(*this, job)) return run_unbuffered(*this, job, part * size, end);
  Worker(*this, job).run(part * size, end);
}

}  // namespace rewrite::kernels
