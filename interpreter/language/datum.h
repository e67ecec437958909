#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "interpreter/graph/model.h"
#include "interpreter/language/source.h"

namespace rewrite {

/// The longest list that an expression reads or builds.
constexpr int64_t max_list_length = 1 << 16;

/// The most that one value may weigh; see `weight`.
constexpr int64_t max_weight = 5'000'000;

/// A value of the expression language. Integers are `Dim`s, so they may be symbolic.
class Datum {
 public:
  /// A fact that cannot be had. `reason` holds "{}" where the subject goes.
  struct Unknown {
    const char* reason = "{} is unknown";
    const Span* subject = nullptr;
  };
  /// An omitted input or attribute.
  struct Absent {};
  using List = std::vector<Datum>;

  Datum() = default;
  Datum(Unknown unknown) : content_(unknown) {}
  Datum(Absent absent) : content_(absent) {}
  Datum(Dim dim) : content_(std::move(dim)) {
    if (!get<Dim>()->is_constant() && get<Dim>()->is_unknown())
      content_ = Unknown{"{} overflows or is too complex"};
  }
  Datum(ElementType type) : content_(type) {}
  Datum(std::string text) : content_(std::move(text)) {}
  Datum(List list) : content_(std::make_shared<const List>(std::move(list))) {}
  static Datum truth(std::optional<bool> truth) {
    return truth ? Datum(std::in_place, *truth)
                 : Unknown{"whether {} depends on sizes that are not known"};
  }
  static Datum real(double number) { return {std::in_place, number}; }
  static Datum tensor(const Value* value) { return value ? Datum(std::in_place, value) : Datum(); }
  static Datum of(std::span<const Dim> dims) { return List(dims.begin(), dims.end()); }
  static Datum of(const Attribute& attribute);
  /// The elements of a constant: one number, or a flat list.
  static Datum of(const Tensor& tensor, bool as_number);

  template <class T>
  const T* get() const {
    return std::get_if<T>(&content_);
  }
  bool is_unknown() const { return get<Unknown>() != nullptr; }
  bool is_absent() const { return get<Absent>() != nullptr; }
  const List* list() const {
    const auto* shared = get<std::shared_ptr<const List>>();
    return shared ? shared->get() : nullptr;
  }
  const Value* value() const;

  // These read a list of one element as that element, since constants come in either form.
  const Datum& single() const { return list() && list()->size() == 1 ? list()->front() : *this; }
  std::optional<Dim> dim() const;
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  std::optional<bool> boolean() const;
  /// A list's elements, or the datum itself as the only one.
  std::span<const Datum> elements() const {
    return list() ? std::span(*list()) : std::span(this, 1);
  }

  /// Whether it holds nothing unknown, absent or symbolic.
  bool is_concrete() const;
  std::string text() const;

 private:
  template <class T>
  Datum(std::in_place_t /*tag*/, T content) : content_(std::in_place_type<T>, content) {}

  std::variant<Absent, Unknown, bool, Dim, double, ElementType, std::string,
               std::shared_ptr<const List>, const Value*>
      content_;
};

inline constexpr Datum::Unknown too_long{"{} is longer than the limit of 65536 elements"};

/// Elements at all depths, counted no further than `limit`. Lists nested too deep pass any limit.
int64_t weight(const Datum& datum, int64_t limit, int depth = 0);

/// Empty where it cannot be told.
std::optional<bool> are_equal(const Datum& a, const Datum& b);
std::optional<bool> is_less(const Datum& a, const Datum& b);

/// The datum as an attribute of that kind, or of its natural kind for `unknown`. Empty if it is
/// none.
std::optional<Attribute> to_attribute(const std::string& name, const Datum& datum,
                                      AttributeKind kind);
/// The datum as a scalar or a vector. Null if an integer type does not hold it.
TensorPtr to_tensor(const Datum& datum, ElementType type);

}  // namespace rewrite
