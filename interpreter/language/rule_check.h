#pragma once

#include "interpreter/facts/catalog.h"
#include "interpreter/language/rule.h"

// Resolves the names of a rule and checks it against the operator schemas, one key after another
// in the order given here. All of these throw PackError.
namespace rewrite {

struct PackContext {
  const Definitions& definitions;
  const Declarations& declarations;
};

/// Takes any number of roots, and lines that the last does not reach, if `as_graph`.
void check_match(Rule& rule, const Span& source, const PackContext& context, bool as_graph = false);
void check_where(Rule& rule, const Span& source, const PackContext& context);
void check_replace(Rule& rule, const Span& source, const PackContext& context);
void check_message(Rule& rule, const Span& source, Severity severity, const PackContext& context);

}  // namespace rewrite
