#pragma once

#include <filesystem>

#include "src/runtime/session.h"

namespace rewrite {

/// The arrays of a file from `numpy.savez` or `savez_compressed`. Throws InputError.
Feed read_npz(const std::filesystem::path& path);

}  // namespace rewrite
