#include "interpreter/language/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "interpreter/language/declaration_loader.h"
#include "interpreter/language/rule_check.h"

namespace rewrite {
namespace {

constexpr size_t max_diagnostics = 200;

bool is_kebab_case(std::string_view id) {
  return !id.empty() && id.front() != '-' && id.back() != '-' &&
         id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

Datum defined_value(const YamlNode& node, const Definitions& definitions) {
  if (node.kind == YamlNode::Kind::sequence) {
    if (node.weight > 1 << 20)
      throw PackError(node.span(), "limit", "this list is larger than the limit of 1 MiB");
    Datum::List list;
    int64_t total = 0;
    for (const YamlNode* item : node.items) {
      total += weight(list.emplace_back(defined_value(*item, definitions)), max_weight, 1);
      if (total > max_weight)
        throw PackError(node.span(), "limit",
                        "this list passes the limit of 5,000,000 elements, nested 8 deep");
    }
    return list;
  }
  const Text& text = text_of(node, "a defined value");
  try {
    return constant_value(parse_whole_expression(node.span()), definitions);
  } catch (const PackError&) {
    // YAML has taken the quotes off what was meant as a string.
    if (text.plain || text.value.find_first_of("[(\n") != std::string::npos) throw;
    return text.value;
  }
}

struct Pack {
  std::optional<Fields> fields;
  Definitions definitions;
};

class Loader {
 public:
  RuleSet load(std::vector<SourceFile> files, std::vector<SourceFile> libraries) {
    std::deque<Pack> packs = open(std::move(files));
    std::deque<Pack> fallbacks = open(std::move(libraries));
    for (Pack& pack : fallbacks) declare(pack, true);
    for (Pack& pack : packs) declare(pack, false);
    for (const Pack& pack : packs) {
      each_item(pack, "rules", [&](const YamlNode& node) { load_rule(node, pack.definitions); });
    }
    std::ranges::sort(set_.rules, [](const auto& a, const auto& b) {
      return runs_before(*a, a->size, *b, b->size);
    });
    return std::move(set_);
  }

 private:
  /// Runs one step, and notes its error. Returns whether it went well.
  template <class Step>
  bool attempt(const Step& step) {
    if (set_.diagnostics.size() >= max_diagnostics) return false;
    try {
      step();
      return true;
    } catch (const PackError& error) {
      set_.diagnostics.push_back(error.diagnostic);
      return false;
    }
  }

  template <class Load>
  void each_item(const Pack& pack, std::string_view key, const Load& load) {
    const YamlNode* list = pack.fields ? pack.fields->find(key) : nullptr;
    if (!list) return;
    attempt([&] {
      for (const YamlNode* item : items_of(*list, key)) attempt([&] { load(*item); });
    });
  }

  std::deque<Pack> open(std::vector<SourceFile> files) {
    std::deque<Pack> packs;
    for (SourceFile& file : files) {
      attempt([&] {
        const YamlNode& root =
            set_.documents.emplace_back(std::make_unique<YamlDocument>(std::move(file)))->root();
        Fields fields(root, "a pack", pack_keys, set_.diagnostics);
        const YamlNode& version = fields.require("version");
        if (integer_of(version, "version") != 1)
          throw PackError(version.span(), "wrong-value", "this program reads packs of version 1");
        packs.emplace_back().fields.emplace(std::move(fields));
      });
    }
    return packs;
  }

  void declare(Pack& pack, bool is_library) {
    if (const YamlNode* define = pack.fields ? pack.fields->find("define") : nullptr) {
      attempt([&] {
        for (const YamlEntry& entry : entries_of(*define, "define")) {
          attempt([&] {
            pack.definitions[entry.first->text.value] =
                defined_value(*entry.second, pack.definitions);
          });
        }
      });
    }
    each_item(pack, "ops", [&](const YamlNode& node) {
      auto declaration = std::make_shared<const Declaration>(
          load_declaration(Fields(node, "an operator", op_keys, set_.diagnostics), pack.definitions,
                           set_.declarations));
      const Operator* op = declaration->schema.op;
      const auto earlier = std::ranges::find(set_.declarations, op,
                                             [](const auto& each) { return each->schema.op; });
      if (earlier == set_.declarations.end()) {
        set_.declarations.push_back(declaration);
      } else if (!declared_.contains(op)) {
        *earlier = declaration;
      } else if ((*earlier)->definitions != declaration->definitions) {
        throw PackError(
            node.span(), "defined-twice",
            fmt::format("{} is declared differently in {}", op->full_name(), declared_[op]));
      }
      if (!is_library) declared_[op] = node.text.file->path;
    });
  }

  void read_id(Rule& rule, const Fields& fields) {
    rule.id_span = Span::of(text_of(fields.require("id"), "id"));
    rule.id = rule.id_span.view();
    if (!is_kebab_case(rule.id))
      throw PackError(rule.id_span, "wrong-value",
                      "an id is lower-case words joined by hyphens, such as merge-casts");
    const auto [earlier, fresh] = ids_.try_emplace(rule.id, rule.id_span);
    if (fresh) return;
    const Location first = earlier->second.location();
    throw PackError(
        rule.id_span, "duplicate-id",
        fmt::format("the id {} is already used at {}:{}", rule.id, first.path, first.line));
  }

  void read_description(Rule& rule, const Fields& fields) {
    const auto read = [&](std::string_view key, const auto& store) {
      if (const YamlNode* node = fields.find(key)) attempt([&] { store(*node); });
    };
    read("doc", [&](const YamlNode& node) {
      const std::string& doc = text_of(node, "doc").value;
      rule.doc = doc.substr(0, doc.find_last_not_of(" \n") + 1);
    });
    read("kind", [&](const YamlNode& node) {
      rule.kind = kind_names[choice_of(node, "kind", kind_names)];
    });
    read("target", [&](const YamlNode& node) {
      rule.target = target_names[choice_of(node, "target", target_names)];
    });
    read("numerics", [&](const YamlNode& node) {
      rule.numerics = static_cast<Numerics>(choice_of(node, "numerics", numerics_names));
    });
    read("priority", [&](const YamlNode& node) { rule.priority = integer_of(node, "priority"); });
    read("optimizes", [&](const YamlNode& node) {
      for (const YamlNode* item : items_of(node, "optimizes"))
        rule.optimizes.emplace_back(goal_names[choice_of(*item, "optimizes", goal_names)]);
    });
    read("opset", [&](const YamlNode& node) {
      const Fields bounds(node, "opset", opset_keys, set_.diagnostics);
      rule.opset_span = node.span();
      if (const YamlNode* min = bounds.find("min")) rule.min_opset = integer_of(*min, "min");
      if (const YamlNode* max = bounds.find("max")) rule.max_opset = integer_of(*max, "max");
      if (rule.min_opset > rule.max_opset)
        throw PackError(node.span(), "wrong-value", "min is above max, which leaves no opset");
    });
    read("tests", [&](const YamlNode& node) {
      for (const YamlNode* item : items_of(node, "tests"))
        attempt([&] { rule.tests.push_back(read_test(*item)); });
    });
  }

  InlineTest read_test(const YamlNode& node) {
    const Fields fields(node, "a test", test_keys, set_.diagnostics);
    const auto optional = [&](std::string_view key) {
      return fields.find(key) ? &text_of(*fields.find(key), key) : nullptr;
    };
    const InlineTest test{&text_of(fields.require("given"), "given"), optional("expect"),
                          optional("blocked_by")};
    if (!test.expect == !test.blocked_by)
      throw PackError(node.span(), "missing-key", "a test needs one of expect and blocked_by");
    const Text& claim = test.expect ? *test.expect : *test.blocked_by;
    if (claim.value.find_first_not_of(" \n") == std::string::npos)
      throw PackError(Span::of(claim), "wrong-value", "this is empty, so it would test nothing");
    return test;
  }

  static Variable& tensor_named(const YamlNode& node, const Names& names) {
    const int slot = names.find(text_of(node, "a name").value);
    if (slot < 0) names.fail_unknown(node.span());
    Variable& variable = names.variables[slot];
    if (variable.type.base != Type::Base::tensor && !variable.is_constant) {
      throw PackError(node.span(), "type-mismatch",
                      fmt::format("{} is no tensor", node.text.value));
    }
    return variable;
  }

  static void read_types(const YamlNode& node, const Names& names) {
    for (const auto& [key, value] : entries_of(node, "types")) {
      Variable& variable = tensor_named(*key, names);
      variable.types = types_of(*value, names.definitions);
      variable.types_span = key->span();
      variable.used = true;
    }
  }

  static void read_shared(const YamlNode& node, const Names& names) {
    for (const YamlNode* item : items_of(node, "shared")) tensor_named(*item, names).shared = true;
  }

  static void read_outcome(Rule& rule, const YamlNode& node, const Fields& fields,
                           const PackContext& context) {
    const YamlNode* replace = fields.find("replace");
    const YamlNode* warning = fields.find("warning");
    const YamlNode* error = fields.find("error");
    if (!!replace + !!warning + !!error != 1)
      throw PackError(node.span(), "missing-key",
                      "a rule needs exactly one of replace, warning and error");
    if (replace) return check_replace(rule, Span::of(text_of(*replace, "replace")), context);
    check_message(rule, Span::of(text_of(error ? *error : *warning, "a message")),
                  error ? Severity::error : Severity::warning, context);
  }

  void load_rule(const YamlNode& node, const Definitions& definitions) {
    const size_t first_diagnostic = set_.diagnostics.size();
    const Fields fields(node, "a rule", rule_keys, set_.diagnostics);
    // A misspelt key is not reported again as a missing one.
    const bool keys_are_sound = set_.diagnostics.size() == first_diagnostic;
    const PackContext context{definitions, set_.declarations};
    auto rule = std::make_unique<Rule>();
    const Names names{definitions, rule->variables};
    if (keys_are_sound || fields.find("id")) attempt([&] { read_id(*rule, fields); });
    read_description(*rule, fields);
    if ((keys_are_sound || fields.find("match")) && attempt([&] {
          check_match(*rule, Span::of(text_of(fields.require("match"), "match")), context);
        })) {
      if (const YamlNode* types = fields.find("types")) attempt([&] { read_types(*types, names); });
      if (const YamlNode* shared = fields.find("shared"))
        attempt([&] { read_shared(*shared, names); });
      const YamlNode* where = fields.find("where");
      const bool guards_are_sound = !where || attempt([&] {
        for (const YamlNode* item :
             where->kind == YamlNode::Kind::sequence ? where->items : std::vector{where}) {
          check_where(*rule, Span::of(text_of(*item, "where")), context);
        }
      });
      if (guards_are_sound && keys_are_sound)
        attempt([&] { read_outcome(*rule, node, fields, context); });
    }
    for (Diagnostic& diagnostic : std::span(set_.diagnostics).subspan(first_diagnostic))
      diagnostic.rule = rule->id;
    if (set_.diagnostics.size() == first_diagnostic && set_.diagnostics.size() < max_diagnostics)
      set_.rules.push_back(std::move(rule));
  }

  RuleSet set_;
  std::map<std::string, Span> ids_;
  std::map<const Operator*, std::string> declared_;
};

}  // namespace

RuleSet load_packs(std::vector<SourceFile> packs, std::vector<SourceFile> libraries) {
  return Loader().load(std::move(packs), std::move(libraries));
}

}  // namespace rewrite
