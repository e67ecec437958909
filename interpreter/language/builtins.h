#pragma once

#include <span>
#include <string_view>

#include "interpreter/language/expression.h"

namespace rewrite {

struct Environment;

/// A function of the expression language.
struct Builtin {
  enum class Result : uint8_t {
    boolean,
    integer,
    real,
    element_type,
    integers,
    string,
    strings,
    tensor,
    tensors,
    list,
    same,
    element,
    any_argument,
    anything,
    pairs
  };

  std::string_view name;
  /// A letter for each parameter: t a tensor, n a number, l a list or string, e an element type,
  /// s a string, * anything, v anything with a constant taken as its tensor. Those after a `?`
  /// are optional, and `+` repeats the last.
  std::string_view parameters;
  Result result;
  Datum (*call)(std::span<const Datum> arguments);
  /// It is called with unknown and absent arguments too.
  bool total = false;
  /// It reads a name or the surroundings in the model, which one that lint makes up does not have.
  bool reads_names = false;
  /// In place of `call`, for one that needs more than its arguments.
  Datum (*ask)(std::span<const Datum> arguments, const Environment& environment) = nullptr;

  /// The letter for an argument, or 0 past the last.
  char parameter(size_t index) const;
  size_t required() const { return std::min(parameters.find_first_of("?+"), parameters.size()); }
};

std::span<const Builtin> builtins();
/// Those of them that an analysis or the calibration answers.
std::span<const Builtin> analysing_builtins();

/// An arithmetic operator, such as `+` or `//`.
Datum arithmetic(std::string_view symbol, const Datum& a, const Datum& b);
/// The elements of a list, or the characters of a string.
Datum as_list(Datum sequence);
/// Whether a list has the item, or a string the text.
Datum contains(const Datum& sequence, const Datum& item);

}  // namespace rewrite
