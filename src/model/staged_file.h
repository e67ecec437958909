#pragma once

#include <cstdint>
#include <memory>

#include "src/model/files.h"
#include "src/model/temporaries.h"

namespace rewrite {

/// Whether a file must be on the disk before it gets its name.
enum class Durability : uint8_t { synced, none };

/// A file that appears at its path whole, or not at all. Until then it has no name, so a run that
/// is killed leaves nothing behind. All methods throw InputError.
class StagedFile {
 public:
  explicit StagedFile(Path destination, Durability durability = Durability::synced);

  const Path& destination() const { return destination_; }
  int64_t size() const { return size_; }
  void write_at(int64_t offset, const Bytes& bytes);
  void append(const Bytes& bytes) { write_at(size_, bytes); }

  /// The slow part of `commit`, which files that belong together all do first.
  void sync();
  /// Gives it a temporary name and closes it. After this only the renaming can fail.
  void close();
  /// Gives it a further name, which must be free. It must not be closed.
  void link_as(const Path& path);
  /// Puts it in the place of whatever is at its destination.
  void commit();

 private:
  void finish(Descriptor file) const;

  Path destination_;
  Durability durability_;
  Descriptor file_;
  /// The file that is replaced. Held open, its blocks are freed later, and not while names change.
  Descriptor replaced_;
  /// From the start only where the file system cannot make a file without a name.
  std::unique_ptr<Temporary> name_;
  int64_t size_ = 0;
  bool is_synced_ = false;
};

/// A file with these bytes, whole or not at all. Throws InputError.
inline void write_file(const Path& path, std::string bytes,
                       Durability durability = Durability::synced) {
  StagedFile file(path, durability);
  file.append(Bytes::own(std::move(bytes)));
  file.commit();
}

}  // namespace rewrite
