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

/// Whether NumPy has its element type.
bool fits_npy(const Tensor& tensor);
std::string npy_bytes(const Tensor& tensor);
/// What `numpy.savez` would write of those arrays that fit. Throws InputError.
std::string npz_bytes(const Feed& arrays);

}  // namespace rewrite
