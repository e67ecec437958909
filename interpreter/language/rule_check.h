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
/// Adds the statements to `where`, which is the rule's own or that of its siblings.
void check_where(Rule& rule, std::vector<Statement>& where, const Span& source,
                 const PackContext& context, Statement::Key key);
void check_replace(Rule& rule, const Span& source, const PackContext& context);
/// A named pattern, apart from any use.
void check_pattern(const Macro& pattern, const Declarations& declarations);
void check_message(Rule& rule, const Span& source, Severity severity, const PackContext& context);

}  // namespace rewrite
