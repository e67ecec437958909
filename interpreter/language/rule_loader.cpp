#include "interpreter/language/rule_loader.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "interpreter/language/roots.h"
#include "interpreter/language/rule_check.h"
#include "interpreter/language/shape_patterns.h"
#include "interpreter/language/target_loader.h"

namespace rewrite {
namespace {

bool is_kebab_case(std::string_view id) {
  return !id.empty() && id.front() != '-' && id.back() != '-' &&
         id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

/// A value as `--set` would be given it.
std::string setting_of(const YamlNode& node, bool in_list = false) {
  if (node.kind != YamlNode::Kind::sequence) {
    const Text& text = text_of(node, "a parameter's value");
    return in_list && !text.plain ? fmt::format("\"{}\"", text.value) : text.value;
  }
  std::vector<std::string> items;
  items.reserve(node.items.size());
  for (const YamlNode* item : node.items) items.push_back(setting_of(*item, true));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

bool is_operator(const Term& term) {
  return term.kind == Term::Kind::choice ? std::ranges::all_of(term.operands, is_operator)
                                         : term.kind == Term::Kind::call;
}

bool calls_by_name(const Expression& expression) {
  return (expression.builtin && expression.word == "by_name") ||
         std::ranges::any_of(expression.operands, calls_by_name);
}

class RuleLoader {
 public:
  RuleLoader(Rule& rule, const YamlNode& node, const RuleSet& set, Faults& faults)
      : rule_(rule),
        node_(node),
        set_(set),
        faults_(faults),
        first_fault_(faults.found.size()),
        fields_(rule.is_form ? Fields(node, "a form", form_keys, faults.found)
                             : Fields(node, "a rule", rule_keys, faults.found)),
        names_{*rule.definitions, rule.variables, rule.expansions} {}

  void outline(const std::optional<Fields>& defaults) {
    read_id();
    read_description(defaults);
    declarations_ = declarations_for(rule_, set_);
    check_match(rule_, Span::of(text_of(fields_.require("match"), "match")), context());
    read_variables();
  }

  void form() {
    declarations_ = set_.declarations;
    rule_.id_span = node_.span();
    read_description({});
    check_match(rule_, Span::of(text_of(fields_.require("match"), "match")), context());
    if (rule_.roots.size() > 1)
      throw PackError(rule_.root().term.span, "wrong-value",
                      "a form is one node, with what leads to it; give each its own item");
    read_variables();
    read_guards();
    check_message(rule_, Span::of(text_of(fields_.require("why"), "why")), Severity::error,
                  context());
  }

  void load(const std::optional<Fields>& defaults) {
    // A misspelt key is not reported again as a missing one.
    const bool keys_are_sound = faults_.found.size() == first_fault_;
    if (keys_are_sound || fields_.find("id")) faults_.attempt([&] { read_id(); });
    read_description(defaults);
    declarations_ = declarations_for(rule_, set_);
    if ((!keys_are_sound && !fields_.find("match")) || !faults_.attempt([&] {
          check_match(rule_, Span::of(text_of(fields_.require("match"), "match")), context());
        }))
      return;
    read_variables();
    const bool guards_are_sound = faults_.attempt([&] { read_guards(); });
    if (guards_are_sound && keys_are_sound) faults_.attempt([&] { read_outcome(); });
  }

 private:
  PackContext context() const { return {*rule_.definitions, declarations_}; }

  void read_guards() {
    if (const YamlNode* siblings = fields_.find("siblings")) {
      read_siblings(*siblings);
    } else if (const YamlNode* shapes = fields_.find("shapes")) {
      rule_.where = read_shapes(*shapes, rule_);
    }
    read_conditions(fields_, "where", rule_.where);
    read_conditions(fields_, "when", rule_.where);
    if (const YamlNode* cost = fields_.find("cost")) read_cost(*cost);
    rule_.reads_by_name = std::ranges::any_of(rule_.where, calls_by_name, &Statement::expression);
  }

  void read_cost(const YamlNode& node) {
    if (!rule_.choice || rule_.stage != Stage::narrow)
      throw PackError(node.span(), "wrong-value", "only a choice of the stage narrow has a cost");
    std::vector<int> reads;
    rule_.cost = parse_whole_expression(Span::of(text_of(node, "cost")));
    if (!check_expression(*rule_.cost, names_, reads).is_number())
      throw PackError(node.span(), "type-mismatch", "a cost is a number");
  }

  void read_variables() {
    faults_.each_entry(fields_, "types",
                       [&](const YamlNode& key, const YamlNode& types) { read_types(key, types); });
    faults_.each_item(fields_, "shared",
                      [&](const YamlNode& item) { tensor_named(item).shared = true; });
    faults_.each_item(fields_, "roots", [&](const YamlNode& item) { read_inner_root(item); });
  }

  void read_id() {
    rule_.id_span = Span::of(text_of(fields_.require("id"), "id"));
    rule_.id = rule_.id_span.view();
    if (!is_kebab_case(rule_.id))
      throw PackError(rule_.id_span, "wrong-value",
                      "an id is lower-case words joined by hyphens, such as merge-casts");
  }

  void read_description(const std::optional<Fields>& defaults) {
    const auto holder = [&](std::string_view key) -> const Fields& {
      return defaults && !fields_.find(key) && std::ranges::count(default_keys, key) > 0 ? *defaults
                                                                                         : fields_;
    };
    const auto read = [&](std::string_view key, const auto& store) {
      if (const YamlNode* node = holder(key).find(key)) faults_.attempt([&] { store(*node); });
    };
    read("doc", [&](const YamlNode& node) {
      const std::string& doc = text_of(node, "doc").value;
      rule_.doc = doc.substr(0, doc.find_last_not_of(" \n") + 1);
    });
    read("assumes", [&](const YamlNode& node) {
      rule_.assumes = absl::StripAsciiWhitespace(text_of(node, "assumes").value);
    });
    read("trades", [&](const YamlNode& node) {
      rule_.trades = absl::StripAsciiWhitespace(text_of(node, "trades").value);
    });
    read("kind", [&](const YamlNode& node) {
      rule_.kind = kind_names[choice_of(node, "kind", kind_names)];
    });
    read("target", [&](const YamlNode& node) {
      require_target(node, set_);
      rule_.target = node.text.value;
      rule_.stage = rule_.target.starts_with(quantizer_prefix) ? Stage::narrow : Stage::fuse;
    });
    read("stage", [&](const YamlNode& node) {
      rule_.stage = static_cast<Stage>(choice_of(node, "stage", stage_names));
    });
    read("choice", [&](const YamlNode& node) { rule_.choice = flag_of(node, "choice"); });
    read("fallback", [&](const YamlNode& node) { rule_.fallback = flag_of(node, "fallback"); });
    read("numerics", [&](const YamlNode& node) {
      rule_.numerics = static_cast<Numerics>(choice_of(node, "numerics", numerics_names));
    });
    read("tolerance", [&](const YamlNode& node) { read_tolerance(node); });
    read("priority", [&](const YamlNode& node) { rule_.priority = integer_of(node, "priority"); });
    read("once", [&](const YamlNode& node) { rule_.once = flag_of(node, "once"); });
    read("opset", [&](const YamlNode& node) { read_opset(node); });
    faults_.each_item(holder("optimizes"), "optimizes", [&](const YamlNode& item) {
      rule_.optimizes.emplace_back(goal_names[choice_of(item, "optimizes", goal_names)]);
    });
    faults_.each_item(fields_, "tests",
                      [&](const YamlNode& item) { rule_.tests.push_back(read_test(item)); });
  }

  void read_opset(const YamlNode& node) {
    const Fields bounds(node, "opset", opset_keys, faults_.found);
    rule_.opset_span = node.span();
    if (const YamlNode* min = bounds.find("min")) rule_.min_opset = integer_of(*min, "min");
    if (const YamlNode* max = bounds.find("max")) rule_.max_opset = integer_of(*max, "max");
    if (rule_.min_opset > rule_.max_opset)
      throw PackError(node.span(), "wrong-value", "min is above max, which leaves no opset");
  }

  void read_tolerance(const YamlNode& node) {
    const Fields parts(node, "tolerance", tolerance_keys, faults_.found);
    if (rule_.numerics != Numerics::lossy)
      throw PackError(node.span(), "wrong-value",
                      "only a rule with numerics: lossy has a tolerance");
    Tolerance& tolerance = rule_.tolerance.emplace();
    if (const YamlNode* part = parts.find("absolute"))
      tolerance.absolute = amount_of(*part, "absolute");
    if (const YamlNode* part = parts.find("relative"))
      tolerance.relative = amount_of(*part, "relative");
  }

  InlineTest read_test(const YamlNode& node) {
    const Fields fields(node, "a test", test_keys, faults_.found);
    const auto optional = [&](std::string_view key) {
      return fields.find(key) ? &text_of(*fields.find(key), key) : nullptr;
    };
    InlineTest test{&text_of(fields.require("given"), "given"), optional("expect"),
                    optional("blocked_by")};
    if (!test.expect == !test.blocked_by)
      throw PackError(node.span(), "missing-key", "a test needs one of expect and blocked_by");
    const Text& claim = test.expect ? *test.expect : *test.blocked_by;
    if (claim.value.find_first_not_of(" \n") == std::string::npos)
      throw PackError(Span::of(claim), "wrong-value", "this is empty, so it would test nothing");
    faults_.each_entry(fields, "set", [&](const YamlNode& key, const YamlNode& value) {
      test.set[key.text.value] = setting_of(value);
    });
    return test;
  }

  int slot_named(const YamlNode& node) const {
    const int slot = names_.find(Span::of(text_of(node, "a name")));
    if (slot < 0) names_.fail_unknown(node.span());
    return slot;
  }

  Variable& tensor_named(const YamlNode& node) const {
    Variable& variable = rule_.variables[slot_named(node)];
    if (variable.type.base != Type::Base::tensor && !variable.is_constant)
      throw PackError(node.span(), "type-mismatch",
                      fmt::format("{} is no tensor", node.text.value));
    return variable;
  }

  void read_types(const YamlNode& key, const YamlNode& types) {
    Variable& variable = tensor_named(key);
    variable.types = types_of(types, *rule_.definitions);
    variable.types_span = key.span();
    variable.used = true;
  }

  void read_inner_root(const YamlNode& node) {
    Variable& variable = tensor_named(node);
    if (variable.line < 0 || !is_operator(rule_.match[variable.line].term)) {
      throw PackError(
          node.span(), "wrong-value",
          fmt::format("{} is not the output of an operator of match, so it cannot be replaced",
                      variable.name()));
    }
    variable.replaced = variable.shared = true;
  }

  void read_conditions(const Fields& fields, std::string_view key,
                       std::vector<Statement>& statements) {
    const YamlNode* lines = fields.find(key);
    if (!lines) return;
    for (const YamlNode* item :
         lines->kind == YamlNode::Kind::sequence ? lines->items : std::vector{lines})
      check_where(rule_, statements, Span::of(text_of(*item, key)), context(),
                  key == "when" ? Statement::Key::when : Statement::Key::where);
  }

  void read_siblings(const YamlNode& node) {
    const Fields fields(node, "siblings", sibling_keys, faults_.found);
    if (rule_.roots.size() > 1 || fields_.find("roots"))
      throw PackError(node.span(), "wrong-value",
                      "a rule for siblings has one root, which stands for them all");
    std::set<int> common;
    for (const YamlNode* item : items_of(fields.require("common"), "common"))
      common.insert(slot_named(*item));
    Siblings siblings{links_to(rule_, rule_.roots[0].line, common)};
    if (siblings.links.empty())
      throw PackError(node.span(), "wrong-value",
                      "common must name a tensor that every sibling reads");
    if (const YamlNode* shapes = fields_.find("shapes"))
      siblings.where = read_shapes(*shapes, rule_);
    read_conditions(fields, "where", siblings.where);
    if (const YamlNode* order = fields.find("order")) {
      std::vector<int> reads;
      Expression& key =
          siblings.order.emplace(parse_whole_expression(Span::of(text_of(*order, "order"))));
      if (!check_expression(key, names_, reads).is_number())
        throw PackError(order->span(), "type-mismatch", "siblings are ordered by a number");
    }
    for (int slot = 0; slot < std::ssize(rule_.variables); ++slot) {
      if (!common.contains(slot)) gather(rule_.variables[slot]);
      rule_.variables[slot].used |= common.contains(slot);
    }
    rule_.siblings = std::move(siblings);
  }

  static void gather(Variable& variable) {
    using enum Variable::Kind;
    if (variable.kind != tensor && variable.kind != known)
      throw PackError(variable.span, "wrong-value",
                      fmt::format("{} cannot be a list, so it must be common", variable.name()));
    if (variable.kind == tensor) variable.kind = tensors;
    variable.type = variable.type.list();
    variable.gathered = true;
    variable.is_constant = false;
  }

  void read_outcome() {
    const YamlNode* replace = fields_.find("replace");
    const YamlNode* warning = fields_.find("warning");
    const YamlNode* error = fields_.find("error");
    if (!!replace + !!warning + !!error != 1)
      throw PackError(node_.span(), "missing-key",
                      "a rule needs exactly one of replace, warning and error");
    if (replace) return check_replace(rule_, Span::of(text_of(*replace, "replace")), context());
    check_message(rule_, Span::of(text_of(error ? *error : *warning, "a message")),
                  error ? Severity::error : Severity::warning, context());
  }

  Rule& rule_;
  const YamlNode& node_;
  const RuleSet& set_;
  Faults& faults_;
  size_t first_fault_;
  Fields fields_;
  Names names_;
  Declarations declarations_;
};

}  // namespace

std::unique_ptr<Rule> load_rule(const YamlNode& node, const std::optional<Fields>& defaults,
                                const Definitions& definitions, const RuleSet& set,
                                Faults& faults) {
  auto rule = std::make_unique<Rule>();
  rule->definitions = &definitions;
  RuleLoader(*rule, node, set, faults).load(defaults);
  return rule;
}

std::unique_ptr<Rule> outline_rule(const YamlNode& node, const std::optional<Fields>& defaults,
                                   const Definitions& definitions,
                                   const std::shared_ptr<const RuleSet>& set, Faults& faults) {
  if (!node.find("replace") || node.find("siblings"))
    return load_rule(node, defaults, definitions, *set, faults);
  auto outline = std::make_unique<Rule>();
  outline->definitions = &definitions;
  RuleLoader(*outline, node, *set, faults).outline(defaults);
  struct Whole {
    std::mutex mutex;
    std::unique_ptr<Rule> rule;
  };
  outline->read_whole = [&node, defaults, &definitions, set,
                         whole = std::make_shared<Whole>()]() -> const Rule& {
    const std::scoped_lock lock(whole->mutex);
    if (whole->rule) return *whole->rule;
    std::vector<Diagnostic> found;
    Faults late(found);
    std::unique_ptr<Rule> rule = load_rule(node, defaults, definitions, *set, late);
    if (!found.empty()) throw PackError(found[0]);
    return *(whole->rule = std::move(rule));
  };
  return outline;
}

std::unique_ptr<Rule> load_form(const YamlNode& node, const Definitions& definitions,
                                const Declarations& declarations, Faults& faults) {
  auto rule = std::make_unique<Rule>();
  rule->definitions = &definitions;
  rule->is_form = true;
  const RuleSet set{.declarations = declarations};
  RuleLoader(*rule, node, set, faults).form();
  return rule;
}

Declarations declarations_for(const Rule& rule, const RuleSet& rules) {
  // What a lowering takes apart may be of any target. A runtime's own operator is declared only as
  // far as rules emit it, and a model may have more of it.
  if (rule.fallback) {
    Declarations all = rules.declarations;
    std::erase_if(
        all, [](const auto& each) { return !each->stored && !each->schema.op->domain.empty(); });
    return all;
  }
  return declared_with(rules.declarations, rule.target.empty()
                                               ? std::vector<std::string>()
                                               : with_implied_targets(rules, {rule.target}));
}

void require_target(const YamlNode& node, const RuleSet& set) {
  std::vector<std::string_view> names;
  names.reserve(set.targets.size());
  for (const auto& entry : set.targets) names.push_back(entry.first);
  try {
    choice_of(node, "target", names);
  } catch (const PackError& error) {
    throw PackError(node.span(), "wrong-value",
                    error.diagnostic.message + " (a pack declares others under targets:)");
  }
}

}  // namespace rewrite
