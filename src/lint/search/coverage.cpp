#include "src/lint/search/coverage.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace rewrite {
namespace {

std::string on_one_line(const Span& span) {
  return absl::StrJoin(absl::StrSplit(span.view(), absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

}  // namespace

Coverage::Reach::Reach(const Match& match) : calls(match.calls.begin(), match.calls.end()) {
  for (const Node* node : match.nodes) {
    for (const Value* value : {node->input(0), node->output(0)}) {
      if (value) types.insert(value->facts.type);
    }
  }
}

void Coverage::note_compared(const Reach& reach, int64_t opset) {
  calls_.insert(reach.calls.begin(), reach.calls.end());
  types_.insert(reach.types.begin(), reach.types.end());
  opsets_.insert(opset);
}

void Coverage::note_refusal(const Miss& miss) {
  refusals_.emplace(miss.span.text, miss.span.begin);
}

std::string Coverage::text() const {
  std::vector<std::string> types;
  std::ranges::transform(types_, std::back_inserter(types),
                         [](ElementType type) { return name_of(type); });
  std::vector<std::string> lines{fmt::format("  types: {}", fmt::join(types, ", ")),
                                 fmt::format("  opsets: {}", fmt::join(opsets_, ", "))};
  std::set<std::string> missed_types;
  for (const Variable& variable : rule_->variables) {
    for (const ElementType type :
         variable.types_span.text ? variable.types.members() : std::vector<ElementType>()) {
      if (!types_.contains(type)) missed_types.insert(name_of(type));
    }
  }
  if (!missed_types.empty())
    lines.push_back(fmt::format("  types not reached: {}", fmt::join(missed_types, ", ")));
  for_each_term(rule_->match, [&](const Term& term) {
    for (size_t i = 0; term.kind == Term::Kind::choice && i < term.operands.size(); ++i) {
      const Term& each = term.operands[i];
      if (each.kind == Term::Kind::call)
        lines.push_back(fmt::format("  alternative {}reached: {}",
                                    calls_.contains(&each) ? "" : "not ", on_one_line(each.span)));
    }
  });
  for (const Statement& guard : rule_->where) {
    if (guard.is_let() || guard.key != Statement::Key::where) continue;
    const bool has_refused = refusals_.contains({guard.span.text, guard.span.begin});
    const char* sides = has_refused       ? (opsets_.empty() ? "never true" : "true and false")
                        : opsets_.empty() ? "not reached"
                                          : "never false";
    lines.push_back(fmt::format("  guard {}: {}", sides, on_one_line(guard.span)));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace rewrite
