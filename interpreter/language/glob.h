#pragma once

#include <string>

namespace rewrite {

/// As a shell would tell, with `?` for one character of UTF-8.
bool fits_glob(const std::string& glob, const std::string& text);

}  // namespace rewrite
