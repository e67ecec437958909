// Preloaded into the program, this makes the disk misbehave in the ways that DISK_FAULTS lists.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

bool is_on(const char* fault) {
  const char* faults = std::getenv("DISK_FAULTS");
  return faults && std::strstr(faults, fault);
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int fail(int error) {
  errno = error;
  return -1;
}

bool is_output(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
         (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int close(int file) {
  const bool fails = is_on("close") && is_output(file);
  const int result = real<int(int)>("close")(file);
  return fails ? fail(EDQUOT) : result;
}

int fsync(int file) {
  if (is_on("terminate")) {
    kill(getpid(), SIGTERM);
    pause();
  }
  return is_on("sync") ? fail(EIO) : real<int(int)>("fsync")(file);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  if (is_on("no-links")) return fail(EPERM);
  return real<int(int, const char*, int, const char*, int)>("linkat")(from_folder, from, to_folder,
                                                                      to, flags);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  const bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
  // The output is opened once the input has been mapped, and before it is read.
  if (is_nameless && is_on("shrink") && truncate("m.onnx", 8192) != 0) std::abort();
  if (is_nameless && is_on("no-nameless")) return fail(EOPNOTSUPP);
  return real<int(const char*, int, ...)>("open")(path, flags, mode);
}
}
