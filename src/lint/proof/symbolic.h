#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "interpreter/graph/element_type.h"
#include "interpreter/graph/operator.h"
#include "src/lint/proof/path.h"

// What a proof computes with: numbers, lists and tensors, all made of the solver's terms.
namespace rewrite::proof {

/// Ranks and the lengths of lists are enumerated up to this.
constexpr int64_t bound = 5;
/// Sizes are taken to lie below two to this power.
constexpr int size_bits = 47;

struct Array;
struct Fold;

/// The element types that some tensors may still have. They all have the same one.
class TypeVariable {
 public:
  TypeVariable(TypeSet types, int id) : types_(types), id_(id) {}

  TypeVariable& root() { return parent_ ? parent_->root() : *this; }
  TypeSet types() { return root().types_; }
  /// Throws DeadEnd if none is left.
  void narrow(TypeSet types);
  void unite(TypeVariable& other);
  /// Equal for variables that are known to be equal.
  int token();

 private:
  TypeSet types_;
  int id_;
  TypeVariable* parent_ = nullptr;
};

TypeSet only(ElementType type);
TypeSet types_where(bool (*test)(ElementType));

/// A value of the expression language, or an element of a tensor.
struct Sym {
  enum class Kind : uint8_t {
    absent,
    boolean,
    integer,
    real,
    /// An element of which nothing is known but which others it equals.
    code,
    /// A string, as its number in `World`.
    text,
    type,
    list,
    tensor,
  };

  Kind kind = Kind::absent;
  Expr term;
  /// Where this is false, it has no value.
  Expr valid;
  /// Of a real that is a plain number. It has no term until it meets another.
  std::optional<double> literal;
  /// Of a real in IEEE arithmetic.
  ElementType format = ElementType::float64;
  /// Of a real: a sum that is added to its term, and has not been given a name yet.
  std::shared_ptr<const Fold> sum;
  std::shared_ptr<const std::vector<Sym>> items;
  Array* array = nullptr;
  /// Of a type or a code.
  TypeVariable* type = nullptr;

  static Sym boolean(Expr term, Expr valid = {}) { return {Kind::boolean, term, valid}; }
  static Sym integer(Expr term, Expr valid = {}) { return {Kind::integer, term, valid}; }
  static Sym real(double number) { return {.kind = Kind::real, .literal = number}; }
  static Sym unknown() { return integer(0, false); }
  static Sym list(std::vector<Sym> items, Expr valid = {});
  static Sym integers(const Exprs& terms);
  static Sym of(Array* array) {
    return {array ? Kind::tensor : Kind::absent, {}, {}, {}, {}, {}, {}, array};
  }
  static Sym of(TypeVariable& type) { return {.kind = Kind::type, .type = &type}; }

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_number() const { return kind >= Kind::boolean && kind <= Kind::code; }
  /// A list of one element reads as that element.
  Sym single() const;
  /// A list's items, or itself as the only one.
  std::span<const Sym> elements() const { return items ? std::span(*items) : std::span(this, 1); }
  /// Whether it has a value, and so have all its items.
  Expr wholly_valid() const;
  Sym as_valid() const;
  Sym only_if(const Expr& condition) const;
};

using Index = Exprs;

/// A position in the order of elements, as digits from the slowest to the fastest.
struct Digit {
  Expr value;
  Expr base;
};
using Position = std::vector<Digit>;

/// A tensor: a shape, and a function from indices to elements.
struct Array {
  TypeVariable* type = nullptr;
  Expr rank = 0;
  /// Aligned at the end. While the rank is open there are more, and those in front are 1.
  Exprs dims;
  /// Takes as many indices as there are `dims`.
  std::function<Sym(const Index&)> element;
  /// Of one that only reshapes another: that one.
  Array* reshaped = nullptr;
  bool is_constant = false;
  /// Of a constant that a pattern writes out: its number, or its list.
  std::optional<Sym> written;
  /// The operator that makes it, if the pattern says.
  const Operator* producer = nullptr;

  std::vector<std::pair<Index, Sym>> reads;
  /// Each says what holds of every element.
  std::vector<std::function<Expr(const Sym&)>> laws;
  /// What functions have given for it, by their names.
  std::map<std::string, Sym> memory;
};

/// Many elements made one, in an order that is left open.
struct Fold {
  /// sum, product, max or min.
  std::string kind;
  Exprs extents;
  std::function<Sym(const Index&)> term;
};

/// How the elements of tensors compute.
enum class Arithmetic : uint8_t {
  /// Operators are functions of which nothing is known. What holds so holds for every type.
  opaque,
  /// Integers wrap, and reals are those of mathematics.
  real,
  /// Integers wrap, and reals round as IEEE 754 says.
  ieee,
};

/// All that one path has made.
class World {
 public:
  World(CasePath& path, Arithmetic arithmetic) : path(path), arithmetic(arithmetic) {}

  TypeVariable& new_type(TypeSet types = TypeSet::all());
  /// Forks until the type is known to be among these, or not to be.
  bool is_among(TypeVariable& type, TypeSet types);
  /// Forks over those of numbers and bool, and leaves the others out of the proof.
  ElementType settle(TypeVariable& type);
  bool are_equal(TypeVariable& a, TypeVariable& b);

  Sym text(const std::string& letters);
  /// Null for a number that stands for no known string.
  const std::string* letters_of(const Expr& term) const;

  Array& new_array(TypeVariable& type, Exprs dims, std::function<Sym(const Index&)> element);

  CasePath& path;
  const Arithmetic arithmetic;
  /// Only the tests work out functions such as exp, and sums of any length.
  bool is_concrete = false;
  /// The tensors that are being made are those of the match, whose ranks have a bound.
  bool is_in_original = false;
  /// It reads no list of reals, whose length would have to be bounded.
  bool is_lenient = false;
  /// A bolder attempt would know more.
  bool has_skipped = false;
  bool has_hidden_arithmetic = false;
  bool has_bounded_types = false;
  bool has_trusted_names = false;
  Expr opset = 0;

  struct NamedFold {
    std::shared_ptr<const Fold> fold;
    Sym value;
    bool is_busy = false;
  };
  std::deque<std::shared_ptr<NamedFold>> folds;
  /// The uses of exp, sqrt and the like: the name, the arguments and the result.
  std::vector<std::tuple<std::string, Exprs, Expr>> calls;
  std::map<std::string, Sym> memory;
  /// Elements of tensors whose integer type is not settled.
  std::vector<Sym> open_integers;

 private:
  std::deque<TypeVariable> types_;
  std::deque<Array> arrays_;
  std::vector<std::string> texts_;
};

}  // namespace rewrite::proof
