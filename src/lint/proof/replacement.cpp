#include "src/lint/proof/replacement.h"

#include <algorithm>
#include <numeric>

#include "interpreter/facts/operators.h"

namespace rewrite::proof {
namespace {

/// A tensor, or numbers that wait for the type their operator needs. Neither: it is absent.
struct Made {
  Array* array = nullptr;
  Sym numbers;
  /// The numbers may be sizes that are known only as the model runs.
  bool is_vague = false;

  bool is_absent() const { return !array && numbers.is(Sym::Kind::absent); }
};

/// This match lacks an input, attribute or operator that a call needs.
struct LacksPart {};

class Replacer {
 public:
  Replacer(World& world, const Rule& rule, Semantics& semantics, Bindings& bindings)
      : world_(world), rule_(rule), semantics_(semantics), bindings_(bindings) {}

  std::vector<std::pair<Array*, Array*>> build() try {
    for (const Line& each : rule_.replace) line(each);
    std::vector<std::pair<Array*, Array*>> results;
    for (const auto& [old_slot, new_slot] : rule_.results) {
      const auto old = bindings_[old_slot].value.elements();
      const auto made = bindings_[new_slot].value.elements();
      if (old.size() != made.size()) throw DeadEnd{};
      for (size_t i = 0; i < old.size(); ++i) {
        if (old[i].array && !made[i].array) throw DeadEnd{};
        if (old[i].array) results.emplace_back(old[i].array, made[i].array);
      }
    }
    return results;
  } catch (const LacksPart&) {
    throw DeadEnd{};
  }

 private:
  using Kind = Term::Kind;

  const Sym* counterpart(const Term& output) {
    return output.rest_slot < 0 ? nullptr : &bindings_[output.rest_slot].value;
  }

  void define(const Term& output, const Sym& value) {
    if (output.slot >= 0) bindings_[output.slot] = {.is_set = true, .value = value};
  }

  void line(const Line& line) {
    const Sym* old = counterpart(line.outputs[0]);
    TypeVariable* expected = old && old->array ? old->array->type : root_type();
    if (line.outputs.size() > 1 || line.outputs[0].kind == Kind::tensors)
      return several_outputs(line, expected);
    if (old && !old->array && rule_.variables[line.outputs[0].rest_slot].replaced) return;
    define(line.outputs[0], Sym::of(materialised(operand(line.term, expected), expected)));
  }

  TypeVariable* root_type() {
    const int slot = rule_.root().outputs[0].slot;
    const auto outputs = slot < 0 ? std::span<const Sym>() : bindings_[slot].value.elements();
    return !outputs.empty() && outputs[0].array ? outputs[0].array->type : nullptr;
  }

  void several_outputs(const Line& line, TypeVariable* expected) {
    std::vector<size_t> counts;
    for (const Term& output : line.outputs) {
      if (output.kind == Kind::unread || output.kind == Kind::absent)
        throw Unsupported{"it leaves outputs out"};
      const Sym* old = counterpart(output);
      counts.push_back(output.kind == Kind::tensors            ? old->elements().size()
                       : output.optional && old && !old->array ? 0
                                                               : 1);
    }
    const size_t total = std::accumulate(counts.begin(), counts.end(), size_t{0});
    std::vector<Made> parts;
    if (line.term.is_spread()) add_spread(line.term, expected, parts);
    std::vector<Array*> made =
        line.term.kind == Kind::call ? call(line.term, total, expected) : std::vector<Array*>();
    for (const Made& part : parts) made.push_back(materialised(part, expected));
    if (made.size() != total) throw Unsupported{"its outputs do not fit"};
    auto next = made.begin();
    for (size_t i = 0; i < counts.size(); ++i) {
      std::vector<Sym> some;
      for (size_t k = 0; k < counts[i]; ++k) some.push_back(Sym::of(*next++));
      define(line.outputs[i], line.outputs[i].kind == Kind::tensors ? Sym::list(some)
                              : some.empty()                        ? Sym()
                                                                    : some[0]);
    }
  }

  /// Of an `@name`, an `@(expression)`, a tensor's name or a literal.
  Made leaf(const Term& term) {
    if (term.kind == Kind::literal) return {nullptr, from_datum(world_, term.literal)};
    if (term.kind == Kind::absent) return {};
    Evaluator in = bindings_.evaluator();
    const Sym value =
        term.computed ? in.raw(*term.computed) : bindings_.read(term.slot, true, in.is_vague);
    return value.array ? Made{value.array} : Made{nullptr, value, in.is_vague};
  }

  bool lacks_name(const Term& part) {
    if (part.kind == Kind::choice) return lacks_name(part.operands.back());
    if (part.kind == Kind::call && part.optional) return lacks_name(part.operands[0]);
    if (part.kind == Kind::call)
      return lacks_part(part) || (!part.operands.empty() && lacks_name(part.operands[0]));
    if (part.is_spread() || part.slot < 0) return false;
    const Made made = leaf(part);
    const auto is_unbound = [&](int slot) {
      return slot >= 0 && !bindings_[slot].pending && bindings_[slot].value.is(Sym::Kind::absent);
    };
    return made.is_absent() || (!made.array && std::ranges::any_of(part.reads, is_unbound) &&
                                !world_.path.branch(made.numbers.wholly_valid()));
  }

  bool lacks_part(const Term& call) {
    return !operator_of(call) ||
           std::ranges::any_of(call.attributes,
                               [&](const AttributeTerm& each) { return lacks_name(each.value); }) ||
           std::ranges::any_of(call.operands | std::views::drop(1),
                               [&](const Term& each) { return lacks_name(each); });
  }

  Made operand(const Term& term, TypeVariable* expected) {
    if (term.kind == Kind::choice) return first_available(term, expected);
    if (term.kind != Kind::call) return leaf(term);
    if (term.optional && lacks_part(term)) return operand(term.operands[0], expected);
    return {call(term, 1, expected)[0]};
  }

  /// An opset or a target may rule out any call, so what stands behind one must hold too.
  Made first_available(const Term& choice, TypeVariable* expected) {
    for (const Term& each : std::span(choice.operands).first(choice.operands.size() - 1)) {
      try {
        if (each.kind == Kind::call && world_.path.fork(2) == 1) continue;
        const Made made = operand(each, expected);
        if (made.is_vague && !made.numbers.items && world_.path.fork(2) == 1) continue;
        if (made.array || (!made.is_absent() && world_.path.branch(made.numbers.wholly_valid())))
          return made;
      } catch (const LacksPart&) {
        continue;
      }
    }
    return operand(choice.operands.back(), expected);
  }

  void add_spread(const Term& term, TypeVariable* expected, std::vector<Made>& operands) {
    if (term.kind == Kind::tensors) {
      const Bound& binding = bindings_[term.slot];
      for (const Sym& each : binding.is_set ? binding.value.elements() : std::span<const Sym>())
        operands.push_back({each.array});
      return;
    }
    const Sym sequence = bindings_.evaluator().value(term.computed->operands[0]);
    world_.path.assume(sequence.valid);
    const auto names = std::span(term.computed->operands).subspan(1);
    for (const Sym& item : sequence.elements()) {
      const auto parts = names.size() == 1 ? std::span(&item, 1) : item.elements();
      if (parts.size() != names.size()) throw DeadEnd{};
      for (size_t i = 0; i < parts.size(); ++i)
        bindings_[names[i].slot] = {.is_set = true, .value = parts[i], .is_vague = true};
      operands.push_back(operand(term.operands[0], expected));
    }
  }

  Array* materialised(const Made& made, TypeVariable* type) {
    if (made.array || made.is_absent()) return made.array;
    if (!type) throw Unsupported{"the type of a number is not clear"};
    world_.path.assume(made.numbers.wholly_valid());
    for (const Sym& number : made.numbers.elements()) {
      if (!number.is_number()) throw DeadEnd{};
      // An integer type must hold the number, where a real one rounds it.
      if (types_where(is_integer).includes(type->types()))
        world_.path.assume(is_held_by(world_, number, *type));
    }
    return &array_of(world_, made.numbers, *type);
  }

  /// The type that a formal input has if no other input settles it; or null.
  TypeVariable* type_hint(const Schema& schema, size_t index, TypeVariable* expected) {
    const Formal* formal = schema.input(index);
    if (!formal) return &world_.new_type(only(ElementType::int64));
    if (formal->types.sole() != ElementType::unknown) return &world_.new_type(formal->types);
    if (expected && !formal->type_variable.empty() &&
        formal->type_variable == schema.output(0)->type_variable &&
        world_.is_among(*expected, formal->types))
      return expected;
    const bool takes_indices =
        formal->types.contains(ElementType::int64) && !formal->types.contains(ElementType::float32);
    return takes_indices ? &world_.new_type(only(ElementType::int64)) : nullptr;
  }

  TypeVariable* constant_type(const Schema& schema, std::span<const Made> operands, size_t index,
                              TypeVariable* expected) {
    const Formal* formal = schema.input(index);
    for (size_t i = 0; formal && !formal->type_variable.empty() && i < operands.size(); ++i) {
      if (operands[i].array && schema.input(i) &&
          schema.input(i)->type_variable == formal->type_variable)
        return operands[i].array->type;
    }
    if (TypeVariable* hint = type_hint(schema, index, expected)) return hint;
    const auto first =
        std::ranges::find_if(operands, [](const Made& each) { return each.array != nullptr; });
    if (first != operands.end() &&
        world_.is_among(*first->array->type, types_where(is_real) & formal->types))
      return first->array->type;
    const bool is_whole =
        std::ranges::count(operands[index].numbers.elements(), Sym::Kind::real, &Sym::kind) == 0;
    return &world_.new_type(only(is_whole && formal->types.contains(ElementType::int64)
                                     ? ElementType::int64
                                     : ElementType::float32));
  }

  const Operator* operator_of(const Term& call) {
    if (call.op) return call.op;
    const Sym name = leaf(call).numbers.single();
    if (!name.is(Sym::Kind::text) || !world_.path.branch(name.valid)) return nullptr;
    if (!world_.letters_of(name.term)) throw Unsupported{"an operator is named by an attribute"};
    return operator_named(*world_.letters_of(name.term));
  }

  void add_attribute(Step& step, const std::string& name, Made made, TypeVariable* expected) {
    if (made.is_absent() || step.attributes.contains(name)) return;
    if (const MovedAttribute* moved = moved_attribute(step.op, name)) {
      step.inputs.resize(std::max(step.inputs.size(), moved->input + 1));
      step.inputs[moved->input] = materialised(made, &world_.new_type(only(moved->type)));
      return;
    }
    const AttributeSpec* spec = semantics_.schema_of(step.op)->attribute(name);
    if (!spec) throw Unsupported{"the attribute " + name + " has no meaning here"};
    if (spec->kind == AttributeKind::tensor)
      return void(step.attributes[name] = Sym::of(materialised(made, expected)));
    Sym value = made.array ? values_for_guard(world_, *made.array, true) : made.numbers;
    world_.path.assume(value.wholly_valid());
    const bool is_list =
        spec->kind == AttributeKind::integers || spec->kind == AttributeKind::reals;
    value = !is_list ? value.single() : value.items ? value : Sym::list({value});
    if (!is_list && value.items) throw DeadEnd{};
    if (names_element_type(name) && value.is(Sym::Kind::integer))
      value = from_datum(world_, static_cast<ElementType>(world_.path.settle(value.term, 1, 32)));
    if (spec->kind != AttributeKind::real &&
        std::ranges::count(value.elements(), Sym::Kind::real, &Sym::kind) > 0)
      throw Unsupported{"a real is written as an integer attribute"};
    if (value.is(Sym::Kind::boolean)) value = Sym::integer(as_integer(value));
    value.valid = true;
    step.attributes[name] = value;
  }

  void carry_attributes(const Term& call, Step& step) {
    const Bound& rest = bindings_[call.rest_slot];
    for (const auto& [name, value] : rest.rest) {
      if (call.attribute(name)) continue;
      // One that the node leaves out is not carried, and would take the new operator's default.
      const AttributeSpec* from = semantics_.schema_of(rest.op)->attribute(name);
      const AttributeSpec* to = semantics_.schema_of(step.op)->attribute(name);
      if (from && from->fallback &&
          !(to && to->fallback && to->fallback->same_value(*from->fallback)))
        throw Unsupported{"the attribute " + name +
                          " is carried to an operator with another default"};
      add_attribute(step, name, value.array ? Made{value.array} : Made{nullptr, value}, nullptr);
    }
  }

  std::vector<Array*> call(const Term& call, size_t output_count, TypeVariable* expected) {
    Step step{operator_of(call)};
    if (!step.op) throw LacksPart{};
    const Schema* schema = semantics_.schema_of(step.op);
    if (!schema) throw Unsupported{step.op->full_name() + " has no meaning here"};
    std::vector<Made> operands;
    for (const Term& term : call.operands) {
      TypeVariable* hint = type_hint(*schema, operands.size(), expected);
      if (!hint)
        hint = !operands.empty() && operands[0].array ? operands[0].array->type : root_type();
      if (term.is_spread()) add_spread(term, hint, operands);
      if (!term.is_spread()) operands.push_back(operand(term, hint));
    }
    // Computed sizes are taken at face value, and constant ones as ONNX reads them.
    if (step.op->is("Reshape") && operands.size() > 1 && operands[1].is_vague &&
        call.operands[1].computed && !call.attribute("allowzero") && world_.path.fork(2) == 1)
      step.attributes["allowzero"] = Sym::integer(1);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i].array && !operands[i].is_absent())
        operands[i].array =
            materialised(operands[i], constant_type(*schema, operands, i, expected));
      step.inputs.push_back(operands[i].array);
    }
    for (const AttributeTerm& term : call.attributes)
      add_attribute(step, std::string(term.name.view()), leaf(term.value), expected);
    if (call.rest_slot >= 0) carry_attributes(call, step);
    while (!step.inputs.empty() && !step.inputs.back()) step.inputs.pop_back();
    if (!semantics_.is_complete(step)) throw LacksPart{};
    semantics_.apply(step, output_count, Duty::prove);
    return step.outputs;
  }

  World& world_;
  const Rule& rule_;
  Semantics& semantics_;
  Bindings& bindings_;
};

}  // namespace

std::vector<std::pair<Array*, Array*>> build_results(World& world, const Rule& rule,
                                                     Semantics& semantics, Bindings& bindings) {
  return Replacer(world, rule, semantics, bindings).build();
}

}  // namespace rewrite::proof
