#pragma once

#include "interpreter/facts/catalog.h"
#include "interpreter/language/yaml_fields.h"

namespace rewrite {

/// Reads one item of a pack's `ops:`. Its definition may call those in `earlier`. Throws PackError.
Declaration load_declaration(const Fields& fields, const Definitions& definitions,
                             const Declarations& earlier);

}  // namespace rewrite
