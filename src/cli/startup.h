#pragma once
#include "rewrite/rewrite.h"

// What makes a short run of the program fast. A library must leave this to its host.
namespace rewrite {

/// Backs this thread's heap with huge pages. Page faults are otherwise a third of a run.
void prefer_huge_pages();

/// Has libonnx, and ONNX Runtime if it is likely to be needed, start up on a thread of their own
/// while the packs and the model are being read.
void start_libraries_early(const Options& options, const std::filesystem::path& model);

}  // namespace rewrite
