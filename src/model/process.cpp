#include "src/model/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "interpreter/graph/error.h"

namespace rewrite {
namespace {

/// Returns the error, or 0.
int spawn(pid_t& child, std::vector<std::string>& words, const Path& log, bool in_own_group) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  }
  // This program holds Ctrl-C back in all its threads, and the child must not inherit that.
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&settings, &none);
  posix_spawnattr_setflags(&settings,
                           POSIX_SPAWN_SETSIGMASK | (in_own_group ? POSIX_SPAWN_SETPGROUP : 0));
  const int error =
      posix_spawnp(&child, arguments[0], &files, &settings, arguments.data(), environ);
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

std::string Ending::text() const {
  switch (kind) {
    case Kind::exited: return fmt::format("status {}", code);
    case Kind::killed: return fmt::format("signal {} ({})", code, strsignal(code));
    case Kind::timed_out: return "no answer in time";
    case Kind::not_found: break;
  }
  return "no such program";
}

Ending run_program(std::vector<std::string> words, const Path& log,
                   std::optional<std::chrono::duration<double>> limit) {
  pid_t child = 0;
  const int error = spawn(child, words, log, limit.has_value());
  if (error == ENOENT) return {Ending::Kind::not_found};
  if (error != 0)
    throw InputError(fmt::format("{}: cannot run: {}", words[0], std::strerror(error)));
  const auto start = std::chrono::steady_clock::now();
  int status = 0;
  for (pid_t ended = 0; ended != child;) {
    ended = waitpid(child, &status, limit ? WNOHANG : 0);
    if (ended < 0 && errno != EINTR) fail_on_file(words[0], "wait for it");
    if (ended != 0 || !limit) continue;
    if (std::chrono::steady_clock::now() - start > *limit) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      return {Ending::Kind::timed_out};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return WIFEXITED(status) ? Ending{Ending::Kind::exited, WEXITSTATUS(status)}
                           : Ending{Ending::Kind::killed, WTERMSIG(status)};
}

}  // namespace rewrite
