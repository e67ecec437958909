#pragma once

#include "kernels/tests/suite.h"

namespace rewrite::kernels {

struct HostMemory {
  class Mirror {
   public:
    explicit Mirror(std::vector<char>& bytes) : bytes_(bytes) {}
    char* data() const { return bytes_.data(); }

   private:
    std::vector<char>& bytes_;
  };
};

/// Both return the number of failures.
int test_emulated_gpu();
inline int expect(bool good, const char* what) {
  std::printf("%s: %s\n", good ? "ok" : "FAILED", what);
  return good ? 0 : 1;
}

}  // namespace rewrite::kernels
