#include "src/model/staged_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "interpreter/graph/error.h"

namespace rewrite {

Path unused_sibling(const Path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".rewrite-{:08x}{:08x}", random(), random());
}

StagedFile::StagedFile(Path destination) : destination_(std::move(destination)) {
  struct stat old{};
  const bool exists = stat(destination_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_on_file(destination_, "write it");
  if (!destination_.has_filename() || (exists && !S_ISREG(old.st_mode))) {
    throw InputError(fmt::format("{}: cannot write it: this is a directory or a device, not a file",
                                 destination_.string()));
  }
  if (exists && access(destination_.c_str(), W_OK) != 0) fail_on_file(destination_, "write it");
  const Path folder = destination_.has_parent_path() ? destination_.parent_path() : ".";
  file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file_ && errno == EOPNOTSUPP) {
    temporary_ = unused_sibling(destination_);
    file_ = Descriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!file_) fail_on_file(destination_, "write it");
  if (exists) fchmod(file_.get(), old.st_mode & 0777);
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void StagedFile::write_at(int64_t offset, const Bytes& bytes) {
  write_bytes(file_.get(), offset, bytes, destination_);
  size_ = offset + std::ssize(bytes.view);
}

void StagedFile::link_as(const Path& path) {
  const Path own =
      temporary_.empty() ? Path(fmt::format("/proc/self/fd/{}", file_.get())) : temporary_;
  if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0)
    fail_on_file(destination_, "write it");
}

void StagedFile::commit() {
  if (temporary_.empty()) {
    const Path name = unused_sibling(destination_);
    link_as(name);
    temporary_ = name;
  }
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail_on_file(destination_, "write it");
  temporary_.clear();
}

}  // namespace rewrite
