#pragma once

#include "interpreter/facts/catalog.h"
#include "src/lint/proof/evaluator.h"

// Applying an operator to symbolic tensors.
namespace rewrite::proof {

struct Step {
  const Operator* op = nullptr;
  /// Those that it has. A type is a `type`, and a real is as wide as guards read it.
  std::map<std::string, Sym> attributes;
  /// Null for an omitted one. Attributes that became inputs are among them.
  std::vector<Array*> inputs;
  std::vector<Array*> outputs;
};

/// What an operator needs is assumed of the original, and must be proved of the replacement.
enum class Duty : uint8_t { assume, prove };

class Semantics {
 public:
  /// `opset` is the newest that the rule can run at.
  Semantics(World& world, const Declarations& declarations, int64_t opset)
      : world_(world), declarations_(declarations), opset_(opset) {}

  /// Null for an operator that is not known.
  const Schema* schema_of(const Operator* op) const;
  /// Whether the step has the inputs and attributes that its operator requires.
  bool is_complete(const Step& step) const;
  /// Gives it this many outputs. Throws Unsupported.
  void apply(Step& step, size_t output_count, Duty duty);

  Sym from_attribute(const Attribute& attribute);

 private:
  void apply_meaning(const struct Meaning& meaning, Step& step, size_t output_count, Duty duty);
  void apply_body(Step& step, size_t output_count, Duty duty);
  std::string body_of(const Step& step, size_t output_count);
  std::map<std::string, TypeVariable*> unite_types(const Step& step);
  Sym attribute_of(const Step& step, const std::string& name);
  Array& from_tensor(const Tensor& tensor);
  void require(const Expr& condition, const Step& step, Duty duty);

  World& world_;
  const Declarations& declarations_;
  int64_t opset_;
  int depth_ = 0;
};

}  // namespace rewrite::proof
