#pragma once

#include <cstddef>

namespace rewrite {

/// Watches a mapped file. Reading a page that the file no longer has would end the process with
/// SIGBUS; in a watched range it gives zeros, and is noted.
class WatchedRange {
 public:
  WatchedRange(char* address, size_t size);
  ~WatchedRange();
  WatchedRange(const WatchedRange&) = delete;
  WatchedRange& operator=(const WatchedRange&) = delete;

  bool has_lost_pages() const;

  struct Slot;

 private:
  Slot* slot_;
};

}  // namespace rewrite
