#pragma once

#include "src/pipeline/rewriting.h"

namespace rewrite {

/// Notes in the summary what the flags that were not given would bring.
void survey_prospects(const Task& task, Catalog& catalog, Summary& summary);

}  // namespace rewrite
