#pragma once

#include <csignal>
#include <mutex>

#include "src/model/files.h"

namespace rewrite {

/// A free name in a folder. What is there is removed with this object, or when a signal ends the
/// program.
class Temporary {
 public:
  explicit Temporary(const Path& folder);
  ~Temporary();
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  const Path& path() const { return path_; }
  /// Leaves what is there alone from now on.
  void abandon();

 private:
  Path path_;
};

/// Holds back Ctrl-C and the like while names are being changed.
class SignalHold {
 public:
  SignalHold();
  ~SignalHold();
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  sigset_t before_{};
};

/// For a program, before it starts any thread: SIGINT, SIGTERM and SIGHUP then wait for each
/// `SignalHold`, and remove the temporaries.
void clean_up_on_signals();

}  // namespace rewrite
