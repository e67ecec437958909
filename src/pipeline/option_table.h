#pragma once

#include <span>
#include <variant>

#include "rewrite/rewrite.h"

namespace rewrite {

/// One field of `Options`, as the command line and Python offer it.
struct OptionSpec {
  template <class... Types>
  using MemberOf = std::variant<Types Options::*...>;
  using Member =
      MemberOf<bool, std::string, std::filesystem::path, std::optional<int64_t>,
               std::optional<double>, std::vector<std::string>, std::vector<std::filesystem::path>,
               std::map<std::string, std::string>, std::map<std::string, int64_t>,
               std::map<std::string, std::vector<int64_t>>>;

  /// The flag without its dashes.
  std::string_view name;
  Member member;
  /// What the help calls its value; empty for a switch.
  std::string_view value;
  std::string_view group;
  std::string_view help;
  enum class Use : uint8_t {
    everywhere,  /// It has no bearing on which rules fire, so `explain` does not take it.
    output,      /// `compare` takes it too.
    check
  };
  Use use = Use::everywhere;

  bool is_repeatable() const;
  /// Takes one value as it is typed on the command line. Throws InputError.
  void apply(Options& options, const std::string& text) const;
};

std::span<const OptionSpec> option_table();

}  // namespace rewrite
