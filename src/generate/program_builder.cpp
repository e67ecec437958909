#include "src/generate/program_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace rewrite {
namespace {

using Kind = Program::Term::Kind;

constexpr size_t max_terms = 2000;
constexpr size_t max_kernels = 27;

TypeSet supported() { return ProgramBuilder::reals() | ProgramBuilder::only(ElementType::boolean); }

void require_at_most(size_t count, size_t limit, std::string_view what) {
  if (count > limit) throw Refusal(fmt::format("it has more {} than the limit of {}", what, limit));
}

void require_supported(TypeSet types, std::string_view what) {
  for (const ElementType type : types.members()) {
    if (!supported().contains(type))
      throw Refusal(fmt::format("{} {}, and kernels take only float, float16, bfloat16 and bool",
                                what, name_of(type)));
  }
}

}  // namespace

TypeSet ProgramBuilder::only(ElementType type) {
  TypeSet set;
  set.insert(type);
  return set;
}

TypeSet ProgramBuilder::reals() {
  return only(ElementType::float32) | only(ElementType::float16) | only(ElementType::bfloat16);
}

int ProgramBuilder::new_type(TypeSet allowed) {
  require_supported(allowed, "it gives");
  allowed_.push_back(allowed);
  return parents_.emplace_back(static_cast<int>(parents_.size()));
}

int ProgramBuilder::root(int type) const {
  if (type < 0) throw Refusal("it computes with a constant that is no single real number or bool");
  while (parents_[type] != type) type = parents_[type];
  return type;
}

void ProgramBuilder::narrow(int type, TypeSet allowed) {
  TypeSet& own = allowed_[root(type)];
  if ((own & allowed) == TypeSet()) {
    throw Refusal(fmt::format("it has {} where a kernel needs {}", name_of(own.members()[0]),
                              allowed == TypeSet() ? "another" : name_of(allowed.members()[0])));
  }
  own = own & allowed;
}

void ProgramBuilder::unite(int a, int b) {
  narrow(a, allowed_[root(b)]);
  parents_[root(b)] = root(a);
}

const Program::Term& ProgramBuilder::term_of(const Number& value) const {
  static_cast<void>(root(value.type));
  return program_.terms[value.term];
}

Number ProgramBuilder::add(Program::Term term, int type) {
  program_.terms.push_back(std::move(term));
  require_at_most(program_.terms.size(), max_terms, "steps");
  return {static_cast<int>(program_.terms.size()) - 1, type};
}

Number ProgramBuilder::input(const Formal& formal) {
  require_at_most(program_.inputs.size() + 1, kernels::max_inputs, "inputs");
  const uint32_t bit = 1U << program_.inputs.size();
  Number value =
      add({.kind = Kind::input, .reads = bit, .reads_directly = bit}, new_type(supported()));
  program_.inputs.push_back(port(value, formal));
  return value;
}

Program::Port ProgramBuilder::port(const Number& value, const Formal& formal) {
  if (formal.arity != Formal::Arity::single) throw Refusal(formal.name + " is optional");
  if (formal.types != TypeSet::all()) require_supported(formal.types, formal.name + " may be");
  narrow(value.type, formal.types);
  return {value.term, value.type};
}

Number ProgramBuilder::number(float value) {
  const std::string code = std::isnan(value)   ? "NAN"
                           : std::isinf(value) ? (value < 0 ? "-INFINITY" : "INFINITY")
                                               : fmt::format("{:a}F", value);
  return add({.code = code}, new_type(only(ElementType::float32)));
}

Number ProgramBuilder::constant(const TensorPtr& tensor) {
  if (tensor->size() != 1 || !tensor->is_readable() || !supported().contains(tensor->type))
    return {.constant = tensor};
  const int term = number(static_cast<float>(tensor->real_at(0))).term;
  program_.terms[term].least_rank = static_cast<int>(tensor->dims.size());
  return {term, new_type(only(tensor->type)), tensor};
}

Number ProgramBuilder::attribute(const std::string& name, std::optional<float> fallback) {
  auto& all = program_.attributes;
  // Two operators may read one attribute, each with a default of its own.
  const auto is_it = [&](const auto& each) {
    return each.name == name && each.fallback == fallback;
  };
  const auto index = std::ranges::find_if(all, is_it) - all.begin();
  if (index == std::ssize(all)) all.push_back({name, fallback});
  require_at_most(all.size(), kernels::max_attributes, "attributes");
  return add({.code = fmt::format("scalars.attributes[{}]", index)},
             new_type(only(ElementType::float32)));
}

Number ProgramBuilder::compute(std::string_view code, const std::vector<Number>& operands,
                               int type) {
  Program::Term term{.code = std::string(code)};
  for (const Number& operand : operands) {
    const Program::Term& source = term_of(operand);
    if (source.reads != 0 && term.reads != 0 && source.drops_axis != term.drops_axis)
      throw Refusal("it combines a reduction that has keepdims=0 with a value that has the axis");
    term.operands.push_back(operand.term);
    term.reads |= source.reads;
    term.reads_directly |= source.reads_directly;
    term.least_rank = std::max(term.least_rank, source.least_rank);
    term.drops_axis |= source.drops_axis;
  }
  return add(std::move(term), type < 0 ? operands[0].type : type);
}

Number ProgramBuilder::cast(const Number& value, int type) {
  // A whole number, such as an exponent or a count, is a real once it is cast.
  const Tensor* known = value.constant.get();
  Number source = value;
  if (value.type < 0 && known && known->size() == 1 && known->is_readable())
    source = constant(tensor_of(ElementType::float32, known->dims, std::vector{known->real_at(0)}));
  Number result = compute("{0}", {source}, type);
  program_.terms.back().rounded_to = type;
  result.constant = value.constant;
  return result;
}

Number ProgramBuilder::reduce(std::string_view fold, const Number& value, bool keeps_axis) {
  require_at_most(++reductions_, kernels::max_reductions, "reductions");
  narrow(value.type, reals());
  const Program::Term& source = term_of(value);
  if (source.drops_axis) throw Refusal("it reduces a second axis");
  return add({.kind = Kind::reduction,
              .code = std::string(fold),
              .operands = {value.term},
              .reads = source.reads,
              .least_rank = keeps_axis ? source.least_rank : std::max(source.least_rank - 1, 0),
              .drops_axis = !keeps_axis && source.reads != 0},
             value.type);
}

/// Leaves only the classes that the generated code names, in the order in which it meets them.
void ProgramBuilder::number_types() {
  std::vector<int> roots;
  size_t kernel_count = 1;
  const auto renumber = [&](int& type) {
    const int own = root(type);
    type = static_cast<int>(std::ranges::find(roots, own) - roots.begin());
    if (type < std::ssize(roots)) return;
    roots.push_back(own);
    program_.types.push_back(allowed_[own]);
    kernel_count *= allowed_[own].members().size();
    if (kernel_count > max_kernels)
      throw Refusal(fmt::format(
          "it has more than {} combinations of types; narrow them under `types`", max_kernels));
  };
  for (Program::Port& input : program_.inputs) renumber(input.type);
  for (Program::Port& output : program_.outputs) renumber(output.type);
  for (Program::Term& term : program_.terms) {
    if (term.rounded_to >= 0) renumber(term.rounded_to);
  }
}

Program ProgramBuilder::finish(const Schema& schema, std::span<const Number> results) {
  if (program_.inputs.empty()) throw Refusal("it has no input");
  require_at_most(results.size(), kernels::max_outputs, "outputs");
  for (size_t i = 0; i < results.size(); ++i)
    program_.outputs.push_back(port(results[i], schema.outputs[i]));
  number_types();
  program_.domain = schema.op->domain;
  program_.name = schema.op->name;
  return std::move(program_);
}

}  // namespace rewrite
