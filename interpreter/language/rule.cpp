#include "interpreter/language/rule.h"

#include <tuple>

namespace rewrite {

bool runs_before(const Description& a, int size_a, const Description& b, int size_b) {
  return std::tuple(!a.target.empty(), b.priority, size_b, std::string_view(a.id)) <
         std::tuple(!b.target.empty(), a.priority, size_a, std::string_view(b.id));
}

}  // namespace rewrite
