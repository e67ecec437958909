#include "interpreter/language/datum.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

constexpr size_t max_shown_elements = 24;
constexpr int max_list_nesting = 8;

/// The double with the shortest spelling of this float, so that `alpha == 0.2` holds.
double as_written(float number) {
  const std::string text = fmt::format("{}", number);
  double wide = number;
  std::from_chars(text.data(), text.data() + text.size(), wide);
  return static_cast<float>(wide) == number ? wide : number;
}

template <class Element, class Convert>
std::optional<std::vector<Element>> convert_all(const Datum& datum, const Convert& convert) {
  std::vector<Element> all;
  for (const Datum& element : datum.elements()) {
    const auto converted = convert(element);
    if (!converted) return std::nullopt;
    all.push_back(static_cast<Element>(*converted));
  }
  return all;
}

AttributeKind natural_kind(const Datum& datum) {
  const auto any = [&](auto* kind) {
    return std::ranges::any_of(datum.elements(), [](const Datum& each) {
      return each.get<std::remove_pointer_t<decltype(kind)>>() != nullptr;
    });
  };
  if (any(static_cast<std::string*>(nullptr)))
    return datum.list() ? AttributeKind::strings : AttributeKind::string;
  if (any(static_cast<double*>(nullptr)))
    return datum.list() ? AttributeKind::reals : AttributeKind::real;
  return datum.list() ? AttributeKind::integers : AttributeKind::integer;
}

std::optional<int64_t> whole(const Datum& datum) {
  const auto* real = datum.single().get<double>();
  return real && holds(ElementType::int64, *real) ? static_cast<int64_t>(*real) : datum.integer();
}

}  // namespace

Datum Datum::of(const Attribute& attribute) {
  if (const auto* number = attribute.get<int64_t>()) {
    return names_element_type(attribute.name) ? Datum(static_cast<ElementType>(*number))
                                              : Datum(Dim(*number));
  }
  if (const auto* number = attribute.get<float>()) return real(as_written(*number));
  if (const auto* text = attribute.get<std::string>()) return *text;
  if (const TensorPtr tensor = attribute.tensor()) return of(*tensor, tensor->size() == 1);
  List list;
  if (const auto* numbers = attribute.get<std::vector<int64_t>>()) {
    list.reserve(numbers->size());
    for (const int64_t number : *numbers) list.emplace_back(Dim(number));
  } else if (const auto* reals = attribute.get<std::vector<float>>()) {
    for (const float number : *reals) list.push_back(real(as_written(number)));
  } else if (const auto* texts = attribute.get<std::vector<std::string>>()) {
    list.assign(texts->begin(), texts->end());
  } else {
    return Unknown{"{} is an attribute that expressions cannot read"};
  }
  return list;
}

Datum Datum::of(const Tensor& tensor, bool as_number) {
  if (!tensor.is_readable() || tensor.size() > max_list_length)
    return Unknown{"{} is too large to read, or not numeric"};
  const auto element = [&](int64_t index) -> Datum {
    if (is_real(tensor.type)) return real(tensor.real_at(index));
    const int64_t number = tensor.integer_at(index);
    if (tensor.type == ElementType::boolean) return truth(number != 0);
    return tensor.type == ElementType::uint64 && number < 0 ? Dim::unknown() : Dim(number);
  };
  if (as_number && tensor.size() == 1) return element(0);
  List list;
  const int64_t count = tensor.size();
  list.reserve(count);
  for (int64_t i = 0; i < count; ++i) list.push_back(element(i));
  return list;
}

const Value* Datum::value() const { return get<const Value*>() ? *get<const Value*>() : nullptr; }

std::optional<Dim> Datum::dim() const {
  if (const auto* found = single().get<Dim>()) return *found;
  return integer();
}

std::optional<int64_t> Datum::integer() const {
  const Datum& one = single();
  if (const auto* found = one.get<Dim>())
    return found->is_constant() ? std::optional(found->value()) : std::nullopt;
  if (const auto* flag = one.get<bool>()) return *flag;
  if (const auto* type = one.get<ElementType>()) return static_cast<int32_t>(*type);
  return std::nullopt;
}

std::optional<double> Datum::number() const {
  if (const auto* found = single().get<double>()) return *found;
  const std::optional<int64_t> found = integer();
  return found ? std::optional(static_cast<double>(*found)) : std::nullopt;
}

std::optional<bool> Datum::boolean() const {
  if (const auto* flag = get<bool>()) return *flag;
  const std::optional<double> found = number();
  return found ? std::optional(*found != 0) : std::nullopt;
}

bool Datum::is_concrete() const {
  if (list()) return std::ranges::all_of(*list(), &Datum::is_concrete);
  return !is_unknown() && !is_absent() && (!get<Dim>() || get<Dim>()->is_constant());
}

std::string Datum::text() const {
  if (const auto* flag = get<bool>()) return *flag ? "true" : "false";
  if (const auto* found = get<Dim>()) return found->text();
  if (const auto* found = get<double>()) {
    return holds(ElementType::float32, *found) ? fmt::format("{}", static_cast<float>(*found))
                                               : fmt::format("{}", *found);
  }
  if (const auto* type = get<ElementType>()) return name_of(*type);
  if (const auto* string = get<std::string>()) return *string;
  if (value()) return std::string(value()->name);
  if (!list()) return is_absent() ? "absent" : "unknown";
  std::string out = "[";
  for (size_t i = 0; i < list()->size() && i <= max_shown_elements; ++i) {
    out += (i > 0 ? "," : "") + (i < max_shown_elements ? (*list())[i].text() : "...");
  }
  return out + "]";
}

int64_t weight(const Datum& datum, int64_t limit, int depth) {
  if (const auto* text = datum.get<std::string>()) return 1 + std::ssize(*text) / 8;
  if (!datum.list()) return 1;
  if (depth >= max_list_nesting) return limit + 1;
  int64_t total = 1;
  for (const Datum& each : *datum.list()) {
    if (total <= limit) total += each.get<Dim>() ? 1 : weight(each, limit - total, depth + 1);
  }
  return total;
}

std::optional<bool> are_equal(const Datum& a, const Datum& b) {
  if (const auto *x = a.get<Dim>(), *y = b.get<Dim>(); x && y) return are_equal(*x, *y);
  if (a.is_unknown() || b.is_unknown() || a.is_absent() || b.is_absent()) return std::nullopt;
  if (a.list() || b.list()) {
    if (a.elements().size() != b.elements().size()) return false;
    std::optional<bool> all = true;
    for (size_t i = 0; i < a.elements().size(); ++i) {
      const std::optional<bool> same = are_equal(a.elements()[i], b.elements()[i]);
      if (same == false) return false;
      if (!same) all.reset();
    }
    return all;
  }
  if (a.get<std::string>() || b.get<std::string>()) {
    return a.get<std::string>() && b.get<std::string>() &&
           *a.get<std::string>() == *b.get<std::string>();
  }
  if (a.value() || b.value()) return a.value() == b.value();
  if (const auto x = a.dim(), y = b.dim(); x && y) return are_equal(*x, *y);
  const auto x = a.number();
  const auto y = b.number();
  return x && y ? std::optional(*x == *y) : std::nullopt;
}

std::optional<bool> is_less(const Datum& a, const Datum& b) {
  if (a.get<std::string>() && b.get<std::string>())
    return *a.get<std::string>() < *b.get<std::string>();
  if (const auto x = a.dim(), y = b.dim(); x && y) return is_less(*x, *y);
  const auto x = a.number();
  const auto y = b.number();
  return x && y && !std::isnan(*x) && !std::isnan(*y) ? std::optional(*x < *y) : std::nullopt;
}

std::optional<Attribute> to_attribute(const std::string& name, const Datum& datum,
                                      AttributeKind kind) {
  if (kind == AttributeKind::unknown) kind = natural_kind(datum);
  const auto make = [&](const auto& payload) -> std::optional<Attribute> {
    if (!payload) return std::nullopt;
    return Attribute{name, kind, *payload};
  };
  switch (kind) {
    case AttributeKind::integer: return make(whole(datum));
    case AttributeKind::string: return make(datum.single().get<std::string>());
    case AttributeKind::integers: return make(convert_all<int64_t>(datum, whole));
    case AttributeKind::reals:
      return make(convert_all<float>(datum, [](const Datum& each) { return each.number(); }));
    case AttributeKind::strings:
      return make(convert_all<std::string>(
          datum, [](const Datum& each) { return each.get<std::string>(); }));
    case AttributeKind::real: {
      const std::optional<double> number = datum.number();
      return make(number
                      ? std::optional(static_cast<float>(round_to(ElementType::float32, *number)))
                      : std::nullopt);
    }
    default: return std::nullopt;
  }
}

TensorPtr to_tensor(const Datum& datum, ElementType type) {
  if (!is_plain(type)) return nullptr;
  std::string bytes;
  for (const Datum& element : datum.elements()) {
    if (element.list()) return nullptr;
    const std::optional<double> real = element.number();
    const std::optional<int64_t> integer = whole(element);
    if (real && is_real(type) && std::isinf(round_to(type, *real)) == std::isinf(*real)) {
      append_element(bytes, type, *real);
    } else if (real && integer && holds(type, *integer)) {
      append_element(bytes, type, *integer);
    } else {
      return nullptr;
    }
  }
  return make_tensor(
      type, datum.list() ? std::vector<int64_t>{std::ssize(*datum.list())} : std::vector<int64_t>{},
      Bytes::own(std::move(bytes)));
}

}  // namespace rewrite
