#pragma once

#include <stdexcept>

namespace rewrite {

/// Input that cannot be read or used. The message names the place and the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace rewrite
