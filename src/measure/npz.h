#pragma once

#include <filesystem>
#include <set>

#include "src/runtime/session.h"

namespace rewrite {

/// The wanted arrays of a file from `numpy.savez` or `savez_compressed`. Each other one is null.
/// Throws InputError.
Feed read_npz(const std::filesystem::path& path, const std::set<std::string>& wanted);

/// What `numpy.save` writes. Throws InputError.
TensorPtr parse_npy(std::string_view bytes);

}  // namespace rewrite
