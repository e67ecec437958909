#pragma once

#include "src/lint/proof/bindings.h"

namespace rewrite::proof {

/// Builds the most general graph that a rule's `match` matches, forking where there are several.
class Original {
 public:
  Original(World& world, const Rule& rule, Semantics& semantics, Bindings& bindings);

  /// Each after those that it reads.
  const std::vector<Step>& steps() const { return steps_; }
  /// The tensors that no step makes.
  const std::vector<Array*>& leaves() const { return leaves_; }

  /// Why a step's outputs are just any tensors. That matters only if the guards let the case pass.
  const std::optional<Unsupported>& lack() const { return lack_; }

 private:
  /// A written number, whose shape can be judged only once its neighbours are there.
  using Scalars = std::vector<Array*>;

  void line(int position);
  void bind_outputs(const Line& line, const Term& term);
  /// Null for an omitted input.
  Array* operand(const Term& term, const Formal* formal, Scalars& scalars);
  Array* tensor(const Term& term, const Formal* formal);
  Array* constant(const Term& term, const Formal* formal);
  Array& literal(const Term& term, const Formal* formal);
  Array& leaf(const Formal* formal, bool is_constant = false);
  bool is_omitted(const Formal* formal);
  void spread(const Term& term, size_t others, Step& step);
  Step begin_call(const Term& call);
  const Operator* operator_of(const Term& call);
  void add_attributes(const Term& call, Step& step);
  Sym any_attribute(const AttributeSpec& spec, const Step& step, bool is_read);
  void move_attributes(const Term& call, Step& step);
  void set(int slot, const Sym& value);
  const Step& finish(Step step, size_t output_count);

  World& world_;
  const Rule& rule_;
  Semantics& semantics_;
  Bindings& bindings_;
  std::vector<Step> steps_;
  std::vector<Array*> leaves_;
  std::optional<Unsupported> lack_;
};

}  // namespace rewrite::proof
