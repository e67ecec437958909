#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/graph/element_type.h"
#include "kernels/kit/bounds.h"

namespace rewrite {

/// An operator's definition as arithmetic on one element.
struct Program {
  /// A number that is computed in float, from earlier terms.
  struct Term {
    enum class Kind : uint8_t { input, expression, reduction };
    Kind kind = Kind::expression;
    /// C++, with {0}, {1}, ... for the operands. Of a reduction, the name of its Fold.
    std::string code;
    std::vector<int> operands;
    /// The type to which it is rounded, or -1.
    int rounded_to = -1;
    uint32_t reads = 0;
    /// The inputs that reach it through no reduction.
    uint32_t reads_directly = 0;
    int least_rank = 0;
    /// It comes from a reduction with keepdims=0.
    bool drops_axis = false;
  };
  struct Port {
    int term;
    int type;
  };
  struct Parameter {
    std::string name;
    std::optional<float> fallback;
  };

  std::string domain;
  std::string name;
  /// The inputs come first.
  std::vector<Term> terms;
  /// What each type may be. There is a kernel for every combination.
  std::vector<TypeSet> types;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Parameter> attributes;
};

/// The text of formulas.h. Names appear in it only inside string literals.
std::string formulas_header(const std::vector<Program>& programs);

}  // namespace rewrite
