#include "src/cli/startup.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <thread>

#include "interpreter/facts/schema.h"
#include "interpreter/graph/error.h"
#include "src/runtime/session.h"

namespace rewrite {
namespace {

/// A model of more bytes nearly always has a constant to fold.
constexpr uintmax_t likely_to_fold = 256 << 10;
constexpr uintptr_t page = 4096;
/// The largest block that malloc can be told to take from its heap.
constexpr int largest_on_heap = 32 << 20;
constexpr size_t block_bytes = largest_on_heap - 2 * page;

}  // namespace

void prefer_huge_pages() {
  mallopt(M_MXFAST, 0);
  mallopt(M_MMAP_THRESHOLD, largest_on_heap);
  mallopt(M_TRIM_THRESHOLD, 4 * largest_on_heap);
  // Freed again, the block stays in the heap, and what comes next is carved from it.
  if (void* block = std::malloc(block_bytes)) {
    const auto offset = reinterpret_cast<uintptr_t>(block) % page;
    madvise(static_cast<char*>(block) - offset, block_bytes, MADV_HUGEPAGE);
    std::free(block);
  }
}

void start_libraries_early(const Options& options, const std::filesystem::path& model) {
  std::error_code unreadable;
  const bool is_large =
      std::filesystem::file_size(model, unreadable) > likely_to_fold && !unreadable;
  std::thread([is_needed = options.check || options.opset || is_large, runtime = options.runtime] {
    prefer_huge_pages();
    load_onnx_schemas();
    try {
      if (is_needed) warm_up(Runtime::open(runtime));
    } catch (const InputError&) {
      // The job meets the same error, and reports it.
      return;
    }
  }).detach();
}

}  // namespace rewrite
