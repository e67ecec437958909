#pragma once

#include "src/generate/program_builder.h"

namespace rewrite {

/// The program of an operator's first definition, which may call `others`. Throws Refusal.
Program translate(const Declaration& declaration, const Declarations& others);

}  // namespace rewrite
