#include "src/lint/isolation.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <set>

#include "src/model/files.h"

namespace rewrite {
namespace {

constexpr size_t max_crashes = 24;

/// Its file holds the number of the step that it is at, and then its result.
struct Child {
  size_t task;
  Descriptor file;
};

size_t core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

[[noreturn]] void work(const Child& child, int seconds, const std::set<int64_t>& crashed,
                       absl::FunctionRef<std::string(size_t, MayRun)> task) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit time{static_cast<rlim_t>(seconds), static_cast<rlim_t>(seconds) + 1};
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
  // The last words of a crashing library are not findings.
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDERR_FILENO);
  int64_t step = 0;
  const std::string result = task(child.task, [&] {
    ++step;
    return pwrite(child.file.get(), &step, sizeof step, 0) == sizeof step &&
           !crashed.contains(step);
  });
  write_bytes(child.file.get(), sizeof step, {result, nullptr}, "a worker's result");
  _exit(0);
}

}  // namespace

void StepLimit::set(int seconds) {
  const itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

std::vector<std::optional<std::string>> run_isolated(
    size_t count, int seconds, absl::FunctionRef<std::string(size_t, MayRun)> task,
    absl::FunctionRef<void(size_t)> on_done) {
  std::vector<std::optional<std::string>> results(count);
  std::vector<std::set<int64_t>> crashed(count);
  std::vector<size_t> waiting;
  for (size_t i = count; i-- > 0;) waiting.push_back(i);
  std::map<pid_t, Child> running;
  while (!waiting.empty() || !running.empty()) {
    if (!waiting.empty() && running.size() < core_count()) {
      Child child{waiting.back(), Descriptor(memfd_create("lint", MFD_CLOEXEC))};
      waiting.pop_back();
      const pid_t id = child.file ? fork() : -1;
      if (id < 0) fail_on_file("lint", "start a worker");
      if (id == 0) work(child, seconds, crashed[child.task], task);
      running.emplace(id, std::move(child));
      continue;
    }
    on_done(count - waiting.size() - running.size());
    int status = 0;
    const pid_t id = wait(&status);
    if (id < 0 && errno != EINTR) fail_on_file("lint", "wait for a worker");
    const auto finished = running.extract(id);
    if (!finished) continue;
    const Child& child = finished.mapped();
    int64_t step = 0;
    const int64_t size = lseek(child.file.get(), 0, SEEK_END);
    if (status == 0) {
      results[child.task] =
          size > int64_t{sizeof step}
              ? map_range(child.file.get(), 0, size, "lint").view.substr(sizeof step)
              : "";
    } else if (WTERMSIG(status) != SIGXCPU &&
               pread(child.file.get(), &step, sizeof step, 0) == sizeof step &&
               crashed[child.task].size() < max_crashes &&
               crashed[child.task].insert(step).second) {
      waiting.push_back(child.task);
    }
  }
  return results;
}

}  // namespace rewrite
