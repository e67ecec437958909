#include "src/lint/proof/original.h"

#include <algorithm>

#include "interpreter/engine/signature.h"
#include "interpreter/facts/operators.h"
#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

using Part = Term::Kind;

constexpr int64_t first_proved_opset = 13;

/// Each of its axes is one that another input has too, so it adds nothing by broadcasting.
Expr leaves_shape_alone(const Array& number, const Step& step) {
  if (!has_trait(step.op, Trait::broadcasts)) {
    const bool shapes_result =
        step.op->is("Gather") || (step.op->is("Expand") && &number == step.inputs[0]);
    return shapes_result ? equal(number.rank, 0) : true;
  }
  Expr all;
  for (size_t back = 1; back <= number.dims.size(); ++back) {
    const Expr size = number.dims[number.dims.size() - back];
    Expr is_covered = number.rank < back;
    for (const Array* other : step.inputs) {
      if (other && other != &number && other->dims.size() >= back)
        is_covered =
            is_covered || (other->rank >= back &&
                           (equal(size, 1) || equal(size, other->dims[other->dims.size() - back])));
    }
    all = all && is_covered;
  }
  return all;
}

Expr any_int64(CasePath& path) {
  const Expr number = path.fresh_integer();
  path.assume(number >= INT64_MIN && number <= INT64_MAX);
  return number;
}

}  // namespace

Original::Original(World& world, const Rule& rule, Semantics& semantics, Bindings& bindings)
    : world_(world), rule_(rule), semantics_(semantics), bindings_(bindings) {
  world.is_in_original = true;
  for (const Root& root : rule.roots) line(root.line);
  world.is_in_original = false;
}

void Original::set(int slot, const Sym& value) {
  if (slot < 0) return;
  Bound& binding = bindings_[slot];
  if (binding.is_set) {
    bool ignored = false;
    const Sym earlier = bindings_.read(slot, value.array != nullptr, ignored);
    if (earlier.is(Sym::Kind::absent) != value.is(Sym::Kind::absent)) throw DeadEnd{};
    if (value.array && earlier.array != value.array)
      throw Unsupported{"a name stands for two tensors"};
    if (!value.array && !value.is(Sym::Kind::absent))
      world_.path.assume(are_equal(world_, earlier, value).term);
    return;
  }
  binding = {.is_set = true, .value = value};
  for (const Sym& each : value.elements()) {
    if (each.array) each.array->type->narrow(rule_.variables[slot].types);
  }
}

void Original::line(int position) {
  bind_outputs(rule_.match[position], rule_.match[position].term);
}

void Original::bind_outputs(const Line& line, const Term& term) {
  const std::span<const Term> outputs = line.outputs;
  if (term.kind == Part::choice)
    return bind_outputs(line, term.operands[world_.path.fork(term.operands.size())]);
  if (term.kind != Part::call) {
    Scalars ignored;
    const Formal anything{.types = TypeSet::all()};
    return set(outputs[0].slot, Sym::of(operand(term, &anything, ignored)));
  }
  Step step = begin_call(term);
  const Schema& schema = *semantics_.schema_of(step.op);
  size_t count = std::ranges::count_if(
      outputs, [](const Term& each) { return !each.is_spread() && !each.optional; });
  const bool is_variadic = schema.outputs.back().arity == Formal::Arity::variadic;
  const size_t most = is_variadic ? bound : std::min(schema.max_outputs, outputs.size());
  if (count > most) throw DeadEnd{};
  count += world_.path.fork(most + 1 - count);
  if (count == 0) throw DeadEnd{};
  const std::vector<Array*> made = finish(std::move(step), count).outputs;
  size_t next = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_spread()) {
      if (next >= count && !outputs[i].optional && outputs[i].slot >= 0) throw DeadEnd{};
      set(outputs[i].slot, Sym::of(next < count ? made[next++] : nullptr));
      continue;
    }
    std::vector<Sym> some;
    for (size_t length = world_.path.fork(count - next + 1); length > 0; --length)
      some.push_back(Sym::of(made[next++]));
    set(outputs[i].slot, Sym::list(std::move(some)));
  }
}

const Step& Original::finish(Step step, size_t output_count) {
  bindings_.assume_early_guards();
  try {
    semantics_.apply(step, output_count, Duty::assume);
  } catch (const Unsupported& error) {
    if (!lack_) lack_ = error;
    step.outputs.clear();
    const Formal& result = *semantics_.schema_of(step.op)->output(0);
    const bool keeps_type =
        !step.inputs.empty() && step.inputs[0] && !result.type_variable.empty() &&
        result.type_variable == semantics_.schema_of(step.op)->input(0)->type_variable;
    while (step.outputs.size() < output_count)
      step.outputs.push_back(
          &any_array(world_, keeps_type ? *step.inputs[0]->type : world_.new_type()));
  }
  return steps_.emplace_back(std::move(step));
}

Array& Original::leaf(const Formal* formal, bool is_constant) {
  if (!formal) throw DeadEnd{};
  Array& array = *leaves_.emplace_back(&any_array(world_, world_.new_type(formal->types)));
  array.is_constant = is_constant;
  return array;
}

bool Original::is_omitted(const Formal* formal) {
  return !formal || (formal->arity == Formal::Arity::optional && world_.path.fork(2) == 0);
}

Array* Original::tensor(const Term& term, const Formal* formal) {
  Bound& binding = bindings_[term.slot];
  if (!binding.is_set && term.optional && is_omitted(formal)) set(term.slot, {});
  if (!binding.is_set && rule_.definition_of(term)) line(rule_.variables[term.slot].line);
  if (!binding.is_set) set(term.slot, Sym::of(&leaf(formal)));
  if (!binding.value.array && !term.optional) throw DeadEnd{};
  return binding.value.array;
}

Array* Original::constant(const Term& term, const Formal* formal) {
  Bound& binding = bindings_[term.slot];
  if (!binding.is_set && term.optional && is_omitted(formal)) set(term.slot, {});
  if (binding.is_set && !binding.value.array && !binding.value.is(Sym::Kind::absent))
    throw Unsupported{"a name stands for an attribute and an input"};
  if (!binding.is_set) {
    set(term.slot, Sym::of(&leaf(formal, true)));
    binding.is_constant = true;
    binding.is_data = formal->types.contains(ElementType::float32);
  }
  if (!binding.value.array && !term.optional) throw DeadEnd{};
  return binding.value.array;
}

Array& Original::literal(const Term& term, const Formal* formal) {
  const Sym written = from_datum(world_, term.literal);
  if (written.items && term.approximate) throw Unsupported{"a list is matched roughly"};
  if (term.approximate && world_.arithmetic != Arithmetic::real) {
    world_.has_skipped = true;
    throw Unsupported{"a number is matched roughly"};
  }
  Array& array = leaf(formal, true);
  TypeSet holding;
  for (const ElementType type : array.type->types().members()) {
    const bool is_held = std::ranges::all_of(term.literal.elements(), [&](const Datum& each) {
      return term.approximate ? is_real(type) : holds(type, each.number().value_or(NAN));
    });
    if (is_plain(type) && is_held) holding.insert(type);
  }
  array.type->narrow(holding);
  if (written.items) leaves_.back() = &array_of(world_, written, *array.type);
  leaves_.back()->written = written;
  if (written.items) return *leaves_.back();
  world_.path.assume(size_of(world_, array) > 0);
  array.element = [this, written, &array](const Index& /*index*/) {
    const Sym number = stored_as(world_, written, *array.type);
    if (world_.arithmetic != Arithmetic::ieee || !number.is(Sym::Kind::real) ||
        is_equal(world_, written, Sym::integer(0)).term.truth() != true)
      return number;
    // It may be either zero.
    return either(world_, world_.path.fresh_truth(), number, negated(world_, number)).value();
  };
  return array;
}

Array* Original::operand(const Term& term, const Formal* formal, Scalars& scalars) {
  switch (term.kind) {
    case Part::tensor: return tensor(term, formal);
    case Part::known: return constant(term, formal);
    case Part::anything: return is_omitted(formal) ? nullptr : &leaf(formal);
    case Part::choice:
      return operand(term.operands[world_.path.fork(term.operands.size())], formal, scalars);
    case Part::literal:
      return term.literal.list() ? &literal(term, formal)
                                 : scalars.emplace_back(&literal(term, formal));
    case Part::call: {
      Step step = begin_call(term);
      const bool is_variadic =
          semantics_.schema_of(step.op)->outputs.back().arity == Formal::Arity::variadic;
      return finish(std::move(step), is_variadic ? 1 + world_.path.fork(bound) : 1).outputs[0];
    }
    default: return nullptr;
  }
}

void Original::spread(const Term& term, size_t others, Step& step) {
  if (term.slot >= 0 && !bindings_[term.slot].is_set && rule_.definition_of(term))
    line(rule_.variables[term.slot].line);
  if (term.slot >= 0 && bindings_[term.slot].is_set) {
    for (const Sym& each : bindings_[term.slot].value.elements()) step.inputs.push_back(each.array);
    return;
  }
  const Schema& schema = *semantics_.schema_of(step.op);
  const size_t most = std::min<size_t>(schema.max_inputs, bound);
  std::vector<Sym> some;
  for (size_t length = world_.path.fork(most - std::min(most, step.inputs.size() + others) + 1);
       length > 0; --length) {
    const Formal* formal = schema.input(step.inputs.size());
    some.push_back(Sym::of(step.inputs.emplace_back(is_omitted(formal) ? nullptr : &leaf(formal))));
  }
  set(term.slot, Sym::list(std::move(some)));
}

const Operator* Original::operator_of(const Term& call) {
  if (call.op) return call.op;
  if (call.slot >= 0 && bindings_[call.slot].op) return bindings_[call.slot].op;
  std::vector<const Operator*> admitted = onnx_operators();
  std::erase_if(admitted, [&](const Operator* op) {
    const Schema* schema = semantics_.schema_of(op);
    return !schema || schema->deprecated || has_trait(op, Trait::random | Trait::quantization) ||
           !admits_operator(rule_, call.slot, op);
  });
  std::ranges::sort(admitted, {}, &Operator::name);
  const Operator* op = admitted[world_.path.fork(admitted.size())];
  set(call.slot, world_.text(op->full_name()));
  if (call.slot >= 0) bindings_[call.slot].op = op;
  return op;
}

Step Original::begin_call(const Term& call) {
  Step step{operator_of(call)};
  const Schema* schema = semantics_.schema_of(step.op);
  if (!schema) throw Unsupported{step.op->full_name() + " has no meaning here"};
  const Schema& newest = schema->native ? schema_history(step.op).back() : *schema;
  if (schema->native) world_.path.assume(world_.opset >= schema_history(step.op)[0].since);
  Scalars scalars;
  for (const Term& term : call.operands) {
    const auto later = std::span(call.operands).subspan(&term - call.operands.data() + 1);
    const auto is_required = [](const Term& each) { return !each.is_spread() && !each.optional; };
    const Formal* formal = (schema->input(step.inputs.size()) || !call.op ? *schema : newest)
                               .input(step.inputs.size());
    if (term.is_spread()) spread(term, std::ranges::count_if(later, is_required), step);
    if (!term.is_spread()) step.inputs.push_back(operand(term, formal, scalars));
  }
  for (const Array* number : scalars) world_.path.assume(leaves_shape_alone(*number, step));
  add_attributes(call, step);
  if (!call.op) move_attributes(call, step);
  return step;
}

/// With `is_read`, one that is left out reads as its default, so that is just one more value.
Sym Original::any_attribute(const AttributeSpec& spec, const Step& step, bool is_read) {
  CasePath& path = world_.path;
  const bool is_implied = is_read && has_implied_default(step.op, spec.name);
  if (!spec.required && !spec.fallback && !is_implied && path.fork(2) == 0) return {};
  if (names_element_type(spec.name) && spec.kind == AttributeKind::integer)
    return Sym::of(world_.new_type());
  switch (spec.kind) {
    case AttributeKind::integer: return Sym::integer(any_int64(path));
    case AttributeKind::string: return {Sym::Kind::text, path.fresh_integer()};
    case AttributeKind::real:
      return real_of(path.fresh(real_sort(world_, ElementType::float64)), ElementType::float64);
    case AttributeKind::tensor: {
      Array& array = any_array(world_, world_.new_type());
      path.assume(equal(array.rank, 1) && equal(array.dims.back(), 1));
      return array.is_constant = true, Sym::of(&array);
    }
    case AttributeKind::integers: {
      Exprs numbers;
      for (size_t length = path.fork(bound + (spec.name == "pads" ? 2 : 1)); length > 0; --length)
        numbers.push_back(any_int64(path));
      return Sym::integers(numbers);
    }
    default: throw Unsupported{"the attribute " + spec.name + " has no meaning here"};
  }
}

void Original::add_attributes(const Term& call, Step& step) {
  const Schema& schema = *semantics_.schema_of(step.op);
  Bound* rest = call.rest_slot >= 0 ? &bindings_[call.rest_slot] : nullptr;
  for (const AttributeTerm& term : call.attributes) {
    const std::string name(term.name.view());
    const AttributeSpec* spec = schema.attribute(name);
    if (!call.op && moved_attribute(step.op, name)) continue;
    if (!spec && original_default(step.op, name))
      throw Unsupported{"the attribute " + name + " has no meaning here"};
    const bool is_known = term.value.kind == Part::known && term.value.slot >= 0;
    Sym value;
    if (term.value.kind == Part::literal) {
      if (!spec) throw DeadEnd{};
      const bool is_type = names_element_type(name) && term.value.literal.integer();
      value = from_datum(
          world_, is_type ? static_cast<ElementType>(term.value.literal.integer().value_or(0))
                          : term.value.literal);
      if (spec->kind == AttributeKind::integers && !value.items) value = Sym::list({value});
      world_.has_skipped |= term.value.approximate && world_.arithmetic == Arithmetic::opaque;
      if (spec->kind == AttributeKind::tensor ||
          (term.value.approximate && world_.arithmetic != Arithmetic::real))
        throw Unsupported{"the attribute " + name + " has no meaning here"};
    } else if (spec) {
      const Bound* earlier =
          is_known && bindings_[term.value.slot].is_set ? &bindings_[term.value.slot] : nullptr;
      const bool is_reused = earlier && !earlier->is_constant && !earlier->value.items &&
                             earlier->value.is(Sym::Kind::integer) &&
                             spec->kind == AttributeKind::integer && !names_element_type(name);
      value = is_reused ? earlier->value : any_attribute(*spec, step, is_known);
    }
    if (is_known) set(term.value.slot, value);
    if (is_known && value.array)
      bindings_[term.value.slot].is_constant = bindings_[term.value.slot].is_data = true;
    if (!value.is(Sym::Kind::absent)) step.attributes[name] = value;
  }
  if (rest && rest->is_set) {
    if (rest->op != step.op) throw Unsupported{"two operators share their attributes"};
    return step.attributes.insert(rest->rest.begin(), rest->rest.end());
  }
  if (rest) *rest = {.is_set = true, .op = step.op};
  for (const AttributeSpec& spec : schema.attributes) {
    if (call.attribute(spec.name) || moved_attribute(step.op, spec.name) || !call.has_rest())
      continue;
    const Sym value = any_attribute(spec, step, false);
    if (value.is(Sym::Kind::absent)) continue;
    step.attributes[spec.name] = value;
    if (rest) rest->rest[spec.name] = value;
  }
}

/// An `@op` sees a node as it is written, and an older opset writes some inputs as attributes.
void Original::move_attributes(const Term& call, Step& step) {
  for (const MovedAttribute& moved : moved_attributes(step.op)) {
    const std::string name(moved.attribute);
    const AttributeTerm* term = call.attribute(name);
    const bool has_input = moved.input < step.inputs.size() && step.inputs[moved.input];
    const bool may_have =
        moved.input_since > first_proved_opset && !has_input && (term || call.has_rest());
    if (has_input) world_.path.assume(world_.opset >= moved.input_since);
    Sym value;
    if (may_have && world_.path.fork(2) == 1) {
      world_.path.assume(world_.opset < moved.input_since);
      value = any_attribute({name, moved.kind, true}, step, true);
      step.inputs.resize(std::max(step.inputs.size(), moved.input + 1));
      step.inputs[moved.input] =
          leaves_.emplace_back(&array_of(world_, value, world_.new_type(only(moved.type))));
      leaves_.back()->written = value;
      if (!term && call.rest_slot >= 0) bindings_[call.rest_slot].rest[name] = value;
    }
    if (term && term->value.kind == Part::known) set(term->value.slot, value);
    if (term && term->value.kind == Part::literal)
      throw Unsupported{"the attribute " + name + " has no meaning here"};
  }
}

}  // namespace rewrite::proof
