#pragma once

// Under ThreadSanitizer protobuf adds a member to every message, which the prebuilt libonnx lacks.
// Include this before libonnx's headers, so that both sides agree on the layout.
#include <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
