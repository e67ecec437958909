#include "src/lint/proof/z3_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "interpreter/graph/error.h"
#include "src/model/files.h"

namespace rewrite::proof {
namespace {

void* open_z3() {
  if (const char* named = std::getenv("REWRITE_Z3")) return dlopen(named, RTLD_LAZY | RTLD_LOCAL);
  // As a wheel, a build from source and a conda package have it.
  for (const Path& file : {own_folder() / "../z3/lib/libz3.so", Path(REWRITE_DEFAULT_Z3),
                           own_folder() / "../lib/libz3.so"}) {
    if (void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
  }
  return nullptr;
}

}  // namespace

void* z3_symbol(const char* name) {
  static void* const library = open_z3();
  if (void* symbol = library ? dlsym(library, name) : nullptr) return symbol;
  throw InputError(
      fmt::format("{}; run `pip install --upgrade z3-solver`, or name a libz3.so with REWRITE_Z3",
                  library ? "this Z3 is too old" : "Z3 is not installed"));
}

}  // namespace rewrite::proof
