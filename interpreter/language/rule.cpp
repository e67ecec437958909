#include "interpreter/language/rule.h"

#include <algorithm>
#include <tuple>

#include "interpreter/language/evaluate.h"

namespace rewrite {

bool runs_before(const Description& a, int size_a, const Description& b, int size_b) {
  return std::tuple(!a.target.empty(), b.priority, size_b, std::string_view(a.id)) <
         std::tuple(!b.target.empty(), a.priority, size_a, std::string_view(b.id));
}

const Statement* Rule::closed_by() const {
  const auto found = std::ranges::find_if(where, [&](const Statement& each) {
    const std::vector<Binding> nothing(variables.size());
    return !each.is_let() && std::ranges::count(each.reads, -1) == 0 &&
           evaluate(each.expression, {.bindings = nothing, .partial = true}).boolean() == false;
  });
  return found == where.end() ? nullptr : &*found;
}

}  // namespace rewrite
