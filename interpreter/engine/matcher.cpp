#include "interpreter/engine/matcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "interpreter/codec/print.h"
#include "interpreter/engine/guards.h"
#include "interpreter/engine/literals.h"
#include "interpreter/engine/partners.h"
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
/// For all the further roots of one match together.
constexpr int max_partners = 2048;
constexpr int64_t steps_per_partner = 1000;
/// A shorter range of lengths is as quickly tried as ruled out.
constexpr size_t shortest_probed_range = 8;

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

void Matcher::start(const Rule& rule, Node& root, std::vector<Miss>* misses) {
  match_.rule = &rule;
  match_.roots.assign(1, &root);
  match_.absorbed = nullptr;
  cut_ = nullptr;
  given_roots_ = {};
  probe_.reset();
  partners_left_ = max_partners;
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
}

bool Matcher::match(const Rule& rule, Node& root, Accept accept, std::vector<Miss>* misses) {
  if (rule.siblings) return match_siblings(rule, root, accept, misses);
  start(rule, root, misses);
  return roots(0, [&] { return passes_guards() && accept(match_); });
}

bool Matcher::match_at(const Rule& rule, Node& root, const Cut& cut, Accept accept) {
  start(rule, root, nullptr);
  cut_ = &cut;
  match_.absorbed = cut.absorbed;
  return roots(0, [&] { return passes_guards() && accept(match_); });
}

bool Matcher::match_roots(const Rule& rule, std::span<Node* const> nodes, Accept accept) {
  start(rule, *nodes[0], nullptr);
  given_roots_ = nodes;
  return roots(0, [&] { return passes_guards() && accept(match_); });
}

bool Matcher::passes_guards() {
  steps_left_ -= std::ssize(match_.rule->where);
  if (probe_) {
    probe_ = *probe_ || may_pass(match_, model_);
    return false;
  }
  const bool explain = misses_ != nullptr;
  return passes(check_operands(match_, explain)) &&
         passes(check_conditions(match_, model_, explain));
}

bool Matcher::passes(std::optional<Miss> refusal) {
  if (refusal && misses_ && misses_->size() < 20000) misses_->push_back(std::move(*refusal));
  return !refusal;
}

bool Matcher::roots(size_t index, Next next) {
  const Rule& rule = *match_.rule;
  // The graph of a test's `expect` has one root, and no list of them.
  if (index >= std::max<size_t>(rule.roots.size(), 1) || (index > 0 && probe_)) return next();
  const Line& root = index == 0 ? rule.root() : rule.match[rule.roots[index].line];
  const auto match_line = [&] {
    return line(root, root.term, nullptr, nullptr, {nullptr, 0},
                [&] { return roots(index + 1, next); });
  };
  if (index == 0) return match_line();
  const std::vector<Node*> partners =
      given_roots_.empty() ? find_partners(match_, rule.roots[index].links, Reach::nearest)
                           : std::vector{given_roots_[index]};
  for (size_t i = 0; i < partners.size() && partners_left_-- > 0; ++i) {
    steps_left_ += steps_per_partner;
    match_.roots.push_back(partners[i]);
    if (match_line()) return true;
    match_.roots.pop_back();
  }
  return partners.empty() &&
         miss(root.term.span, [] { return "no other node beside it has this form"; });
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
  const Line* definition = match_.rule->definition_of(term);
  if (!value || !definition || match_.bindings[term.slot].bound)
    return bind(term, term.slot, {.value = value, .reads = Reads::tensor}, next);
  return line(*definition, definition->term,
              &*std::ranges::find(definition->outputs, term.slot, &Term::slot), value, place, next);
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
  const Variable& variable = match_.rule->variables[term.slot];
  const bool is_list = variable.type.depth > (variable.gathered ? 1 : 0);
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
  Node* node = wanted ? value->producer : match_.roots.back();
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
  if (node.invalid && node.has_reference())
    return miss(call.name, [] { return "each call of the function gives it other attributes"; });
  if ((rule.once || rule.is_tuned()) && std::ranges::count(node.made_by, rule.id) > 0)
    return miss(call.name, [] { return "this rule made the node, and applies once"; });
  if (node.kept && &node == match_.roots.back())
    return miss(call.name, [] { return "the node is kept"; });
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
  if (first.kind == Kind::anything || first.kind == Kind::absent) {
    // Nothing would stand for this output of a root.
    if (value && value->is_read() &&
        (first.kind == Kind::absent ||
         (value->producer == match_.roots.back() && !match_.rule->message)))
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
  if (cut_ && place.depth == 1) {
    const Term& before = call.operands[0];
    return bind(before, before.slot, {.values = cut_->before, .reads = Reads::tensors}, [&] {
      return sequence(call, std::span(call.operands).subspan(1), cut_->rest, place, next);
    });
  }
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
  if (const Line* definition = match_.rule->definition_of(first); definition && !known) {
    // The first of them leads to the node whose outputs they are.
    return !values.empty() && values[0] &&
           line(*definition, definition->term, &first, values[0], place,
                [&] { return sequence(call, terms, values, place, next); });
  }
  const size_t most = known ? std::min(known->values.size(), values.size()) : values.size();
  return lengths(call, terms, values, place, known || terms.size() == 1 ? most : 0, most, next);
}

bool Matcher::lengths(const Term& call, std::span<const Term> terms, Values values, Place place,
                      size_t least, size_t most, Next next) {
  // An explanation needs a guard to refuse, so there only what would take too long is passed over.
  const bool may_probe =
      !probe_ && values.size() > (misses_ ? wide_inputs * wide_inputs : wide_inputs);
  if (may_probe && most - least >= shortest_probed_range) {
    const size_t middle = least + (most - least) / 2;
    const bool keeps_first = misses_ && least == 0;
    return (keeps_first || may_have_length(terms, values.size(), least, most, next)) &&
           (lengths(call, terms, values, place, least, middle, next) ||
            lengths(call, terms, values, place, middle + 1, most, next));
  }
  for (size_t count = least; count <= most; ++count) {
    take_step();
    ++progress_;
    const bool matched =
        bind(terms[0], terms[0].slot, {.values = values.first(count), .reads = Reads::tensors},
             [&] { return sequence(call, terms.subspan(1), values.subspan(count), place, next); });
    --progress_;
    if (matched) return true;
  }
  return false;
}

bool Matcher::may_have_length(std::span<const Term> terms, size_t total, size_t least, size_t most,
                              Next next) {
  const Term& before = terms.front();
  const Term& after = terms.back();
  const auto is_plain_spread = [&](const Term& term) {
    return term.is_spread() && (term.slot < 0 || (!match_.rule->variables[term.slot].repeated &&
                                                  !match_.rule->definition_of(term)));
  };
  if (match_.rule->where.empty() || std::ranges::count_if(terms, &Term::is_spread) != 2 ||
      !is_plain_spread(before) || !is_plain_spread(after))
    return true;
  const Dim length = Dim::between(static_cast<int64_t>(least), static_cast<int64_t>(most));
  // Optional inputs in the middle may lie past the end, which leaves none after them.
  const Dim others = larger(static_cast<int64_t>(total + 2) - std::ssize(terms) - length, 0);
  probe_ = false;
  bind(before, before.slot, {.datum = length, .reads = Reads::count},
       [&] { return bind(after, after.slot, {.datum = others, .reads = Reads::count}, next); });
  return std::exchange(probe_, std::nullopt).value_or(true);
}

}  // namespace rewrite
