#include "interpreter/language/target_loader.h"

#include <algorithm>
#include <mutex>

#include "interpreter/language/call_check.h"
#include "interpreter/language/evaluate.h"
#include "interpreter/language/rule_loader.h"

namespace rewrite {
namespace {

constexpr std::array<std::string_view, 2> device_names{"cpu", "cuda"};

constexpr std::array<std::string_view, 3> runtime_names{"opencv", "openvino", "tract"};

std::set<const Operator*> operators_in(const YamlNode& list, std::string_view what) {
  std::set<const Operator*> operators;
  for (const YamlNode* item : items_of(list, what))
    operators.insert(operator_named(text_of(*item, "an operator").value));
  return operators;
}

auto condition_of(const YamlNode& node, const Definitions& definitions) {
  struct Condition {
    Expansions expansions;
    Expression expression;
  };
  const auto condition = std::make_shared<Condition>();
  condition->expression = parse_whole_expression(Span::of(text_of(node, "when")));
  std::vector<Variable> none;
  std::vector<int> reads;
  if (!check_expression(condition->expression, {definitions, none, condition->expansions}, reads)
           .is(Type::Base::boolean))
    throw PackError(node.span(), "type-mismatch",
                    "a target's when is a condition on targets, opset and parameters");
  return [condition](const std::vector<std::string>& chosen, int64_t opset) {
    return evaluate(condition->expression, {.opset = opset, .targets = chosen}).boolean() == true;
  };
}

std::vector<Target::Form> read_forms(const YamlNode& target, const Definitions& definitions,
                                     const Declarations& declarations, Faults& faults) {
  std::vector<Target::Form> forms;
  for (const std::string_view key : {"refuses", "avoids"}) {
    const YamlNode* list = target.find(key);
    for (const YamlNode* item : list ? items_of(*list, key) : std::vector<const YamlNode*>()) {
      faults.attempt([&] {
        forms.push_back({load_form(*item, definitions, declarations, faults), key == "avoids"});
      });
    }
  }
  return forms;
}

void require_known_operators(const YamlNode* list, const RuleSet& set, Faults& faults) {
  for (const YamlNode* item : list ? items_of(*list, "a list") : std::vector<const YamlNode*>()) {
    const Term call{
        .kind = Term::Kind::call, .name = item->span(), .op = operator_named(item->text.value)};
    if (call.op->domain.empty() && versions_of(call.op, set.declarations).empty())
      faults.attempt([&] { require_known(call, false, set.declarations); });
  }
}

}  // namespace

Target load_target(const YamlNode& key, const YamlNode& node, const Definitions& definitions,
                   Faults& faults) {
  const Fields fields(node, "a target", target_keys, faults.found);
  Target target{key.text.value};
  if (target.name.empty()) throw PackError(key.span(), "wrong-value", "a target needs a name");
  if (const YamlNode* doc = fields.find("doc")) target.doc = text_of(*doc, "doc").value;
  if (const YamlNode* device = fields.find("device"))
    target.device = device_names[choice_of(*device, "device", device_names)];
  if (const YamlNode* runtime = fields.find("runtime"))
    target.runtime = runtime_names[choice_of(*runtime, "runtime", runtime_names)];
  if (const YamlNode* opset = fields.find("least_opset"))
    target.least_opset = integer_of(*opset, "least_opset");
  if (const YamlNode* budget = fields.find("budget")) target.budget = amount_of(*budget, "budget");
  if (const YamlNode* share = fields.find("allowance"))
    target.allowance = amount_of(*share, "allowance");
  if (fields.find("lacks") && fields.find("has"))
    throw PackError(node.span(), "wrong-value", "a target has either lacks or has");
  if (const YamlNode* lacks = fields.find("lacks")) target.lacked = operators_in(*lacks, "lacks");
  if (const YamlNode* has = fields.find("has")) target.had = operators_in(*has, "has");
  if (const YamlNode* when = fields.find("when")) target.when = condition_of(*when, definitions);
  faults.each_item(fields, "includes", [&](const YamlNode& item) {
    target.includes.push_back(text_of(item, "a target").value);
  });
  target.refuses_forms = fields.find("refuses") != nullptr;
  return target;
}

void load_forms(Target& target, const YamlNode& node, const Definitions& definitions,
                const RuleSet& set, bool is_trusted, Faults& faults) {
  if (!is_trusted) {
    for (const char* key : {"lacks", "has"}) require_known_operators(node.find(key), set, faults);
    if (const YamlNode* includes = node.find("includes")) {
      for (const YamlNode* item : items_of(*includes, "includes")) require_target(*item, set);
    }
  }
  if (!node.find("refuses") && !node.find("avoids")) return;
  struct Loaded {
    std::once_flag once;
    std::vector<Target::Form> forms;
  };
  const auto loaded = std::make_shared<Loaded>();
  const auto read = [loaded, &node, &definitions, declarations = set.declarations](Faults& found) {
    std::call_once(loaded->once,
                   [&] { loaded->forms = read_forms(node, definitions, declarations, found); });
  };
  if (!is_trusted) read(faults);
  target.forms = [loaded, read]() -> const std::vector<Target::Form>& {
    std::vector<Diagnostic> found;
    Faults late(found);
    read(late);
    if (!found.empty()) throw PackError(found[0]);
    return loaded->forms;
  };
}

std::vector<std::string> with_implied_targets(const RuleSet& set, std::vector<std::string> chosen,
                                              int64_t asked_opset) {
  size_t followed = 0;
  const auto follow_includes = [&] {
    for (; followed < chosen.size(); ++followed) {
      const auto target = set.targets.find(chosen[followed]);
      if (target == set.targets.end()) continue;
      for (const std::string& name : target->second.includes) {
        if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
      }
    }
  };
  follow_includes();
  // All conditions see the same list, so the order of the packs does not matter.
  const std::vector<std::string> named = chosen;
  for (const auto& [name, target] : set.targets) {
    if (target.when && std::ranges::count(named, name) == 0 && target.when(named, asked_opset))
      chosen.push_back(name);
  }
  follow_includes();
  return chosen;
}

}  // namespace rewrite
