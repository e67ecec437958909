#include "src/model/files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>
#include <system_error>

#include "interpreter/graph/error.h"
#include "src/model/mapped_ranges.h"

namespace rewrite {
namespace {

/// Smaller files are read, as a process can have only so many mappings.
constexpr size_t smallest_mapped = 64 << 10;
/// Smaller ranges are not worth a system call to give back.
constexpr size_t smallest_released = 32 << 10;
/// The kernel maps pages around the one that was touched, up to this many bytes.
constexpr size_t fault_around = 2 << 20;
constexpr size_t write_chunk = 8 << 20;
/// A model may have a file for each tensor, so only this many stay open.
constexpr int max_descriptor = 256;

/// While all mappings together are smaller than this, their pages may as well stay.
constexpr size_t resident_allowance = 64 << 20;

std::atomic<size_t> mapped_bytes = 0;

class Mapping final : public Storage {
 public:
  Mapping(int descriptor, int64_t offset, size_t size, const Path& path)
      : offset_(offset), size_(size), path_(path) {
    void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, offset);
    if (address == MAP_FAILED) fail_on_file(path, "map it into memory");
    address_ = static_cast<char*>(address);
    watch_.emplace(address_, size);
    mapped_bytes += size;
    if (Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); copy.get() < max_descriptor)
      file_ = std::move(copy);
  }
  ~Mapping() override {
    watch_.reset();
    munmap(address_, size_);
    mapped_bytes -= size_;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::string_view view() const { return {address_, size_}; }

  void release(std::string_view range) const override {
    if (range.size() < smallest_released || mapped_bytes < resident_allowance) return;
    const size_t start = range.data() - address_;
    const size_t first = start < fault_around ? 0 : (start / fault_around - 1) * fault_around;
    madvise(address_ + first, std::min(size_, start + range.size() + fault_around) - first,
            MADV_DONTNEED);
  }

  void require_intact() const {
    struct stat status{};
    if ((watch_ && watch_->has_lost_pages()) ||
        (file_ && fstat(file_.get(), &status) == 0 &&
         status.st_size < offset_ + static_cast<int64_t>(size_)))
      throw InputError(path_.string() + ": the file became shorter while it was being read");
  }

  /// How many bytes from the front of `range` the kernel has copied by itself.
  size_t copy_to(int descriptor, int64_t offset, std::string_view range) const {
    off_t from = offset_ + (range.data() - address_);
    off_t to = offset;
    return file_ ? std::max<ssize_t>(
                       0, copy_file_range(file_.get(), &from, descriptor, &to, range.size(), 0))
                 : 0;
  }

 private:
  Descriptor file_;
  char* address_;
  int64_t offset_;
  size_t size_;
  Path path_;
  std::optional<WatchedRange> watch_;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close();
}

bool Descriptor::close() { return ::close(std::exchange(number_, -1)) == 0 || errno == EINTR; }

void require_intact(const Bytes& bytes) {
  if (const auto* mapping = dynamic_cast<const Mapping*>(bytes.owner.get()))
    mapping->require_intact();
}

bool is_mapped(const Bytes& bytes) {
  return dynamic_cast<const Mapping*>(bytes.owner.get()) != nullptr;
}

Path own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  // The program itself has no name there.
  return std::filesystem::canonical(map && map->l_name[0] != '\0' ? map->l_name : "/proc/self/exe")
      .parent_path();
}

void fail_on_file(const Path& path, std::string_view action) {
  throw InputError(fmt::format("{}: cannot {}: {}", path.string(), action,
                               std::generic_category().message(errno)));
}

Bytes map_range(int descriptor, int64_t offset, size_t size, const Path& path) {
  const auto mapping = std::make_shared<const Mapping>(descriptor, offset, size, path);
  return {mapping->view(), mapping};
}

Bytes map_file(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) fail_on_file(path, "read it");
  if (!S_ISREG(status.st_mode)) {
    throw InputError(
        fmt::format("{}: this is {}", path.string(),
                    S_ISDIR(status.st_mode) ? "a directory, not a file" : "not a regular file"));
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size >= smallest_mapped) return map_range(file.get(), 0, size, path);
  std::string bytes(size, '\0');
  if (read(file.get(), bytes.data(), size) != status.st_size) fail_on_file(path, "read it");
  return Bytes::own(std::move(bytes));
}

void write_bytes(int descriptor, int64_t offset, const Bytes& bytes, const Path& path) {
  const auto* mapping = dynamic_cast<const Mapping*>(bytes.owner.get());
  for (std::string_view rest = bytes.view; !rest.empty();) {
    auto done = static_cast<ssize_t>(mapping ? mapping->copy_to(descriptor, offset, rest) : 0);
    if (done == 0) {
      const Bytes chunk{rest.substr(0, write_chunk), bytes.owner};
      done = pwrite(descriptor, chunk.view.data(), chunk.view.size(), offset);
      if (done < 0 && errno == EINTR) continue;
      if (done <= 0) fail_on_file(path, "write it");
      chunk.release();
    }
    rest.remove_prefix(done);
    offset += done;
  }
}

bool has_extension(const Path& path, std::string_view extension) {
  return strcasecmp(path.extension().c_str(), std::string(extension).c_str()) == 0;
}

bool is_same_file(const Path& a, const Path& b) {
  std::error_code ignored;
  const auto full = [&](const Path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return std::filesystem::equivalent(a, b, ignored) || (!full(a).empty() && full(a) == full(b));
}

}  // namespace rewrite
