#include "interpreter/engine/matcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "interpreter/codec/print.h"
#include "interpreter/engine/guards.h"
#include "interpreter/engine/literals.h"
#include "interpreter/engine/signature.h"
#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

using Kind = Term::Kind;
using Reads = Binding::Reads;

constexpr int64_t max_steps = 200'000;
/// A node with many inputs earns the steps to try each of them.
constexpr int64_t steps_per_input = 64;
constexpr size_t max_permuted_inputs = 4;

std::string origin_of(const Value* value) {
  if (!value) return "the input is absent";
  if (value->producer)
    return fmt::format("\"{}\" comes from {}", value->name, value->producer->op->full_name());
  if (value->constant)
    return fmt::format("\"{}\" is the constant {}", value->name, print_tensor(*value->constant, 8));
  return fmt::format("\"{}\" is a graph input", value->name);
}

bool same_binding(const Binding& a, const Binding& b) {
  if (a.reads == Reads::tensor) return a.value == b.value;
  if (a.reads == Reads::tensors) return std::ranges::equal(a.values, b.values);
  if (a.value && b.value) return compare(*a.value->constant, *b.value->constant) == 0;
  if (a.attribute && b.attribute && a.attribute->same_value(*b.attribute)) return true;
  const Datum left = a.read();
  const Datum right = b.read();
  if (!left.is_absent() || !right.is_absent()) return are_equal(left, right) == true;
  return std::ranges::is_permutation(a.rest, b.rest, [](const Attribute* x, const Attribute* y) {
    return x->name == y->name && x->same_value(*y);
  });
}

}  // namespace

bool Matcher::match(const Rule& rule, Node& root, Accept accept, std::vector<Miss>* misses) {
  match_.rule = &rule;
  match_.root = &root;
  match_.nodes.clear();
  match_.calls.clear();
  // Backtracking has unbound all but those of the last match that was taken, and each `let`.
  for (Binding& binding : match_.bindings) {
    if (binding.bound) binding = {};
  }
  match_.bindings.resize(rule.variables.size());
  misses_ = misses;
  steps_left_ = max_steps;
  widest_ = 0;
  progress_ = 0;
  return line(rule.root(), rule.root().term, nullptr, nullptr, {nullptr, 0}, [&] {
    steps_left_ -= std::ssize(rule.where);
    std::optional<Miss> refusal = check_guards(match_, opset_, misses_ != nullptr);
    if (refusal && misses_ && misses_->size() < 20000) misses_->push_back(std::move(*refusal));
    return !refusal && accept(match_);
  });
}

bool Matcher::bind(const Term& term, int slot, Binding&& binding, Next next) {
  if (slot < 0) return next();
  Binding& current = match_.bindings[slot];
  if (current.bound) {
    if (same_binding(current, binding)) return next();
    return miss(term.span, [&] {
      return fmt::format("{} is {} here, but {} elsewhere", match_.rule->variables[slot].name(),
                         binding.read().text(), current.read().text());
    });
  }
  current = std::move(binding);
  current.bound = true;
  if (next()) return true;
  current = {};
  return false;
}

bool Matcher::admits(const Term& call, const Operator* op) {
  std::vector<std::optional<bool>>& known = admitted_[&call];
  if (op->index >= known.size()) known.resize(op->index + 1);
  if (!known[op->index]) known[op->index] = admits_operator(*match_.rule, call.slot, op);
  return known[op->index] == true;
}

void Matcher::take_step() {
  if (--steps_left_ < 0) {
    throw PackError(match_.rule->root().term.span, "limit",
                    fmt::format("rule {} backtracks past the limit of {} steps at {}",
                                match_.rule->id, max_steps, match_.root->describe()));
  }
}

bool Matcher::term(const Term& term, Value* value, Place place, Next next) {
  take_step();
  if (value) value->watch_depth = std::max<uint16_t>(value->watch_depth, place.depth);
  switch (term.kind) {
    case Kind::tensor: return tensor(term, value, place, next);
    case Kind::known: return known(term, value, place, next);
    case Kind::literal: return literal(term, value, place, next);
    case Kind::absent:
      return value ? miss(term.span,
                          [&] {
                            return fmt::format(
                                "the input \"{}\" is there, and the pattern leaves it out",
                                value->name);
                          })
                   : next();
    case Kind::choice:
      return std::ranges::any_of(
          term.operands, [&](const Term& each) { return this->term(each, value, place, next); });
    case Kind::call: {
      static const Term first_output{.kind = Kind::anything};
      if (!value || !value->producer || (term.op && term.op != value->producer->op) ||
          value->producer->outputs[0] != value) {
        return miss(term.name, [&] {
          return fmt::format("{}, and is not the output of {}", origin_of(value), term.name.view());
        });
      }
      return call(term, {&first_output, 1}, *value->producer, place.depth, next);
    }
    default: return next();
  }
}

bool Matcher::tensor(const Term& term, Value* value, Place place, Next next) {
  if (!value && !term.optional)
    return miss(term.span, [&] { return fmt::format("{} is absent", term.name.view()); });
  const int defined_by = match_.rule->variables[term.slot].line;
  if (!value || defined_by < 0 || match_.bindings[term.slot].bound)
    return bind(term, term.slot, {.value = value, .reads = Reads::tensor}, next);
  const Line& definition = match_.rule->match[defined_by];
  return line(definition, definition.term,
              &*std::ranges::find(definition.outputs, term.slot, &Term::slot), value, place, next);
}

bool Matcher::known(const Term& term, Value* value, Place place, Next next) {
  if (!value && term.optional) return bind(term, term.slot, {}, next);
  if (!value || !value->constant)
    return miss(term.span, [&] {
      return fmt::format("{} must be a constant, but {}", term.name.view(), origin_of(value));
    });
  // Indices, axes and shapes keep their rank; other data of one element is a number.
  const Schema* schema = catalog_.schema(place.reader->op);
  const auto position =
      std::ranges::find(place.reader->inputs, value) - place.reader->inputs.begin();
  const Formal* formal =
      schema && position < std::ssize(place.reader->inputs) ? schema->input(position) : nullptr;
  const bool is_list = match_.rule->variables[term.slot].type.depth > 0;
  const bool as_number = !is_list && (value->constant->dims.empty() ||
                                      (formal && formal->types.contains(ElementType::float32)));
  return bind(term, term.slot, {.value = value, .as_number = as_number, .reads = Reads::constant},
              next);
}

bool Matcher::literal(const Term& term, const Value* value, Place place, Next next) {
  if (!value || !value->constant || !matches_constant(term, *value->constant)) {
    return miss(term.span, [&] {
      return fmt::format("{}, and is not {}", origin_of(value), term.span.view());
    });
  }
  if (!term.literal.list() && !acts_as_scalar(*place.reader, *value)) {
    return miss(term.span, [&] {
      return fmt::format("{}, which may change the shape by broadcasting", origin_of(value));
    });
  }
  return next();
}

bool Matcher::line(const Line& line, const Term& term, const Term* wanted, Value* value,
                   Place place, Next next) {
  const auto bound = [&] {
    return wanted && !wanted->is_spread()
               ? bind(*wanted, wanted->slot, {.value = value, .reads = Reads::tensor}, next)
               : next();
  };
  if (wanted && wanted->is_spread())
    value->watch_depth = std::max<uint16_t>(value->watch_depth, place.depth);
  if (wanted && !wanted->is_spread() && line.outputs.size() == 1)
    return this->term(term, value, place, bound);
  if (term.kind == Kind::choice) {
    return std::ranges::any_of(term.operands, [&](const Term& each) {
      return this->line(line, each, wanted, value, place, next);
    });
  }
  Node* node = wanted ? value->producer : match_.root;
  if (!node || (term.op && term.op != node->op)) {
    return wanted && miss(term.name, [&] {
             return fmt::format("{}, and is not an output of {}", origin_of(value),
                                term.name.view());
           });
  }
  return call(term, line.outputs, *node, place.depth, bound);
}

bool Matcher::is_matchable(const Term& call, size_t named_outputs, const Node& node) {
  const Rule& rule = *match_.rule;
  if (rule.message) return true;
  if (node.kept && &node == match_.root) return miss(call.name, [] { return "the node is kept"; });
  if (node.invalid && rule.numerics != Numerics::lossy)
    return miss(call.name, [&] {
      return node.describe() + " breaks its operator's rules, so it is left alone";
    });
  if (node.op->domain.empty() && !catalog_.schema(node.op))
    return miss(call.name, [&] { return node.op->name + " is not known in this opset"; });
  if (const std::string_view name = legacy_switch(node, opset_);
      !name.empty() && !call.attribute(name))
    return miss(call.name, [&] {
      return fmt::format("in opset {}, {} changes what it does, so the pattern must name that",
                         opset_, name);
    });
  if (named_outputs == 1 && is_switched_by_outputs(node))
    return miss(call.name, [] { return "its further outputs put it in training mode"; });
  return call.op || catalog_.is_pure(node) ||
         miss(call.name, [&] { return node.op->full_name() + " is matched only by name"; });
}

bool Matcher::call(const Term& call, std::span<const Term> output_terms, Node& node, int depth,
                   Next next) {
  // Only an explanation needs the guard itself to refuse.
  if ((!call.op && !misses_ && !admits(call, node.op)) ||
      !is_matchable(call, output_terms.size(), node))
    return false;
  if (const size_t width = std::max(node.inputs.size(), node.outputs.size()); width > widest_) {
    steps_left_ += steps_per_input * static_cast<int64_t>(width - std::exchange(widest_, width));
  }
  match_.nodes.push_back(&node);
  match_.calls.push_back(&call);
  progress_ += 100;
  const auto after_operator = [&] {
    return inputs(call, node, depth, [&] {
      return attributes(call, node, 0,
                        [&] { return outputs(call, output_terms, node.outputs, next); });
    });
  };
  if (call.op
          ? after_operator()
          : bind(call, call.slot, {.datum = node.op->full_name(), .node = &node}, after_operator))
    return true;
  progress_ -= 100;
  match_.nodes.pop_back();
  match_.calls.pop_back();
  return false;
}

bool Matcher::outputs(const Term& call, std::span<const Term> terms, Values values, Next next) {
  if (terms.empty()) {
    const auto read =
        std::ranges::find_if(values, [](const Value* value) { return value && value->is_read(); });
    if (read == values.end()) return next();
    (*read)->blocks_match = true;
    return miss(call.name, [&] {
      return fmt::format("the output \"{}\" is read, and the pattern does not name it",
                         (*read)->name);
    });
  }
  const Term& first = terms[0];
  const auto continue_after = [&](size_t count) {
    return outputs(call, terms.subspan(1), values.subspan(std::min(count, values.size())), next);
  };
  if (first.is_spread()) {
    const bool is_last_spread = std::ranges::none_of(terms.subspan(1), &Term::is_spread);
    for (size_t count = values.size() + 1; count-- > 0;) {
      take_step();
      if (bind(first, first.slot, {.values = values.first(count), .reads = Reads::tensors},
               [&] { return continue_after(count); }))
        return true;
      // Any fewer would also leave this output without a name.
      const size_t unnamed = count + terms.size() - 1;
      if (is_last_spread && unnamed < values.size() && values[unnamed] &&
          values[unnamed]->is_read())
        break;
    }
    return false;
  }
  Value* value = values.empty() ? nullptr : values[0];
  if (first.kind == Kind::anything) {
    // Nothing would stand for this output of the root.
    if (value && value->is_read() && value->producer == match_.root && !match_.rule->message)
      return outputs(call, {}, values, next);
    return continue_after(1);
  }
  if (!value && !first.optional)
    return miss(first.span, [&] { return fmt::format("{} is absent", first.name.view()); });
  return bind(first, first.slot, {.value = value, .reads = Reads::tensor},
              [&] { return continue_after(1); });
}

bool Matcher::attributes(const Term& call, const Node& node, size_t index, Next next) {
  if (index == call.attributes.size()) return other_attributes(call, node, next);
  const AttributeTerm& wanted = call.attributes[index];
  const auto rest = [&] { return attributes(call, node, index + 1, next); };
  if (wanted.value.kind == Kind::anything) return rest();
  const std::string_view name = wanted.name.view();
  Datum value = read_attribute(node, catalog_.schema(node.op), name);
  if (wanted.value.kind == Kind::known)
    return bind(wanted.value, wanted.value.slot,
                {.datum = std::move(value), .attribute = node.attribute(name)}, rest);
  if (matches_attribute(wanted.value, value)) return rest();
  return miss(wanted.name.to(wanted.value.span),
              [&] { return fmt::format("{} is {}", name, value.text()); });
}

bool Matcher::other_attributes(const Term& call, const Node& node, Next next) {
  if (call.rest_slot < 0 && node.attributes.empty()) return next();
  Binding rest{.node = &node};
  for (const Attribute& attribute : node.attributes) {
    if (call.attribute(attribute.name) || (call.op && moved_attribute(node.op, attribute.name)))
      continue;
    if (call.has_rest()) {
      rest.rest.push_back(&attribute);
    } else if (!is_at_default(node, catalog_.schema(node.op), attribute)) {
      return miss(call.name, [&] {
        return fmt::format(
            "{} is {}; an attribute that the pattern does not name must be at its default",
            attribute.name, Datum::of(attribute).text());
      });
    }
  }
  return bind(call, call.rest_slot, std::move(rest), next);
}

Value* Matcher::moved_input(const Node& node, size_t index) {
  Value*& value = moved_inputs_[{&node, index}];
  if (value) return value;
  const MovedAttribute& moved =
      *std::ranges::find(moved_attributes(node.op), index, &MovedAttribute::input);
  if (TensorPtr tensor = moved_constant(node, moved))
    value = catalog_.model().new_constant(moved.attribute, std::move(tensor));
  return value;
}

bool Matcher::inputs(const Term& call, Node& node, int depth, Next next) {
  const Place place{&node, depth + 1};
  std::vector<Value*> arranged;
  // A call of @op sees the node as it is written, so that it can be written back.
  for (const MovedAttribute& moved : moved_attributes(node.op)) {
    if (!call.op || !node.attribute(moved.attribute)) continue;
    if (arranged.empty()) arranged = node.inputs;
    arranged.resize(std::max(arranged.size(), moved.input + 1));
    arranged[moved.input] = moved_input(node, moved.input);
    if (!arranged[moved.input])
      return miss(call.name,
                  [&] { return fmt::format("the type of {} is unknown", moved.attribute); });
  }
  if (sequence(call, call.operands, arranged.empty() ? node.inputs : arranged, place, next))
    return true;
  const size_t count = node.inputs.size();
  if (count < 2 || count > max_permuted_inputs || !has_trait(node.op, Trait::commutative) ||
      node.integer("broadcast", 0) != 0)
    return false;
  std::array<size_t, max_permuted_inputs> order{0, 1, 2, 3};
  std::array<Value*, max_permuted_inputs> permuted{};
  while (std::next_permutation(order.begin(), order.begin() + count)) {
    for (size_t i = 0; i < count; ++i) permuted[i] = node.inputs[order[i]];
    const Values values = Values(permuted).first(count);
    if (!std::ranges::equal(values, node.inputs) &&
        sequence(call, call.operands, values, place, next))
      return true;
  }
  return false;
}

bool Matcher::sequence(const Term& call, std::span<const Term> terms, Values values, Place place,
                       Next next) {
  if (terms.empty()) {
    const auto extra =
        std::ranges::find_if(values, [](const Value* value) { return value != nullptr; });
    return extra == values.end() ? next() : miss(call.name, [&] {
      return fmt::format("it also has the input \"{}\", which the pattern does not name",
                         (*extra)->name);
    });
  }
  const Term& first = terms[0];
  const auto continue_after = [&](size_t count) {
    ++progress_;
    const bool matched = sequence(call, terms.subspan(1),
                                  values.subspan(std::min(count, values.size())), place, next);
    --progress_;
    return matched;
  };
  if (!first.is_spread()) {
    // After a spread, `_` must stand for a real input, or it would match past the end.
    if (values.empty() && first.kind == Kind::anything && !first.optional &&
        std::ranges::any_of(call.operands, &Term::is_spread))
      return false;
    return term(first, values.empty() ? nullptr : values[0], place,
                [&] { return continue_after(1); });
  }
  const Binding* known =
      first.slot >= 0 && match_.bindings[first.slot].bound ? &match_.bindings[first.slot] : nullptr;
  if (const int defined_by = first.slot < 0 ? -1 : match_.rule->variables[first.slot].line;
      defined_by >= 0 && !known) {
    // The first of them leads to the node whose outputs they are.
    const Line& definition = match_.rule->match[defined_by];
    return !values.empty() && values[0] &&
           line(definition, definition.term, &first, values[0], place,
                [&] { return sequence(call, terms, values, place, next); });
  }
  const size_t most = known ? std::min(known->values.size(), values.size()) : values.size();
  for (size_t count = known || terms.size() == 1 ? most : 0; count <= most; ++count) {
    take_step();
    if (bind(first, first.slot, {.values = values.first(count), .reads = Reads::tensors},
             [&] { return continue_after(count); }))
      return true;
  }
  return false;
}

}  // namespace rewrite
