#include "interpreter/language/yaml_fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace rewrite {
namespace {

bool is_empty(const YamlNode& node) {
  return node.kind == YamlNode::Kind::scalar && node.text.value.empty();
}

std::string nearest(std::string_view word, std::span<const std::string_view> choices) {
  const std::string hint =
      suggestion(word, std::vector<std::string>(choices.begin(), choices.end()));
  return hint.empty() ? fmt::format("; choose from {}", fmt::join(choices, ", ")) : hint;
}

}  // namespace

const Text& text_of(const YamlNode& node, std::string_view what) {
  if (node.kind == YamlNode::Kind::scalar) return node.text;
  throw PackError(node.span(), "wrong-value",
                  fmt::format("{} must be text, and YAML reads this as a {}; put it in a | block",
                              what, node.kind == YamlNode::Kind::map ? "map" : "list"));
}

std::vector<const YamlNode*> items_of(const YamlNode& node, std::string_view what) {
  if (node.kind == YamlNode::Kind::map)
    throw PackError(node.span(), "wrong-value",
                    fmt::format("{} must be a list, with \"- \" before each item", what));
  return node.kind == YamlNode::Kind::sequence || is_empty(node) ? node.items : std::vector{&node};
}

std::vector<YamlEntry> entries_of(const YamlNode& node, std::string_view what) {
  if (node.kind != YamlNode::Kind::map && !is_empty(node)) {
    throw PackError(node.span(), "wrong-value",
                    fmt::format("{} must be a map of keys to values", what));
  }
  std::vector<YamlEntry> entries;
  std::set<std::string_view> seen;
  for (size_t i = 0; i + 1 < node.items.size(); i += 2) {
    const std::string& key = text_of(*node.items[i], "a key").value;
    if (!seen.insert(key).second)
      throw PackError(node.items[i]->span(), "repeated-key",
                      fmt::format("the key {} is repeated", key));
    entries.emplace_back(node.items[i], node.items[i + 1]);
  }
  return entries;
}

int64_t integer_of(const YamlNode& node, std::string_view what) {
  const std::string_view text = text_of(node, what).value;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    throw PackError(node.span(), "wrong-value", fmt::format("{} must be a whole number", what));
  return number;
}

double amount_of(const YamlNode& node, std::string_view what) {
  double number = 0;
  if (!absl::SimpleAtod(text_of(node, what).value, &number) || !(number >= 0))
    throw PackError(node.span(), "wrong-value",
                    fmt::format("{} must be a number, and not negative", what));
  return number;
}

bool flag_of(const YamlNode& node, std::string_view what) {
  const std::string text = absl::AsciiStrToLower(text_of(node, what).value);
  if (text != "true" && text != "false")
    throw PackError(node.span(), "wrong-value", fmt::format("{} must be true or false", what));
  return text == "true";
}

size_t choice_of(const YamlNode& node, std::string_view what,
                 std::span<const std::string_view> choices) {
  const std::string& text = text_of(node, what).value;
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end())
    throw PackError(node.span(), "wrong-value",
                    fmt::format("{} cannot be \"{}\"{}", what, text, nearest(text, choices)));
  return found - choices.begin();
}

TypeSet types_of(const YamlNode& node, const Definitions& definitions) {
  TypeSet types;
  for (const YamlNode* item : items_of(node, "types")) {
    const std::string& name = text_of(*item, "an element type").value;
    if (name.find_first_of("[+") == std::string::npos && !element_type_named(name) &&
        !definitions.values.contains(name)) {
      std::vector<std::string> names;
      for (const ElementType type : TypeSet::all().members()) names.push_back(name_of(type));
      for (const auto& entry : definitions.values) names.push_back(entry.first);

      throw PackError(item->span(), "wrong-value",
                      fmt::format("unknown element type {}{}", name,
                                  name == "float32"   ? "; did you mean float?"
                                  : name == "float64" ? "; did you mean double?"
                                                      : suggestion(name, names)));
    }
    const Datum value = constant_value(parse_whole_expression(item->span()), definitions);
    for (const Datum& each : value.elements()) {
      if (!each.get<ElementType>())
        throw PackError(item->span(), "wrong-value",
                        fmt::format("{} is no element type", each.text()));
      types.insert(*each.get<ElementType>());
    }
  }
  if (types == TypeSet())
    throw PackError(node.span(), "wrong-value", "this list of element types is empty");
  return types;
}

Fields::Fields(const YamlNode& node, std::string_view what, std::span<const std::string_view> keys,
               std::vector<Diagnostic>& diagnostics)
    : node_(node), what_(what), entries_(entries_of(node, what)) {
  for (const auto& [key, value] : entries_) {
    const std::string& name = key->text.value;
    if (std::ranges::find(keys, name) != keys.end() || diagnostics.size() > 1000) continue;
    diagnostics.push_back({Severity::error, "unknown-key",
                           fmt::format("{} has no key {}{}", what, name, nearest(name, keys)),
                           key->span().location()});
  }
}

const YamlNode* Fields::find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, [](const YamlEntry& entry) {
    return std::string_view(entry.first->text.value);
  });
  return found == entries_.end() ? nullptr : found->second;
}

const YamlNode& Fields::require(std::string_view key) const {
  const YamlNode* found = find(key);
  if (!found)
    throw PackError(node_.span(), "missing-key", fmt::format("{} needs the key {}", what_, key));
  return *found;
}

bool Faults::attempt(absl::FunctionRef<void()> step) {
  if (is_full()) return false;
  try {
    step();
    return true;
  } catch (const PackError& error) {
    found.push_back(error.diagnostic);
    return false;
  }
}

void Faults::each_item(const Fields& fields, std::string_view key,
                       absl::FunctionRef<void(const YamlNode&)> step) {
  if (const YamlNode* list = fields.find(key)) {
    attempt([&] {
      for (const YamlNode* item : items_of(*list, key)) attempt([&] { step(*item); });
    });
  }
}

void Faults::each_entry(const Fields& fields, std::string_view key,
                        absl::FunctionRef<void(const YamlNode&, const YamlNode&)> step) {
  if (const YamlNode* map = fields.find(key)) {
    attempt([&] {
      for (const YamlEntry& entry : entries_of(*map, key))
        attempt([&] { step(*entry.first, *entry.second); });
    });
  }
}

}  // namespace rewrite
