#pragma once

#include "kernels/thread_steps.h"

// The CPU kernels. Work comes in parts that may run on different threads.
namespace rewrite::kernels {

int64_t part_count(const Broadcast& plan);
template <class Op, class T>
void run_part(const Broadcast& plan, const Broadcast::Operands<T>& operands, int64_t part);

template <class From, class To>
int64_t part_count(const Transposition<From, To>& job) {
  return job.tile_count();
}
template <class From, class To>
void run_part(const Transposition<From, To>& job, int64_t part);

}  // namespace rewrite::kernels
