#include "src/model/staged_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "interpreter/graph/error.h"

namespace rewrite {
namespace {

Descriptor create(const Path& path) {
  const SignalHold hold;
  return Descriptor(open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
}

/// Some file systems have nothing to sync, and say so.
bool sync_file(const Descriptor& file) {
  return fsync(file.get()) == 0 || errno == EINVAL || errno == ENOSYS;
}

}  // namespace

StagedFile::StagedFile(Path destination, Durability durability)
    : destination_(std::move(destination)), durability_(durability) {
  struct stat old{};
  const bool exists = stat(destination_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_on_file(destination_, "write it");
  if (!destination_.has_filename() || (exists && !S_ISREG(old.st_mode))) {
    throw InputError(fmt::format("{}: cannot write it: this is a directory or a device, not a file",
                                 destination_.string()));
  }
  if (exists && access(destination_.c_str(), W_OK) != 0) fail_on_file(destination_, "write it");
  const Path folder = destination_.has_parent_path() ? destination_.parent_path() : ".";
  file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (!file_ && errno == EOPNOTSUPP) {
    name_ = std::make_unique<Temporary>(folder);
    file_ = create(name_->path());
  }
  if (!file_) fail_on_file(destination_, "write it");
  if (exists) fchmod(file_.get(), old.st_mode & 0777);
}

void StagedFile::write_at(int64_t offset, const Bytes& bytes) {
  write_bytes(file_.get(), offset, bytes, destination_);
  size_ = offset + std::ssize(bytes.view);
}

void StagedFile::sync() {
  if (!std::exchange(is_synced_, true) && durability_ == Durability::synced && !sync_file(file_))
    fail_on_file(destination_, "write it");
}

void StagedFile::finish(Descriptor file) const {
  // A network disk or a quota may report a failed write only now.
  if (!file.close()) fail_on_file(destination_, "write it");
}

void StagedFile::link_as(const Path& path) {
  const Path own = name_ ? name_->path() : Path(fmt::format("/proc/self/fd/{}", file_.get()));
  if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) return;
  // Where there are no hard links, a copy serves.
  Descriptor copy = create(path);
  struct stat status{};
  if (!copy || fstat(file_.get(), &status) != 0) fail_on_file(destination_, "write it");
  fchmod(copy.get(), status.st_mode & 0777);
  if (status.st_size > 0)
    write_bytes(copy.get(), 0, map_range(file_.get(), 0, status.st_size, destination_),
                destination_);
  if (durability_ == Durability::synced && !sync_file(copy)) fail_on_file(destination_, "write it");
  finish(std::move(copy));
}

void StagedFile::close() {
  if (!file_) return;
  sync();
  replaced_ = Descriptor(open(destination_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!name_) {
    auto name = std::make_unique<Temporary>(destination_.parent_path());
    const SignalHold hold;
    link_as(name->path());
    name_ = std::move(name);
  }
  finish(std::move(file_));
}

void StagedFile::commit() {
  close();
  const SignalHold hold;
  if (rename(name_->path().c_str(), destination_.c_str()) != 0)
    fail_on_file(destination_, "write it");
  name_->abandon();
}

}  // namespace rewrite
