#pragma once

// What makes a short run of the program fast. A library must leave this to its host.
namespace rewrite {

/// Backs this thread's heap with huge pages. Page faults are otherwise a third of a run.
void prefer_huge_pages();

/// Starts ONNX Runtime on a thread of its own, while the packs and the model are being read.
void start_runtime_early();

}  // namespace rewrite
