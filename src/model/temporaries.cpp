#include "src/model/temporaries.h"

#include <fmt/format.h>
#include <pthread.h>

#include <random>
#include <set>
#include <thread>

namespace rewrite {
namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::set<Path> paths;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void remove_quietly(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

Temporary::Temporary(const Path& folder) {
  std::random_device random;
  path_ = folder / fmt::format(".rewrite-{:08x}{:08x}", random(), random());
  const std::scoped_lock lock(registry().mutex);
  registry().paths.insert(path_);
}

Temporary::~Temporary() {
  if (!path_.empty()) remove_quietly(path_);
  abandon();
}

void Temporary::abandon() {
  const std::scoped_lock lock(registry().mutex);
  registry().paths.erase(std::exchange(path_, {}));
}

SignalHold::SignalHold() : lock_(registry().mutex) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

SignalHold::~SignalHold() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void clean_up_on_signals() {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current{};
    if (sigaction(number, nullptr, &current) == 0 && current.sa_handler != SIG_IGN)
      sigaddset(&ending, number);
  }
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::thread([ending] {
    int number = 0;
    if (sigwait(&ending, &number) != 0) return;
    const std::scoped_lock lock(registry().mutex);
    for (const Path& path : registry().paths) remove_quietly(path);
    pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
    raise(number);
  }).detach();
}

}  // namespace rewrite
