#include "interpreter/language/pack_definitions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "interpreter/graph/error.h"
#include "interpreter/language/expression.h"
#include "interpreter/language/names.h"

namespace rewrite {
namespace {

bool is_word(std::string_view text) {
  return text.find_first_of("[(\n +") == std::string_view::npos;
}

Datum defined_value(const YamlNode& node, const Definitions& definitions, bool is_parameter) {
  if (node.kind == YamlNode::Kind::sequence) {
    if (node.weight > 1 << 20)
      throw PackError(node.span(), "limit", "this list is larger than the limit of 1 MiB");
    Datum::List list;
    int64_t total = 0;
    for (const YamlNode* item : node.items) {
      total +=
          weight(list.emplace_back(defined_value(*item, definitions, is_parameter)), max_weight, 1);
      if (total > max_weight)
        throw PackError(node.span(), "limit",
                        "this list passes the limit of 5,000,000 elements, nested 8 deep");
    }
    return list;
  }
  const Text& text = text_of(node, "a defined value");
  if (is_parameter && !text.plain && !text.value.ends_with('\n')) return text.value;
  try {
    return constant_value(parse_definition(node.span()), definitions);
  } catch (const PackError&) {
    if (is_parameter && is_word(text.value)) return text.value;
    // YAML has taken the quotes off what was meant as a string.
    if (text.plain || text.value.find_first_of("[(\n") != std::string::npos) throw;
    return text.value;
  }
}

/// The value as one of the type of the default, if it is one. A whole number serves as a float.
std::optional<Datum> converted(const Datum& value, Type wanted) {
  if (wanted.depth > 0) {
    if (!value.list()) return std::nullopt;
    Datum::List list;
    for (const Datum& item : *value.list()) {
      const std::optional<Datum> each = converted(item, wanted.element());
      if (!each) return std::nullopt;
      list.push_back(*each);
    }
    return list;
  }
  if (wanted.base == Type::Base::real && value.get<Dim>())
    return Datum::real(value.number().value_or(0));
  return wanted.is_any() || Type::of(value) == wanted ? std::optional(value) : std::nullopt;
}

Datum set_value(const std::string& name, const std::string& given, const Datum& fallback,
                const Text& place) {
  if (fallback.get<std::string>()) return given;
  // A shell takes the quotes off the items.
  if (Type::of(fallback) == Type{Type::Base::string, 1} && given.size() > 2 &&
      given.starts_with('[') && given.ends_with(']') &&
      given.find_first_of("\"'") == std::string::npos) {
    Datum::List items;
    for (const auto item : absl::StrSplit(given.substr(1, given.size() - 2), ','))
      items.emplace_back(std::string(absl::StripAsciiWhitespace(item)));
    return items;
  }
  std::optional<Datum> value;
  try {
    const Text text{place.file, given};
    value =
        converted(constant_value(parse_whole_expression(Span::of(text)), {}), Type::of(fallback));
  } catch (const PackError&) {
    value.reset();
  }
  if (value) return *value;
  throw InputError(fmt::format("the parameter {} cannot be \"{}\": its default in {}, {}, is {}",
                               name, given, place.file->path, fallback.text(),
                               Type::of(fallback).text()));
}

}  // namespace

void load_definitions(const Fields& pack, const Settings& settings, Definitions& definitions,
                      std::set<std::string>& parameters, Faults& faults) {
  std::set<std::string> own;
  const auto claim = [&](const YamlNode& key, const std::string& name) {
    if (!own.insert(name).second)
      throw PackError(key.span(), "defined-twice",
                      fmt::format("{} is defined twice in this pack", name));
  };
  const auto add_macro = [&](auto& macros, const YamlNode& key, const YamlNode& body,
                             const char* what) {
    const Macro macro = Macro::parse(key.text, text_of(body, "a body"), definitions);
    claim(key, fmt::format("the {} {}", what, macro.name.view()));
    macros.insert_or_assign(std::string(macro.name.view()), macro);
  };
  const auto is_function = [](const YamlNode& key) {
    return key.text.value.find('(') != std::string::npos;
  };
  faults.each_entry(pack, "patterns", [&](const YamlNode& key, const YamlNode& body) {
    add_macro(definitions.patterns, key, body, "pattern");
  });
  faults.each_entry(pack, "parameters", [&](const YamlNode& key, const YamlNode& node) {
    const std::string& name = key.text.value;
    claim(key, name);
    parameters.insert(name);
    const Datum fallback = defined_value(node, definitions, true);
    definitions.values[name] =
        settings.contains(name) ? set_value(name, settings.at(name), fallback, key.text) : fallback;
  });
  faults.each_entry(pack, "define", [&](const YamlNode& key, const YamlNode& node) {
    if (is_function(key)) return add_macro(definitions.functions, key, node, "function");
    claim(key, key.text.value);
    definitions.values[key.text.value] = defined_value(node, definitions, false);
  });
}

}  // namespace rewrite
