#include "interpreter/language/builtins.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "interpreter/analysis/bounds.h"
#include "interpreter/facts/operators.h"
#include "interpreter/language/glob.h"

namespace rewrite {
namespace {

using Arguments = std::span<const Datum>;
using List = Datum::List;
using Unknown = Datum::Unknown;

constexpr Unknown no_value{"{} has no value here"};

Datum from_size(size_t number) { return Dim(static_cast<int64_t>(number)); }

Datum integer_arithmetic(std::string_view symbol, const Dim& a, const Dim& b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "**") {
    if (!b.is_constant() || b.value() < 0 || b.value() > 64) return no_value;
    return product(Shape(b.value(), a));
  }
  if (are_equal(b, 0) != false) return Unknown{"{} may divide by zero"};
  return symbol == "//" ? floor_quotient(a, b) : a - floor_quotient(a, b) * b;
}

Datum real_arithmetic(std::string_view symbol, double a, double b) {
  if (symbol == "+") return Datum::real(a + b);
  if (symbol == "-") return Datum::real(a - b);
  if (symbol == "*") return Datum::real(a * b);
  if (symbol == "**") return Datum::real(std::pow(a, b));
  if (b == 0) return Unknown{"{} divides by zero"};
  if (symbol == "/") return Datum::real(a / b);
  return Datum::real(symbol == "//" ? std::floor(a / b) : a - std::floor(a / b) * b);
}

Datum repeated(const Datum& list_of_items, const Datum& times) {
  const Arguments items = list_of_items.elements();
  const std::optional<int64_t> count = times.integer();
  if (!count) return no_value;
  if (items.empty() || *count <= 0) return List{};
  if (*count > max_list_length / std::ssize(items)) return too_long;
  if (weight(list_of_items, max_weight) > max_weight / *count)
    return Unknown{"{} is larger than the limit of 5,000,000 elements"};
  List list;
  for (int64_t i = 0; i < *count; ++i) list.insert(list.end(), items.begin(), items.end());
  return list;
}

template <Datum (*Read)(const Value&)>
Datum of_tensor(Arguments x) {
  return x[0].value() ? Read(*x[0].value()) : no_value;
}

Datum dtype(const Value& value) {
  return value.facts.type == ElementType::unknown
             ? Datum(Unknown{"the element type of {} is unknown"})
             : value.facts.type;
}

constexpr Unknown no_rank{"the rank of {} is unknown"};
Datum rank(const Value& value) {
  return value.facts.shape ? from_size(value.facts.shape->size()) : no_rank;
}
Datum shape(const Value& value) {
  return value.facts.shape ? Datum::of(*value.facts.shape) : no_rank;
}
Datum size(const Value& value) {
  return value.facts.shape ? Datum(product(*value.facts.shape)) : no_rank;
}

Datum values(const Value& value) {
  if (value.constant) return Datum::of(*value.constant, false);
  return value.facts.contents ? Datum::of(*value.facts.contents)
                              : Unknown{"the elements of {} are unknown"};
}

Datum finite(const Value& value) {
  if (!value.constant || !value.constant->is_readable())
    return Unknown{"{} is no numeric constant"};
  return Datum::truth(is_finite(*value.constant));
}

Datum producer(const Value& value) {
  return value.producer ? value.producer->op->full_name() : std::string();
}

Datum value_name(const Value& value) { return std::string(value.name); }

Datum node_name(const Value& value) {
  return std::string(value.producer ? value.producer->name : "");
}

Datum is_input(const Value& value) {
  return Datum::truth(value.origin == Value::Origin::input && !value.scope->owner &&
                      !value.scope->is_function);
}

Datum is_output(const Value& value) {
  return Datum::truth(value.output_count > 0 && !value.scope->owner && !value.scope->is_function);
}

/// A condition must not take time that grows with the graph.
constexpr size_t most_neighbours = 16;
constexpr Unknown too_many_neighbours{
    "{} has more than 16 neighbours, or one that is out of reach"};

Datum readers(const Value& value) {
  if (value.uses.size() > most_neighbours) return too_many_neighbours;
  std::map<uint32_t, const Value*> outputs;
  for (const Use& use : value.uses) {
    if (!use.node->output(0) || (!value.constant && use.node->scope != value.scope))
      return too_many_neighbours;
    outputs[use.node->id] = use.node->outputs[0];
  }
  List list;
  for (const auto& entry : outputs) list.push_back(Datum::tensor(entry.second));
  return list;
}

Datum inputs(const Value& value) {
  List list;
  if (!value.producer) return list;
  if (value.producer->inputs.size() > most_neighbours) return too_many_neighbours;
  for (const Value* input : value.producer->inputs) {
    if (input) list.push_back(Datum::tensor(input));
  }
  return list;
}

Datum attribute(Arguments x) {
  const Node* node = x[0].value() ? x[0].value()->producer : nullptr;
  if (!node) return no_value;
  if (const Attribute* found = node->attribute(x[1].text())) return Datum::of(*found);
  if (const auto implied = implied_default(*node, x[1].text()))
    return Datum::of(Shape(implied->begin(), implied->end()));
  return Unknown{"{} is absent"};
}

Datum matches(Arguments x) {
  const auto* text = x[0].get<std::string>();
  const auto* glob = x[1].get<std::string>();
  return text && glob ? Datum::truth(*text == *glob || fits_glob(*glob, *text)) : no_value;
}

Datum trait(Arguments x) {
  const auto* op = x[0].get<std::string>();
  const auto found =
      std::ranges::find(trait_names, x[1].text(), [](const auto& each) { return each.first; });
  return op && found != trait_names.end()
             ? Datum::truth(has_trait(Operator::get(*op), found->second))
             : no_value;
}

Datum magnitude(const Value& value) {
  if (!value.constant || !value.constant->is_readable())
    return Unknown{"{} is no numeric constant"};
  return Datum::real(magnitude_of(*value.constant));
}

/// Applies a function to a number, or to each of a list.
template <class Function>
Datum each_of(const Datum& numbers, const Function& function) {
  if (!numbers.list()) return function(numbers);
  List list;
  list.reserve(numbers.list()->size());
  for (const Datum& each : *numbers.list()) list.push_back(each_of(each, function));
  return list;
}

Datum by_name(Arguments x) {
  return each_of(
      x[0], [](const Datum& size) { return size.get<Dim>() ? size.get<Dim>()->by_name() : size; });
}

/// The rank is needed only for an axis that counts from the end.
Datum positive(Arguments x) {
  return each_of(x[0], [&](const Datum& axis) -> Datum {
    if (!axis.integer()) return axis.is_unknown() ? axis : no_value;
    return axis.integer() < 0 ? arithmetic("+", axis, x[1]) : axis;
  });
}

Datum constant(Arguments x) {
  if (x[0].is_unknown()) return x[0];
  return Datum::truth(std::ranges::all_of(x[0].elements(), [](const Datum& each) {
    return each.value() ? each.value()->constant != nullptr : each.is_concrete();
  }));
}

std::optional<ElementType> type_in(const Datum& datum) {
  const std::optional<int64_t> number = datum.integer();
  return number ? std::optional(static_cast<ElementType>(*number)) : std::nullopt;
}

Datum lossless(Arguments x) {
  const auto from = type_in(x[0]);
  const auto to = type_in(x[1]);
  return from && to ? Datum::truth(is_lossless(*from, *to)) : no_value;
}

Datum fits(Arguments x) {
  const auto type = type_in(x[1]);
  if (!type || !x[0].is_concrete()) return no_value;
  return Datum::truth(std::ranges::all_of(x[0].elements(), [&](const Datum& each) {
    const auto whole = each.integer();
    return whole ? holds(*type, *whole) : holds(*type, each.number().value_or(0.1));
  }));
}

Datum range(Arguments x) {
  const Datum start = x.size() > 1 ? x[0] : Dim(0);
  const Datum step = x.size() > 2 ? x[2] : Dim(1);
  // ceil(a / b) is -(-a // b).
  const auto negated =
      arithmetic("//", arithmetic("-", start, x[x.size() > 1 ? 1 : 0]), step).number();
  if (!negated || std::isnan(*negated)) return no_value;
  if (-*negated > max_list_length) return too_long;
  List list;
  list.reserve(static_cast<size_t>(std::max(0.0, -*negated)));
  for (int64_t i = 0; static_cast<double>(i) < -*negated; ++i)
    list.push_back(x.size() == 1 ? Dim(i) : arithmetic("+", start, arithmetic("*", step, Dim(i))));
  return list;
}

Datum sorted(Arguments x) {
  const Datum sequence = as_list(x[0]);
  List list(sequence.elements().begin(), sequence.elements().end());
  if (!sequence.is_concrete() || !std::ranges::all_of(list, [&](const Datum& each) {
        return is_less(each, list[0]).has_value();
      }))
    return no_value;
  std::ranges::stable_sort(list,
                           [](const Datum& a, const Datum& b) { return is_less(a, b) == true; });
  return list;
}

Datum reversed(Arguments x) {
  const Datum sequence = as_list(x[0]);
  return List(sequence.elements().rbegin(), sequence.elements().rend());
}

Datum distinct(Arguments x) {
  const Datum ordered = sorted(x);
  if (!ordered.list()) return ordered;
  return Datum::truth(
      std::ranges::adjacent_find(*ordered.list(), [](const Datum& a, const Datum& b) {
        return are_equal(a, b) == true;
      }) == ordered.list()->end());
}

/// One element that is `Decisive` settles it, whatever is unknown of the others.
template <bool Decisive>
Datum quantify(Arguments x) {
  Datum result = Datum::truth(!Decisive);
  for (const Datum& each : x[0].elements()) {
    if (each.boolean() == Decisive) return Datum::truth(Decisive);
    if (!each.boolean()) result = each.is_unknown() ? each : no_value;
  }
  return result;
}

template <bool Largest>
Datum extreme(Arguments x) {
  const Arguments items = x.size() == 1 ? x[0].elements() : x;
  if (items.empty()) return no_value;
  Datum best = items[0].single();
  for (const Datum& item : items.subspan(1)) {
    if (const auto a = best.dim(), b = item.dim(); a && b) {
      best = Largest ? larger(*a, *b) : smaller(*a, *b);
    } else if (const std::optional<bool> less = is_less(best, item)) {
      if (*less == Largest) best = item.single();
    } else {
      return no_value;
    }
  }
  return best;
}

Datum accumulate(const Datum& list, std::string_view symbol, int64_t start) {
  Datum total = Dim(start);
  for (const Datum& each : list.elements()) total = arithmetic(symbol, total, each);
  return total;
}

Datum absolute(Arguments x) {
  if (const auto dim = x[0].dim()) return larger(*dim, 0 - *dim);
  const auto number = x[0].number();
  return number ? Datum::real(std::abs(*number)) : no_value;
}

Datum to_integer(Arguments x) {
  if (const auto dim = x[0].dim()) return *dim;
  const double number = std::trunc(x[0].number().value_or(NAN));
  return holds(ElementType::int64, number) ? Datum(Dim(static_cast<int64_t>(number))) : no_value;
}

Datum zip(Arguments x) {
  List sequences;
  std::ranges::transform(x, std::back_inserter(sequences), as_list);
  const size_t count = std::ranges::min(
      sequences | std::views::transform([](const Datum& each) { return each.elements().size(); }));
  List rows;
  for (size_t i = 0; i < count; ++i) {
    List row;
    for (const Datum& sequence : sequences) row.push_back(sequence.elements()[i]);
    rows.emplace_back(std::move(row));
  }
  return rows;
}

Datum length(Arguments x) { return from_size(as_list(x[0]).elements().size()); }
Datum enumerate(Arguments x) { return zip(std::array{range(std::array{length(x)}), x[0]}); }

/// The positions of an item, or nothing where that cannot be told.
std::optional<std::vector<size_t>> positions(Arguments x) {
  const Datum sequence = as_list(x[0]);
  std::vector<size_t> found;
  for (size_t i = 0; i < sequence.elements().size(); ++i) {
    const std::optional<bool> same = are_equal(sequence.elements()[i], x[1]);
    if (!same) return std::nullopt;
    if (*same) found.push_back(i);
  }
  return found;
}

Datum count(Arguments x) {
  const auto found = positions(x);
  return found ? from_size(found->size()) : no_value;
}

Datum index(Arguments x) {
  const auto found = positions(x);
  return found && !found->empty() ? from_size(found->front()) : no_value;
}

Datum split(Arguments x) {
  const auto* text = x[0].get<std::string>();
  const auto* separator = x[1].get<std::string>();
  if (!text || !separator) return no_value;
  List parts;
  for (const auto part : std::views::split(*text, *separator))
    parts.emplace_back(std::string(part.begin(), part.end()));
  return parts;
}

Datum broadcasts_to(Arguments x) {
  const Arguments part = x[0].elements();
  const Arguments whole = x[1].elements();
  if (part.size() > whole.size()) return Datum::truth(false);
  List answers;
  for (size_t i = 0; i < part.size(); ++i) {
    const Datum& target = whole[whole.size() - part.size() + i];
    answers.push_back(contains(List{Dim(1), target}, part[i]));
  }
  return quantify<false>(std::array{Datum(answers)});
}

Datum reshape_target(Arguments x) {
  if (!x[1].list()) return x[1].is_unknown() ? x[1] : no_value;
  const Arguments from = x[0].list() ? x[0].elements() : Arguments();
  List target;
  for (const Datum& size : x[1].elements()) {
    const bool is_copy =
        target.size() < from.size() && are_equal(size, from[target.size()]) == true;
    target.push_back(size.integer() > 0 ? size : Dim(is_copy ? 0 : -1));
  }
  return target;
}

using enum Builtin::Result;
constexpr std::array table{
    Builtin{"abs", "n", same, absolute},
    Builtin{"all", "l", boolean, quantify<false>},
    Builtin{"any", "l", boolean, quantify<true>},
    Builtin{"attribute", "ts", anything, attribute, false, true},
    Builtin{"broadcasts_to", "ll", boolean, broadcasts_to},
    Builtin{"by_name", "*", any_argument, by_name},
    Builtin{"const", "v", boolean, constant, true},
    Builtin{"count", "l*", integer, count},
    Builtin{"default", "**", any_argument, [](Arguments x) { return x[x[0].is_absent() ? 1 : 0]; },
            true},
    Builtin{"distinct", "l", boolean, distinct},
    Builtin{"dtype", "t", element_type, of_tensor<dtype>},
    Builtin{"enumerate", "l", pairs, enumerate},
    Builtin{"finite", "t", boolean, of_tensor<finite>},
    Builtin{"fits", "*e", boolean, fits},
    Builtin{"float", "n", real,
            [](Arguments x) { return arithmetic("*", x[0].single(), Datum::real(1)); }},
    Builtin{"has_trait", "ss", boolean, trait},
    Builtin{"index", "l*", integer, index},
    Builtin{"inputs", "t", tensors, of_tensor<inputs>, false, true},
    Builtin{"int", "n", integer, to_integer},
    Builtin{"is_input", "t", boolean, of_tensor<is_input>, false, true},
    Builtin{"is_output", "t", boolean, of_tensor<is_output>, false, true},
    Builtin{"known", "*", boolean, [](Arguments x) { return Datum::truth(x[0].boolean() == true); },
            true},
    Builtin{"len", "l", integer, length},
    Builtin{"lossless", "ee", boolean, lossless},
    Builtin{"magnitude", "t", real, of_tensor<magnitude>},
    Builtin{"matches", "ss", boolean, matches},
    Builtin{"max", "*+", element, extreme<true>},
    Builtin{"min", "*+", element, extreme<false>},
    Builtin{"name", "t", string, of_tensor<value_name>, false, true},
    Builtin{"node_name", "t", string, of_tensor<node_name>, false, true},
    Builtin{"positive", "*n", same, positive, true},
    Builtin{"present", "v", boolean, [](Arguments x) { return Datum::truth(!x[0].is_absent()); },
            true},
    Builtin{"producer", "t", string, of_tensor<producer>},
    Builtin{"product", "l", element, [](Arguments x) { return accumulate(x[0], "*", 1); }},
    Builtin{"range", "n?nn", integers, range},
    Builtin{"rank", "t", integer, of_tensor<rank>},
    Builtin{"readers", "t", tensors, of_tensor<readers>, false, true},
    Builtin{"reshape_target", "ll", integers, reshape_target, true},
    Builtin{"reversed", "l", same, reversed},
    Builtin{"shape", "t", integers, of_tensor<shape>},
    Builtin{"size", "t", integer, of_tensor<size>},
    Builtin{"sorted", "l", same, sorted},
    Builtin{"split", "ss", strings, split},
    Builtin{"sum", "l", element, [](Arguments x) { return accumulate(x[0], "+", 0); }},
    Builtin{"values", "t", list, of_tensor<values>},
    Builtin{"zip", "l+", pairs, zip},
};

}  // namespace

char Builtin::parameter(size_t index) const {
  const size_t at = index < required() ? index : index + 1;
  if (parameters.ends_with('+') && index >= required()) return parameters[required() - 1];
  return at < parameters.size() ? parameters[at] : '\0';
}

std::span<const Builtin> builtins() {
  static const std::vector<Builtin> all = [] {
    std::vector<Builtin> joined(table.begin(), table.end());
    std::ranges::copy(analysing_builtins(), std::back_inserter(joined));
    return joined;
  }();
  return all;
}

Datum arithmetic(std::string_view symbol, const Datum& a, const Datum& b) {
  if (a.is_unknown() || b.is_unknown()) return a.is_unknown() ? a : b;
  if (symbol == "+" && a.get<std::string>() && b.get<std::string>()) {
    const std::string joined = *a.get<std::string>() + *b.get<std::string>();
    return std::ssize(joined) > max_list_length ? Datum(too_long) : joined;
  }
  if (symbol == "+" && a.list() && b.list()) {
    List joined = *a.list();
    joined.insert(joined.end(), b.list()->begin(), b.list()->end());
    return std::ssize(joined) > max_list_length ? Datum(too_long) : std::move(joined);
  }
  if (symbol == "*" && !a.list() != !b.list()) return a.list() ? repeated(a, b) : repeated(b, a);
  if (const auto x = a.dim(), y = b.dim(); x && y && symbol != "/")
    return integer_arithmetic(symbol, *x, *y);
  const auto x = a.number();
  const auto y = b.number();
  return x && y ? real_arithmetic(symbol, *x, *y) : no_value;
}

Datum as_list(Datum sequence) {
  const auto* text = sequence.get<std::string>();
  if (!text) return sequence;
  List characters;
  for (const char c : *text) characters.emplace_back(std::string(1, c));
  return characters;
}

Datum contains(const Datum& sequence, const Datum& item) {
  if (sequence.get<std::string>() && item.get<std::string>()) {
    return Datum::truth(sequence.get<std::string>()->find(*item.get<std::string>()) !=
                        std::string::npos);
  }
  std::optional<bool> found = false;
  for (const Datum& each : sequence.elements()) {
    const std::optional<bool> equal = are_equal(each, item);
    if (equal == true) return Datum::truth(true);
    if (!equal) found.reset();
  }
  return Datum::truth(found);
}

}  // namespace rewrite
