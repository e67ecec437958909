#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "interpreter/graph/tensor.h"

namespace rewrite {

using Path = std::filesystem::path;

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();
  /// Returns false, with errno set, if that reports an error.
  bool close();
  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws InputError "PATH: cannot ACTION: " with the reason in errno.
[[noreturn]] void fail_on_file(const Path& path, std::string_view action);

/// A whole file, whose pages are read only when they are touched. Throws InputError.
Bytes map_file(const Path& path);
/// Part of an open file, from a multiple of the page size. `path` is for messages.
Bytes map_range(int descriptor, int64_t offset, size_t size, const Path& path);

/// Throws InputError if the file behind these bytes has shrunk since it was mapped. What was gone
/// has been read as zeros.
void require_intact(const Bytes& bytes);
bool is_mapped(const Bytes& bytes);

/// Writes at an offset, from file to file where it can, and leaves none of it in memory.
void write_bytes(int descriptor, int64_t offset, const Bytes& bytes, const Path& path);

/// The folder of the program or library that this code is in.
Path own_folder();

/// Whether the name ends so, in any letter case.
bool has_extension(const Path& path, std::string_view extension);
/// Whether two paths name one file, or would once it exists.
bool is_same_file(const Path& a, const Path& b);

}  // namespace rewrite
