#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string_view>
#include <vector>

#include "interpreter/language/names.h"
#include "interpreter/language/yaml.h"

// Reading YAML as the values of a pack. All of these throw PackError.
namespace rewrite {

using YamlEntry = std::pair<const YamlNode*, const YamlNode*>;

const Text& text_of(const YamlNode& node, std::string_view what);
/// The items of a list; a scalar counts as a list of one, and an empty value as none.
std::vector<const YamlNode*> items_of(const YamlNode& node, std::string_view what);
/// The keys and values of a map, in which no key is repeated.
std::vector<YamlEntry> entries_of(const YamlNode& node, std::string_view what);
int64_t integer_of(const YamlNode& node, std::string_view what);
/// A number that is not negative.
double amount_of(const YamlNode& node, std::string_view what);
bool flag_of(const YamlNode& node, std::string_view what);
/// The position of the node's text among `choices`.
size_t choice_of(const YamlNode& node, std::string_view what,
                 std::span<const std::string_view> choices);
/// Element types, or names that the pack defines as lists of them.
TypeSet types_of(const YamlNode& node, const Definitions& definitions);

/// A map with fixed keys.
class Fields {
 public:
  /// Adds unknown keys to `diagnostics` and reads on.
  Fields(const YamlNode& node, std::string_view what, std::span<const std::string_view> keys,
         std::vector<Diagnostic>& diagnostics);
  const YamlNode* find(std::string_view key) const;
  const YamlNode& require(std::string_view key) const;

 private:
  const YamlNode& node_;
  std::string_view what_;
  std::vector<YamlEntry> entries_;
};

/// Collects the errors of a load, which goes on after each.
class Faults {
 public:
  explicit Faults(std::vector<Diagnostic>& found) : found(found) {}

  /// Runs one step, and notes its error. Returns whether it went well.
  bool attempt(absl::FunctionRef<void()> step);
  /// A step for each item of the list under a key, or each entry of the map, if the key is there.
  void each_item(const Fields& fields, std::string_view key,
                 absl::FunctionRef<void(const YamlNode&)> step);
  void each_entry(const Fields& fields, std::string_view key,
                  absl::FunctionRef<void(const YamlNode&, const YamlNode&)> step);
  /// No further step is run.
  bool is_full() const { return found.size() >= 200; }

  std::vector<Diagnostic>& found;
};

}  // namespace rewrite
