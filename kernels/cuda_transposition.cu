#include "kernels/cuda_transposition.h"

namespace rewrite::kernels {

template void launch_transposition(const Transposition<float, Half>&, void*);
template void launch_transposition(const Transposition<Half, float>&, void*);

}  // namespace rewrite::kernels
