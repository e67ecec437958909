// The `rewrite` command of the wheel. The program itself lies in the package, beside its libraries.
// This finds it without Python, and uses only the C library so that it starts at once.

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

int main(int /*argc*/, char** argv) {
  char folder[PATH_MAX]{};
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0) return 2;
  *std::strrchr(folder, '/') = '\0';
  char escaped[2 * PATH_MAX]{};
  for (char *from = folder, *to = escaped; *from != '\0'; *to++ = *from++) {
    if (std::strchr("\\*?[{", *from)) *to++ = '\\';
  }
  // Where pip puts a package: in an environment, for a user, and with --target.
  char pattern[3 * PATH_MAX];
  std::snprintf(pattern, sizeof pattern,
                "%s/..{/lib*/python3*/*-packages,}/onnx_rewrite-" REWRITE_VERSION ".dist-info",
                escaped);
  glob_t found{};
  if (glob(pattern, GLOB_BRACE, nullptr, &found) == 0) {
    *std::strrchr(found.gl_pathv[0], '/') = '\0';
    std::snprintf(pattern, sizeof pattern, "%s/onnx_rewrite/rewrite", found.gl_pathv[0]);
    execv(pattern, argv);
  }
  std::fprintf(stderr,
               "error: the package onnx_rewrite is not beside %s; run python -m onnx_rewrite\n",
               folder);
  return 2;
}
