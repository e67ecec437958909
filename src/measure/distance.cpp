#include "src/measure/distance.h"

#include <cmath>

namespace rewrite {

void Distance::add(const Session::Output& was, const Session::Output& now) {
  if (was.tensors.size() != now.tensors.size()) change_ = INFINITY;
  for (size_t i = 0; i < was.tensors.size() && std::isfinite(change_); ++i)
    add(*was.tensors[i], *now.tensors[i]);
}

void Distance::add(const Tensor& was, const Tensor& now) {
  if (was.dims != now.dims) change_ = INFINITY;
  for (int64_t i = 0, count = was.is_readable() && was.dims == now.dims ? was.size() : 0; i < count;
       ++i) {
    const double a = was.real_at(i);
    const double b = now.real_at(i);
    // A mask that has saturated still masks.
    if ((a < -1e8 && b < -3e4) ||
        (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))))
      continue;
    change_ += std::isfinite(a - b) ? (a - b) * (a - b) : INFINITY;
    whole_ += std::isfinite(a) ? a * a : 0;
    ++count_;
  }
}

double Distance::error() const { return change_ == 0 ? 0 : std::sqrt(change_ / whole_); }

}  // namespace rewrite
