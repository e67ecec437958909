#pragma once

#include "src/model/files.h"

namespace rewrite {

/// Builds a folder of sources with $CXX or c++, and with $CUDACXX or nvcc if there is one. Returns
/// whether there was. Throws InputError.
bool compile_library(const Path& sources, const Path& library);

}  // namespace rewrite
