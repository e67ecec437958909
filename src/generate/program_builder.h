#pragma once

#include <span>
#include <stdexcept>

#include "interpreter/facts/catalog.h"
#include "src/generate/program.h"

namespace rewrite {

/// Why a definition has no kernel.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
  /// The operator of the definition that it is about, if there is one.
  std::string op;
  /// The first output of that node.
  std::string output;
};

/// A term and the class of its type, or a constant that only names axes or an exponent.
struct Number {
  int term = -1;
  int type = -1;
  TensorPtr constant;
};

/// Collects terms, and works out their types. All methods throw Refusal.
class ProgramBuilder {
 public:
  static TypeSet reals();
  static TypeSet only(ElementType type);

  /// A new class. Refuses a set that has no type with kernels.
  int new_type(TypeSet allowed);
  void narrow(int type, TypeSet allowed);
  void unite(int a, int b);

  Number input(const Formal& formal);
  Number constant(const TensorPtr& tensor);
  Number number(float value);
  Number attribute(const std::string& name, std::optional<float> fallback);
  /// The result has the type of the first operand, unless one is given.
  Number compute(std::string_view code, const std::vector<Number>& operands, int type = -1);
  Number cast(const Number& value, int type);
  Number reduce(std::string_view fold, const Number& value, bool keeps_axis = true);

  Program finish(const Schema& schema, std::span<const Number> results);

 private:
  int root(int type) const;
  const Program::Term& term_of(const Number& value) const;
  Number add(Program::Term term, int type);
  Program::Port port(const Number& value, const Formal& formal);
  void number_types();

  Program program_;
  std::vector<int> parents_;
  std::vector<TypeSet> allowed_;
  int reductions_ = 0;
};

}  // namespace rewrite
