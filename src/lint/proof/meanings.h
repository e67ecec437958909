#pragma once

#include <string>
#include <vector>

#include "src/lint/proof/evaluator.h"

// The table in meanings.yaml.
namespace rewrite::proof {

struct Meaning {
  /// Those that it provides for. Any other must be at its default.
  std::vector<std::string> attributes;
  std::vector<std::string> inputs;
  /// The last input stands for any number.
  bool is_variadic = false;
  std::vector<Statement> where;
  /// Of one that works element by element: the formula, in which an input stands for its element.
  std::optional<Expression> each;
  std::optional<Expression> shape;
  /// Without it and `each`, the elements are those of the first input, in their order.
  std::optional<Expression> element;
  std::optional<Expression> type;
};

/// Null if the table has none.
const Meaning* meaning_of(const Operator* op);
const Functions& meaning_functions();

}  // namespace rewrite::proof
