#include "src/model/tensor_store.h"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>

namespace rewrite {
namespace {

constexpr size_t memory_allowance = 48 << 20;
constexpr size_t smallest_spilled = 256 << 10;
constexpr size_t smallest_trimmed = 4 << 20;
constexpr int64_t spill_alignment = 64 << 10;

}  // namespace

Bytes TensorStore::external(const ExternalPlace& place) {
  if (!folder_) return TensorSource::external(place);
  // The name is judged as it is written: a Hugging Face cache holds links that lead elsewhere.
  const Path relative = Path(place.location).lexically_normal();
  if (relative.empty() || place.location.find('\0') != std::string::npos)
    throw InputError("its external data has no valid location");
  if (relative.is_absolute() || *relative.begin() == "..") {
    throw InputError(fmt::format("the location \"{}\" of its external data {}", place.location,
                                 relative.is_absolute()
                                     ? "is absolute, and must be relative to the model's folder"
                                     : "climbs out of the model's folder"));
  }
  const Path path = *folder_ / relative;
  auto file = files_.find(path);
  if (file == files_.end()) file = files_.emplace(path, map_file(path)).first;
  const std::string_view all = file->second.view;
  const int64_t length = place.length.value_or(std::ssize(all) - place.offset);
  if (place.offset > std::ssize(all) || length > std::ssize(all) - place.offset) {
    throw InputError(
        fmt::format("{} is too short: it has {} bytes, and the data takes {} from offset {}{}",
                    path.string(), all.size(), length, place.offset,
                    all.starts_with("version https://git-lfs") ? "; it is a Git LFS pointer" : ""));
  }
  return {all.substr(place.offset, length), file->second.owner};
}

Bytes TensorStore::hold(Bytes bytes) {
  const size_t size = bytes.view.size();
  if (size < smallest_spilled || held_in_memory_ + size <= memory_allowance) {
    held_in_memory_ += size;
    return bytes;
  }
  const Path folder = std::filesystem::temp_directory_path();
  if (!spill_) {
    std::string name = folder / "rewrite-XXXXXX";
    spill_ = Descriptor(mkstemp(name.data()));
    if (!spill_) fail_on_file(folder, "make a temporary file in it");
    unlink(name.c_str());
  }
  // Freed aligned blocks are not reused for the next of their size, so the heap would only grow.
  if (size >= smallest_trimmed) malloc_trim(0);
  const int64_t offset = spilled_;
  write_bytes(spill_.get(), offset, bytes, folder);
  spilled_ += (std::ssize(bytes.view) + spill_alignment - 1) / spill_alignment * spill_alignment;
  return map_range(spill_.get(), offset, size, folder);
}

}  // namespace rewrite
