#include "interpreter/language/glob.h"

#include <fnmatch.h>

#include <clocale>

namespace rewrite {

bool fits_glob(const std::string& glob, const std::string& text) {
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const usual = uselocale(utf8);
  const bool fits = fnmatch(glob.c_str(), text.c_str(), 0) == 0;
  uselocale(usual);
  return fits;
}

}  // namespace rewrite
