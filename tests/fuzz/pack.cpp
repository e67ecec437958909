#include "interpreter/language/pack.h"

#include "interpreter/language/evaluate.h"
#include "interpreter/language/rule_check.h"

// The input is read as a whole pack, as a pattern, and as guards, which are also evaluated.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace rewrite;
  const std::string input(reinterpret_cast<const char*>(data), size);
  load_packs({{"pack.yaml", input}});
  const auto file = std::make_shared<const SourceFile>("text", input);
  const Text text{file, input};
  const Text known{file, "y = Transpose<perm=@p>(Add(x, @c))"};
  const Definitions definitions;
  const Declarations declarations;
  const PackContext context{definitions, declarations};
  for (int part = 0; part < 3; ++part) {
    try {
      Rule rule;
      rule.definitions = &definitions;
      check_match(rule, Span::of(part == 0 ? text : known), context);
      if (part == 1) check_replace(rule, Span::of(text), context);
      if (part == 2) check_where(rule, rule.where, Span::of(text), context, Statement::Key::where);
      std::vector<Binding> bindings(rule.variables.size(),
                                    {.datum = Datum::of(Shape{1, Dim::named("n"), -3})});
      for (const Statement& statement : rule.where) {
        const Datum value = evaluate(statement.expression, {bindings});
        if (statement.is_let()) bindings[statement.slot].datum = value;
      }
    } catch (const PackError&) {
      continue;
    }
  }
  return 0;
}
