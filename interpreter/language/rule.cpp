#include "interpreter/language/rule.h"

#include <algorithm>
#include <tuple>

#include "interpreter/language/evaluate.h"

namespace rewrite {

bool runs_before(const Description& a, int size_a, const Description& b, int size_b) {
  return std::tuple(a.phase(), b.priority, size_b, std::string_view(a.id)) <
         std::tuple(b.phase(), a.priority, size_a, std::string_view(b.id));
}

bool Rule::may_start_at(const Operator* op) const {
  const auto has_root = [&](const auto& self, const Term& term) -> bool {
    if (term.kind != Term::Kind::choice) return !term.op || term.op == op;
    return std::ranges::any_of(term.operands, [&](const Term& each) { return self(self, each); });
  };
  return has_root(has_root, root().term);
}

const Statement* Rule::closed_by() const {
  const auto found = std::ranges::find_if(where, [&](const Statement& each) {
    const std::vector<Binding> nothing(variables.size());
    return !each.is_let() && !each.is_advice() && std::ranges::count(each.reads, -1) == 0 &&
           evaluate(each.expression, {.bindings = nothing, .partial = true}).boolean() == false;
  });
  return found == where.end() ? nullptr : &*found;
}

}  // namespace rewrite
