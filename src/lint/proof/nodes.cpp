#include "src/lint/proof/nodes.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/decode.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/lint/proof/meanings.h"
#include "src/lint/proof/reals.h"

namespace rewrite::proof {
namespace {

constexpr int deepest_body = 8;
constexpr int64_t largest_written_tensor = 1 << 16;

[[noreturn]] void lack_meaning(const Step& step, std::string_view detail = "") {
  throw Unsupported{fmt::format("{}{} has no meaning here", step.op->full_name(), detail)};
}

const Declaration* declaration_of(const Operator* op, const Declarations& declarations) {
  const auto found =
      std::ranges::find(declarations, op, [](const auto& each) { return each->schema.op; });
  return found == declarations.end() ? nullptr : found->get();
}

bool is_same_value(World& world, const Sym& a, const Sym& b) {
  if (a.is(Sym::Kind::absent) || b.is(Sym::Kind::absent) || a.array || b.array)
    return a.kind == b.kind && a.array == b.array;
  return world.path.follows(are_equal(world, a, b).term);
}

/// Whether its formula is worth the solver's while where elements are otherwise opaque.
bool counts_sizes(const Step& step, TypeVariable& type) {
  const TypeSet plain = only(ElementType::int64) | only(ElementType::boolean);
  return plain.includes(type.types()) && std::ranges::all_of(step.inputs, [&](const Array* input) {
           return !input || plain.includes(input->type->types());
         });
}

Sym opaque_result(World& world, const Step& step, TypeVariable& type,
                  const std::vector<Sym>& elements, const std::vector<Sym>& attributes) {
  if (has_trait(step.op, Trait::casts) && step.inputs[0]->type->token() == type.token())
    return elements[0];
  world.has_hidden_arithmetic = true;
  Exprs arguments;
  Expr valid;
  for (const Sym& each : elements) {
    arguments.push_back(each.is(Sym::Kind::boolean) ? as_integer(each) : each.term);
    valid = valid && each.valid;
  }
  if (arguments.size() == 2 && has_trait(step.op, Trait::commutative))
    arguments = {smaller_of(arguments[0], arguments[1]), larger_of(arguments[0], arguments[1])};
  for (const Array* input : step.inputs) arguments.emplace_back(input ? input->type->token() : 0);
  arguments.emplace_back(type.token());
  for (const Sym& each : attributes) {
    if (each.is_number() || each.is(Sym::Kind::text))
      arguments.push_back(each.is(Sym::Kind::real) ? real_term(world, each, each.format)
                                                   : each.term);
  }
  const Expr code = Expr::applied(step.op->name, arguments, Z3(mk_int_sort));
  return stored_as(world, {.kind = Sym::Kind::code, .term = code, .valid = valid, .type = &type},
                   type);
}

/// An input stands for its element, and those of a variadic one for a list.
Sym formula_at(const Meaning& meaning, const Step& step, Evaluator in, TypeVariable& type,
               const Index& index) {
  World& world = in.world;
  const bool broadcasts = has_trait(step.op, Trait::broadcasts);
  std::vector<Sym> elements;
  for (Array* input : step.inputs) {
    const bool is_scalar = !broadcasts && !elements.empty();
    elements.push_back(!input       ? Sym()
                       : is_scalar  ? element_at(world, *input, {})
                       : broadcasts ? broadcast_at(world, *input, index)
                                    : element_at(world, *input, index));
  }
  if (world.arithmetic == Arithmetic::opaque && !counts_sizes(step, type)) {
    std::vector<Sym> attributes;
    for (const std::string& name : meaning.attributes) attributes.push_back(in.names[name]);
    std::erase_if(elements, [](const Sym& each) { return each.is(Sym::Kind::absent); });
    return opaque_result(world, step, type, elements, attributes);
  }
  for (size_t i = 0; i < meaning.inputs.size(); ++i)
    in.names[meaning.inputs[i]] = meaning.is_variadic   ? Sym::list(elements)
                                  : i < elements.size() ? elements[i]
                                                        : Sym();
  return stored_as(world, in.value(meaning.each.value()), type);
}

}  // namespace

const Schema* Semantics::schema_of(const Operator* op) const {
  const Declaration* declared = declaration_of(op, declarations_);
  return declared ? &declared->schema : op->domain.empty() ? onnx_schema(op, opset_) : nullptr;
}

bool Semantics::is_complete(const Step& step) const {
  const Schema* schema = schema_of(step.op);
  if (!schema) lack_meaning(step);
  for (size_t i = 0; i < std::max(schema->inputs.size(), step.inputs.size()); ++i) {
    const Formal* formal = schema->input(i);
    const bool is_given = i < step.inputs.size() && step.inputs[i];
    if (formal && formal->arity != Formal::Arity::optional && !is_given) return false;
  }
  return std::ranges::all_of(schema->attributes, [&](const AttributeSpec& spec) {
    return !spec.required || step.attributes.contains(spec.name);
  });
}

Array& Semantics::from_tensor(const Tensor& tensor) {
  if (!tensor.is_readable() || tensor.size() > largest_written_tensor)
    throw Unsupported{"a constant cannot be read"};
  const Datum numbers = Datum::of(tensor, false);
  std::vector<Sym> elements;
  for (const Datum& number : numbers.elements()) elements.push_back(from_datum(world_, number));
  return array_of(world_, std::move(elements), {tensor.dims.begin(), tensor.dims.end()},
                  world_.new_type(only(tensor.type)));
}

Sym Semantics::from_attribute(const Attribute& attribute) {
  return attribute.tensor() ? Sym::of(&from_tensor(*attribute.tensor()))
                            : from_datum(world_, Datum::of(attribute));
}

Sym Semantics::attribute_of(const Step& step, const std::string& name) {
  if (const auto given = step.attributes.find(name); given != step.attributes.end())
    return given->second;
  const AttributeSpec* spec = schema_of(step.op)->attribute(name);
  return spec && spec->fallback ? from_attribute(*spec->fallback) : Sym();
}

void Semantics::require(const Expr& condition, const Step& step, Duty duty) {
  if (duty == Duty::assume) return world_.path.assume(condition);
  world_.path.prove(condition, fmt::format("the new {} can run", step.op->full_name()));
}

/// The engine makes no node whose types do not fit, so in a replacement too they are assumed.
std::map<std::string, TypeVariable*> Semantics::unite_types(const Step& step) {
  std::map<std::string, TypeVariable*> variables;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!step.inputs[i]) continue;
    const Formal* formal = schema_of(step.op)->input(i);
    if (!formal && moved_attributes(step.op).empty()) throw DeadEnd{};
    TypeVariable& type = *step.inputs[i]->type;
    type.narrow(formal ? formal->types : only(ElementType::int64));
    if (formal && !formal->type_variable.empty())
      variables.try_emplace(formal->type_variable, &type).first->second->unite(type);
  }
  return variables;
}

void Semantics::apply(Step& step, size_t output_count, Duty duty) {
  if (!is_complete(step)) throw DeadEnd{};
  if (const Meaning* meaning = meaning_of(step.op)) {
    apply_meaning(*meaning, step, output_count, duty);
  } else {
    apply_body(step, output_count, duty);
  }
}

void Semantics::apply_meaning(const Meaning& meaning, Step& step, size_t output_count, Duty duty) {
  const Formal& result = *schema_of(step.op)->output(0);
  if (output_count > 1 && result.arity != Formal::Arity::variadic)
    lack_meaning(step, "'s second output");
  const std::map<std::string, TypeVariable*> variables = unite_types(step);
  Evaluator in(world_, meaning_functions());
  for (const auto& [name, given] : step.attributes) {
    if (std::ranges::count(meaning.attributes, name) == 0 &&
        !is_same_value(world_, given, attribute_of({step.op}, name)))
      lack_meaning(step, "'s attribute " + name);
  }
  for (const std::string& name : meaning.attributes) in.names[name] = attribute_of(step, name);
  std::vector<Sym> tensors;
  for (Array* input : step.inputs) tensors.push_back(Sym::of(input));
  for (size_t i = 0; i < meaning.inputs.size(); ++i)
    in.names[meaning.inputs[i]] = meaning.is_variadic  ? Sym::list(tensors)
                                  : i < tensors.size() ? tensors[i]
                                                       : Sym();
  in.names["outputs"] = Sym::integer(output_count);
  const auto variable = variables.find(result.type_variable);
  TypeVariable& type = meaning.type                                  ? *in.value(*meaning.type).type
                       : variable != variables.end()                 ? *variable->second
                       : result.types.sole() != ElementType::unknown ? world_.new_type(result.types)
                                                                     : *step.inputs[0]->type;
  type.narrow(result.types);
  in.names["T"] = Sym::of(type);
  // Only its types can keep an operator on opaque elements from running.
  const bool needs_numbers = meaning.each && !meaning.where.empty() &&
                             has_trait(step.op, Trait::broadcasts) &&
                             world_.arithmetic == Arithmetic::opaque && !counts_sizes(step, type) &&
                             (type.types() & types_where(is_integer)) != TypeSet();
  world_.has_skipped |= needs_numbers;
  if (needs_numbers && duty == Duty::prove) throw Unsupported{"it divides integers"};
  for (const Statement& line : needs_numbers ? std::span<const Statement>() : meaning.where) {
    if (line.is_let()) in.names[std::string(line.name.view())] = in.raw(line.expression);
    if (!line.is_let()) require(in.holds(line.expression), step, duty);
  }
  for (Sym& named : in.names | std::views::values) {
    if (world_.path.follows(named.wholly_valid())) named = named.as_valid();
  }
  for (size_t output = 0; output < output_count; ++output) {
    in.names["output"] = Sym::integer(output);
    Array& array = *step.outputs.emplace_back(&world_.new_array(type, {}, {}));
    array.producer = step.op;
    if (meaning.each) {
      const auto [whole, fits] =
          broadcast_of(std::span(step.inputs)
                           .first(has_trait(step.op, Trait::broadcasts) ? step.inputs.size() : 1));
      require(fits, step, duty);
      array.rank = whole.rank;
      array.dims = whole.dims;
      array.element = [&meaning, step, in, &type](const Index& index) {
        return formula_at(meaning, step, in, type, index);
      };
      continue;
    }
    const Sym shape = in.value(meaning.shape.value());
    require(shape.wholly_valid(), step, duty);
    for (const Sym& size : shape.elements()) array.dims.push_back(as_integer(size));
    array.rank = array.dims.size();
    if (world_.is_in_original && std::ssize(array.dims) > bound) throw DeadEnd{};
    if (!meaning.element) array.reshaped = step.inputs[0];
    array.element = [&meaning, &array, in, &type](const Index& index) {
      if (array.reshaped) return element_in_order(in.world, *array.reshaped, index, array.dims);
      Evaluator own = in;
      own.names["i"] = Sym::integers(index);
      return stored_as(in.world, own.value(meaning.element.value()), type);
    };
  }
}

/// The FunctionProto of a pack's definition or of ONNX's, or nothing.
std::string Semantics::body_of(const Step& step, size_t output_count) {
  if (const Declaration* declared = declaration_of(step.op, declarations_))
    return declared->definitions.empty() ? "" : declared->definitions[0];
  Model model;
  Node& node = *model.new_node(step.op, {}, model.graph);
  for (Array* input : step.inputs) {
    node.inputs.push_back(input ? model.new_value("input", model.graph) : nullptr);
    if (input) node.inputs.back()->facts.type = world_.settle(*input->type);
  }
  while (node.outputs.size() < output_count) model.add_output(node, "output");
  for (const auto& [name, given] : step.attributes) {
    const std::optional<Datum> datum = to_datum(world_, given);
    const AttributeSpec* spec = schema_of(step.op)->attribute(name);
    if (const auto attribute =
            datum && spec ? to_attribute(name, *datum, spec->kind) : std::nullopt)
      node.attributes.push_back(*attribute);
  }
  return onnx_function_body(node, *schema_of(step.op), opset_);
}

void Semantics::apply_body(Step& step, size_t output_count, Duty duty) {
  unite_types(step);
  std::string bytes = body_of(step, output_count);
  if (bytes.empty() || depth_ == deepest_body) lack_meaning(step);
  Model model;
  const Function function = decode_function(model, Bytes::own(std::move(bytes)));
  HashMap<const Value*, Array*> arrays;
  for (size_t i = 0; i < function.body->inputs.size(); ++i)
    arrays[function.body->inputs[i].value] = i < step.inputs.size() ? step.inputs[i] : nullptr;
  const auto array_for = [&](const Value* value) {
    return !value ? nullptr : value->constant ? &from_tensor(*value->constant) : arrays[value];
  };
  std::map<std::string, Sym> unread = step.attributes;
  const auto given = [&](const Attribute& attribute) {
    const auto* reference = attribute.get<Attribute::Reference>();
    if (!reference) return from_attribute(attribute);
    const std::string name(reference->name);
    unread.erase(name);
    const auto fallback = std::ranges::find(function.attribute_defaults, name, &Attribute::name);
    return step.attributes.contains(name) || fallback == function.attribute_defaults.end()
               ? attribute_of(step, name)
               : from_attribute(*fallback);
  };
  // The definition of a kernel passes over inputs that are absent.
  const Declaration* declared = declaration_of(step.op, declarations_);
  const bool describes_kernel = declared && !declared->stored;
  ++depth_;
  const bool is_in_original = std::exchange(world_.is_in_original, false);
  for (const Node* node : sorted_nodes(*function.body)) {
    Step inner{node->op};
    for (const Attribute& attribute : node->attributes) {
      if (const Sym value = given(attribute); !value.is(Sym::Kind::absent))
        inner.attributes[attribute.name] = value;
    }
    std::ranges::transform(node->inputs, std::back_inserter(inner.inputs), array_for);
    if (node->op->is("Constant") && inner.attributes.size() == 1) {
      const auto& [name, value] = *inner.attributes.begin();
      const ElementType type =
          name.starts_with("value_int") ? ElementType::int64 : ElementType::float32;
      inner.outputs = {value.array ? value.array
                                   : &array_of(world_, value, world_.new_type(only(type)))};
    } else if (describes_kernel && inner.inputs.size() == 2 && !inner.inputs[1]) {
      inner.outputs = {inner.inputs[0]};
    } else {
      apply(inner, node->outputs.size(), duty);
    }
    for (size_t i = 0; i < inner.outputs.size(); ++i) arrays[node->outputs[i]] = inner.outputs[i];
  }
  --depth_;
  world_.is_in_original = is_in_original;
  // A body that ONNX writes for the node at hand has its attributes built in.
  for (const auto& [name, value] : unread) {
    if (!to_datum(world_, value)) lack_meaning(step, "'s attribute " + name);
  }
  if (output_count > function.body->outputs.size()) lack_meaning(step, "'s second output");
  for (size_t i = 0; i < output_count; ++i)
    step.outputs.push_back(array_for(function.body->outputs[i].value));
  for (Array* output : step.outputs) {
    if (std::ranges::count(step.inputs, output) == 0) output->producer = step.op;
  }
}

}  // namespace rewrite::proof
