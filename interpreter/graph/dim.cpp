#include "interpreter/graph/dim.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace rewrite {
namespace {

/// No expression of sizes reaches this, so Slice's "to the end" constants are beyond them all.
constexpr int64_t size_bound = int64_t{1} << 60;
constexpr int64_t max_coefficient = int64_t{1} << 40;
constexpr size_t max_weight = 48;
constexpr int64_t int_min = std::numeric_limits<int64_t>::min();
constexpr int64_t int_max = std::numeric_limits<int64_t>::max();

int64_t saturated_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? int_min : int_max;
}

int64_t bounded_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) return (a < 0) == (b < 0) ? size_bound : -size_bound;
  return std::clamp(result, -size_bound, size_bound);
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

}  // namespace

/// A symbol, or a function of dimensions that is no polynomial.
struct Atom {
  std::string function;  // empty for a symbol
  std::vector<Dim> operands;
  std::string key;  // equal atoms, and only they, have equal keys
  std::string text;
  int64_t lower = 0;
  int64_t upper = size_bound;
  uint32_t newest_value = 0;
  size_t weight = 1;
  bool named = false;  // `text` is a name that the model gave it
};

using AtomPtr = std::shared_ptr<const Atom>;

struct Monomial {
  int64_t coefficient = 1;
  std::vector<AtomPtr> factors;  // sorted by key
};

struct Polynomial {
  std::vector<Monomial> terms;  // sorted; none is constant
  std::string key;              // empty for an unknown
  int64_t lower = 0;
  int64_t upper = 0;
  uint32_t newest_value = 0;
  size_t weight = 0;
  bool inert = false;  // arithmetic on it gives an unknown
};

struct DimAlgebra {
  static bool by_key(const AtomPtr& a, const AtomPtr& b) { return a->key < b->key; }
  static bool by_factors(const Monomial& a, const Monomial& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, by_key);
  }
  static bool inert(const Dim& dim) { return dim.terms_ && dim.terms_->inert; }

  static std::string key(const Dim& dim) {
    return (dim.terms_ ? dim.terms_->key : "") + std::to_string(dim.constant_);
  }

  static Dim make_inert(std::string key, uint32_t value_id) {
    Dim dim;
    dim.terms_ = std::make_shared<const Polynomial>(Polynomial{.key = std::move(key),
                                                               .lower = int_min,
                                                               .upper = int_max,
                                                               .newest_value = value_id,
                                                               .inert = true});
    return dim;
  }

  static std::vector<Monomial> terms(const Dim& dim) {
    std::vector<Monomial> all = dim.terms_ ? dim.terms_->terms : std::vector<Monomial>{};
    if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
    return all;
  }

  static void append(Polynomial& sum, Monomial term) {
    int64_t lower = term.coefficient;
    int64_t upper = term.coefficient;
    sum.key += std::to_string(term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      std::tie(lower, upper) =
          std::minmax({bounded_product(lower, atom->lower), bounded_product(lower, atom->upper),
                       bounded_product(upper, atom->lower), bounded_product(upper, atom->upper)});
      sum.key += "*" + atom->key;
      sum.weight += atom->weight;
      sum.newest_value = std::max(sum.newest_value, atom->newest_value);
    }
    sum.key += "+";
    // A bound that has reached the limit stands for "unbounded", and nothing offsets it.
    sum.lower = std::min(sum.lower, lower) <= -size_bound
                    ? -size_bound
                    : std::clamp(sum.lower + lower, -size_bound, size_bound);
    sum.upper = std::max(sum.upper, upper) >= size_bound
                    ? size_bound
                    : std::clamp(sum.upper + upper, -size_bound, size_bound);
    sum.terms.push_back(std::move(term));
  }

  static Dim normalise(std::vector<Monomial> all) {
    std::ranges::sort(all, by_factors);
    Dim dim;
    Polynomial sum;
    for (size_t i = 0; i < all.size();) {
      Monomial term = std::move(all[i]);
      for (++i; i < all.size() && !by_factors(term, all[i]); ++i) {
        if (__builtin_add_overflow(term.coefficient, all[i].coefficient, &term.coefficient))
          return Dim::unknown();
      }
      if (term.factors.empty()) {
        dim.constant_ = term.coefficient;
      } else if (term.coefficient > max_coefficient || term.coefficient < -max_coefficient) {
        return Dim::unknown();
      } else if (term.coefficient != 0) {
        append(sum, std::move(term));
      }
    }
    if (sum.terms.empty()) return dim;
    if (sum.weight > max_weight || dim.constant_ > size_bound || dim.constant_ < -size_bound)
      return Dim::unknown();
    dim.terms_ = std::make_shared<const Polynomial>(std::move(sum));
    return dim;
  }

  static Dim of(Atom atom) {
    return normalise({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static Dim apply(const std::string& function, std::vector<Dim> operands, int64_t lower,
                   int64_t upper) {
    if (std::ranges::any_of(operands, inert)) return Dim::unknown();
    if (function != "div" && function != "nonzero") std::ranges::sort(operands, {}, key);
    Atom atom{.function = function,
              .key = function + "(",
              .text = function + "(",
              .lower = std::clamp(lower, -size_bound, size_bound),
              .upper = std::clamp(upper, -size_bound, size_bound)};
    for (const Dim& operand : operands) {
      const char* after = &operand == &operands.back() ? ")" : ",";
      atom.key += key(operand) + after;
      atom.text += operand.text() + after;
      atom.weight += operand.terms_ ? operand.terms_->weight : 0;
      atom.newest_value = std::max(atom.newest_value, operand.newest_value());
    }
    atom.operands = std::move(operands);
    return of(std::move(atom));
  }

  /// The operands, if `dim` is nothing but a call of `function`; otherwise `dim` itself.
  static std::vector<Dim> operands_of(const std::string& function, const Dim& dim) {
    if (dim.terms_ && dim.constant_ == 0 && dim.terms_->terms.size() == 1) {
      const Monomial& term = dim.terms_->terms[0];
      if (term.coefficient == 1 && term.factors.size() == 1 &&
          term.factors[0]->function == function) {
        return term.factors[0]->operands;
      }
    }
    return {dim};
  }

  static void collect_symbols(const Dim& dim, std::vector<std::string_view>& keys) {
    if (!dim.terms_) return;
    if (dim.terms_->inert) keys.emplace_back(dim.terms_->key);
    for (const Monomial& term : dim.terms_->terms) {
      for (const AtomPtr& atom : term.factors) {
        if (atom->function.empty()) keys.emplace_back(atom->key);
        for (const Dim& operand : atom->operands) collect_symbols(operand, keys);
      }
    }
  }

  /// The operands of both, each once.
  static std::vector<Dim> united(const std::string& function, const Dim& a, const Dim& b) {
    std::vector<Dim> operands = operands_of(function, a);
    for (const Dim& operand : operands_of(function, b)) {
      if (std::ranges::find(operands, operand) == operands.end()) operands.push_back(operand);
    }
    return operands;
  }

  static Dim substituted(const AtomPtr& atom, absl::FunctionRef<Dim(const Dim&)> meaning) {
    if (atom->function.empty()) return meaning(normalise({{1, {atom}}}));
    Dim result = atom->operands[0].substituted(meaning);
    for (const Dim& operand : std::span(atom->operands).subspan(1)) {
      const Dim next = operand.substituted(meaning);
      if (atom->function == "div") result = floor_quotient(result, next);
      if (atom->function == "min") result = smaller(result, next);
      if (atom->function == "max") result = larger(result, next);
      if (atom->function == "nonzero") result = first_nonzero(result, next);
      if (atom->function == "either") result = either(result, next);
      if (atom->function == "broadcast") result = broadcast(result, next).value_or(Dim::unknown());
    }
    return result;
  }

  static bool is_operand(const Dim& dim, const std::string& function, const Dim& call) {
    const std::vector<Dim> operands = operands_of(function, call);
    return std::ranges::find(operands, dim) != operands.end();
  }

  static bool at_most(const Dim& a, const Dim& b) {
    return is_less(b, a) == false || is_operand(b, "min", a) || is_operand(a, "max", b);
  }

  /// Whether `part` is min(whole, n) with n > 0, which broadcasts with `whole` to `whole` or fails.
  static bool is_prefix(const Dim& part, const Dim& whole) {
    const std::vector<Dim> operands = operands_of("min", part);
    return operands.size() == 2 && is_operand(whole, "min", part) &&
           std::ranges::any_of(operands,
                               [](const Dim& dim) { return dim.is_constant() && dim.value() > 0; });
  }
};

Dim Dim::unknown() {
  static const Dim dim = DimAlgebra::make_inert("", 0);
  return dim;
}

Dim Dim::named(std::string_view name) {
  return DimAlgebra::of({.key = "n" + std::to_string(name.size()) + ":" + std::string(name),
                         .text = std::string(name),
                         .named = true});
}

Dim Dim::input_axis(std::string_view name, uint32_t value_id, size_t axis) {
  return DimAlgebra::of({.key = "a" + std::to_string(value_id) + "." + std::to_string(axis),
                         .text = std::string(name),
                         .named = true});
}

Dim Dim::between(int64_t lower, int64_t upper) {
  if (lower == upper) return lower;
  return DimAlgebra::of({.key = "b" + std::to_string(lower) + "." + std::to_string(upper),
                         .text = "?",
                         .lower = lower,
                         .upper = upper});
}

Dim Dim::size_of(uint32_t value_id, size_t axis) {
  return DimAlgebra::of({.key = "s" + std::to_string(value_id) + "." + std::to_string(axis),
                         .text = "?",
                         .newest_value = value_id});
}

Dim Dim::element_of(uint32_t value_id, size_t index) {
  return DimAlgebra::make_inert("e" + std::to_string(value_id) + "." + std::to_string(index),
                                value_id);
}

bool Dim::is_unknown() const { return terms_ && terms_->key.empty(); }
int64_t Dim::lower() const { return terms_ ? saturated_sum(terms_->lower, constant_) : constant_; }
int64_t Dim::upper() const { return terms_ ? saturated_sum(terms_->upper, constant_) : constant_; }
uint32_t Dim::newest_value() const { return terms_ ? terms_->newest_value : 0; }

bool Dim::shares_symbol_with(const Dim& other) const {
  std::vector<std::string_view> mine;
  std::vector<std::string_view> theirs;
  DimAlgebra::collect_symbols(*this, mine);
  DimAlgebra::collect_symbols(other, theirs);
  return std::ranges::find_first_of(mine, theirs) != mine.end();
}

bool Dim::has_number_above(int64_t limit) const {
  return std::ranges::any_of(DimAlgebra::terms(*this), [&](const Monomial& term) {
    return term.coefficient > limit || term.coefficient < -limit;
  });
}

bool Dim::zero_implies_zero(const Dim& other) const {
  if (lower() > 0 || *this == other || other.is(0)) return true;
  if (!terms_) return false;
  if (constant_ != 0 || terms_->terms.size() != 1) return exact_quotient(other, *this).has_value();
  return std::ranges::all_of(terms_->terms[0].factors, [&](const AtomPtr& atom) {
    return exact_quotient(other, DimAlgebra::normalise({{1, {atom}}})).has_value();
  });
}

bool Dim::is_symbol() const {
  if (!terms_ || constant_ != 0 || terms_->terms.size() != 1) return false;
  const Monomial& term = terms_->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 && term.factors[0]->function.empty();
}

Dim Dim::substituted(absl::FunctionRef<Dim(const Dim&)> meaning) const {
  if (!terms_ || terms_->inert) return *this;
  Dim sum = constant_;
  for (const Monomial& term : terms_->terms) {
    Dim part = term.coefficient;
    for (const AtomPtr& atom : term.factors) part = part * DimAlgebra::substituted(atom, meaning);
    sum = sum + part;
  }
  return sum;
}

Dim Dim::by_name() const {
  return substituted([](const Dim& symbol) {
    const Atom& atom = *symbol.terms_->terms[0].factors[0];
    if (!atom.named) return symbol;
    Dim sum;
    for (std::string_view part : absl::StrSplit(atom.text, '+')) {
      part = absl::StripAsciiWhitespace(part);
      int32_t number = 0;
      sum = sum + (absl::SimpleAtoi(part, &number) && number >= 0 ? Dim(number) : named(part));
    }
    return sum;
  });
}

bool Dim::operator==(const Dim& other) const {
  if (constant_ != other.constant_) return false;
  if (!terms_ || !other.terms_) return terms_ == other.terms_;
  return !is_unknown() && (terms_ == other.terms_ || terms_->key == other.terms_->key);
}

size_t Dim::hash() const {
  return static_cast<size_t>(constant_) + (terms_ ? std::hash<std::string>{}(terms_->key) : 0);
}

std::string Dim::text() const {
  if (is_constant()) return std::to_string(constant_);
  if (terms_->inert) return "?";
  std::string text;
  for (const Monomial& term : DimAlgebra::terms(*this)) {
    if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? "-" : "+";
    std::string factors;
    if (std::abs(term.coefficient) != 1 || term.factors.empty())
      factors = std::to_string(std::abs(term.coefficient));
    for (const AtomPtr& atom : term.factors) factors += (factors.empty() ? "" : "*") + atom->text;
    text += factors;
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.constant_, b.constant_, &sum) ? Dim::unknown() : sum;
  }
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  if (DimAlgebra::inert(a) || DimAlgebra::inert(b)) return Dim::unknown();
  std::vector<Monomial> terms = DimAlgebra::terms(a);
  std::ranges::move(DimAlgebra::terms(b), std::back_inserter(terms));
  return DimAlgebra::normalise(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t result = 0;
    return __builtin_mul_overflow(a.constant_, b.constant_, &result) ? Dim::unknown() : result;
  }
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  if (DimAlgebra::inert(a) || DimAlgebra::inert(b)) return Dim::unknown();
  std::vector<Monomial> terms;
  const std::vector<Monomial> right_terms = DimAlgebra::terms(b);
  for (const Monomial& left : DimAlgebra::terms(a)) {
    for (const Monomial& right : right_terms) {
      Monomial& term = terms.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient))
        return Dim::unknown();
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors),
                         DimAlgebra::by_key);
    }
  }
  return DimAlgebra::normalise(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t difference = 0;
    return __builtin_sub_overflow(a.constant_, b.constant_, &difference) ? Dim::unknown()
                                                                         : difference;
  }
  return a + b * -1;
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (b.is(1)) return a;
  if (b.is(0) || DimAlgebra::inert(a) || DimAlgebra::inert(b)) return std::nullopt;
  if (b.is(-1)) return a * -1;
  // Long division; the leading term is the one of highest degree.
  const auto leading = [](const Dim& dim) {
    return std::ranges::max(DimAlgebra::terms(dim), [](const Monomial& x, const Monomial& y) {
      return x.factors.size() != y.factors.size() ? x.factors.size() < y.factors.size()
                                                  : DimAlgebra::by_factors(x, y);
    });
  };
  const Monomial divisor = leading(b);
  Dim quotient;
  Dim rest = a;
  for (size_t step = 0; !rest.is(0); ++step) {
    if (step > max_weight || rest.is_unknown()) return std::nullopt;
    const Monomial term = leading(rest);
    if (!std::ranges::includes(term.factors, divisor.factors, DimAlgebra::by_key) ||
        term.coefficient % divisor.coefficient != 0) {
      return std::nullopt;
    }
    Monomial part{term.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(part.factors),
                                DimAlgebra::by_key);
    const Dim next = DimAlgebra::normalise({part});
    quotient = quotient + next;
    rest = rest - next * b;
  }
  return quotient;
}

Dim floor_quotient(const Dim& a, const Dim& b) {
  if (b.is(0)) return Dim::unknown();
  if (b.is(-1)) return a * -1;
  if (a.is_constant() && b.is_constant()) return floor_divide(a.constant_, b.constant_);
  if (auto exact = exact_quotient(a, b)) return *exact;
  if (!b.is_constant() || b.constant_ < 0) {
    return a.lower() < 0 || b.lower() < 0 ? Dim::unknown()
                                          : DimAlgebra::apply("div", {a, b}, 0, a.upper());
  }
  if (auto exact = exact_quotient(a - a.constant_, b))
    return *exact + floor_divide(a.constant_, b.constant_);
  // A bound that stands for "unbounded" stays.
  return DimAlgebra::apply(
      "div", {a, b}, a.lower() < -size_bound / 2 ? a.lower() : floor_divide(a.lower(), b.constant_),
      a.upper() > size_bound / 2 ? a.upper() : floor_divide(a.upper(), b.constant_));
}

Dim smaller(const Dim& a, const Dim& b) {
  if (DimAlgebra::at_most(a, b)) return a;
  if (DimAlgebra::at_most(b, a)) return b;
  return DimAlgebra::apply("min", {a, b}, std::min(a.lower(), b.lower()),
                           std::min(a.upper(), b.upper()));
}

Dim larger(const Dim& a, const Dim& b) {
  if (DimAlgebra::at_most(a, b)) return b;
  if (DimAlgebra::at_most(b, a)) return a;
  return DimAlgebra::apply("max", {a, b}, std::max(a.lower(), b.lower()),
                           std::max(a.upper(), b.upper()));
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b.is(1)) return a;
  if (a.is(1)) return b;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  if (a.is_constant() || DimAlgebra::is_prefix(b, a)) return a;
  if (b.is_constant() || DimAlgebra::is_prefix(a, b)) return b;
  return DimAlgebra::apply("broadcast", DimAlgebra::united("broadcast", a, b), 0, size_bound);
}

Dim first_nonzero(const Dim& a, const Dim& b) {
  if (a.is(0)) return b;
  if (a.zero_implies_zero(b)) return a;
  return DimAlgebra::apply("nonzero", {a, b}, std::min(a.lower(), b.lower()),
                           std::max(a.upper(), b.upper()));
}

Dim either(const Dim& a, const Dim& b) {
  if (a == b) return a;
  return DimAlgebra::apply("either", DimAlgebra::united("either", a, b),
                           std::min(a.lower(), b.lower()), std::max(a.upper(), b.upper()));
}

std::optional<bool> is_less(const Dim& a, const Dim& b) {
  if (a.upper() < b.lower()) return true;
  if (a.lower() >= b.upper() || a == b) return false;
  if (a.is_constant() || b.is_constant()) return std::nullopt;
  const Dim difference = b - a;
  if (difference.lower() > 0) return true;
  if (difference.upper() <= 0) return false;
  return std::nullopt;
}

std::optional<bool> are_equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  if (is_less(a, b) == true || is_less(b, a) == true) return false;
  return std::nullopt;
}

Dim product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    Dim& dim = result[result.size() - other.size() + i];
    std::optional<Dim> merged = broadcast(dim, other[i]);
    if (!merged) return std::nullopt;
    dim = std::move(*merged);
  }
  return result;
}

std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims) {
  std::vector<int64_t> numbers;
  numbers.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.is_constant()) return std::nullopt;
    numbers.push_back(dim.value());
  }
  return numbers;
}

}  // namespace rewrite
