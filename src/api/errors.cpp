#include "src/api/errors.h"

#include <algorithm>

namespace rewrite {

std::string join_diagnostics(std::span<const Diagnostic> diagnostics) {
  const size_t shown = std::min<size_t>(diagnostics.size(), 100);
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics.first(shown))
    text += (text.empty() ? "" : "\n") + diagnostic.text();
  return shown == diagnostics.size()
             ? text
             : text + "\nand " + std::to_string(diagnostics.size() - shown) + " more";
}

}  // namespace rewrite
