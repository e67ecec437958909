#pragma once

#include "kernels/thread_steps.h"

// Launches on a cudaStream_t. They throw if the launch fails, and do nothing for an empty tensor.
namespace rewrite::kernels {

template <class Op, class T>
void launch_elementwise(const Broadcast& plan, const Broadcast::Operands<T>& operands,
                        void* stream);

template <class From, class To>
void launch_transposition(const Transposition<From, To>& job, void* stream);

}  // namespace rewrite::kernels
