#pragma once

#include <absl/functional/function_ref.h>

#include "interpreter/facts/catalog.h"

namespace rewrite {

/// Calls `rewrite` with a copy of each function's body as the model's graph, and with the facts
/// that hold for every call. The copy replaces the body if `rewrite` says that it has changed it.
void rewrite_function_bodies(Catalog& catalog, absl::FunctionRef<bool()> rewrite);
/// The same without a change, so also for the bodies that cannot be rewritten.
void visit_function_bodies(Catalog& catalog, absl::FunctionRef<void()> visit);

}  // namespace rewrite
