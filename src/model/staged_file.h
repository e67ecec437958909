#pragma once

#include "src/model/files.h"

namespace rewrite {

/// A file that appears at its path whole, or not at all. Until then it has no name, so a run that
/// is killed leaves nothing behind. All methods throw InputError.
class StagedFile {
 public:
  explicit StagedFile(Path destination);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  const Path& destination() const { return destination_; }
  void write_at(int64_t offset, const Bytes& bytes);
  void append(const Bytes& bytes) { write_at(size_, bytes); }

  /// Gives it a further name, which must be free.
  void link_as(const Path& path);
  /// Puts it in the place of whatever is at its destination.
  void commit();

 private:
  Path destination_;
  Descriptor file_;
  /// Where the file system cannot make a file without a name.
  Path temporary_;
  int64_t size_ = 0;
};

/// A name beside `path` that nothing else uses.
Path unused_sibling(const Path& path);

}  // namespace rewrite
