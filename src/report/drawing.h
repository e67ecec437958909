#pragma once

#include <string>
#include <string_view>

#include "interpreter/engine/sketch.h"

namespace rewrite {

/// Makes text safe inside an element or a quoted attribute of HTML and SVG.
std::string escape_markup(std::string_view text);

/// An inline SVG in which data flows downward.
std::string draw(const Sketch& sketch);

}  // namespace rewrite
