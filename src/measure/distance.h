#pragma once

#include "src/runtime/session.h"

namespace rewrite {

/// How far an output has moved, summed over samples.
class Distance {
 public:
  void add(const Session::Output& was, const Session::Output& now);
  void add(const Tensor& was, const Tensor& now);

  Distance& operator+=(const Distance& other) {
    change_ += other.change_;
    whole_ += other.whole_;
    count_ += other.count_;
    return *this;
  }

  /// The norm of the change over the norm of the output. It is infinite if a shape differs, or a
  /// number is no longer finite.
  double error() const;
  /// Whether the original had any finite number.
  bool is_measured() const { return count_ > 0; }

 private:
  double change_ = 0;
  double whole_ = 0;
  int64_t count_ = 0;
};

}  // namespace rewrite
