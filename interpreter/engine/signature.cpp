#include "interpreter/engine/signature.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "interpreter/facts/operators.h"
#include "interpreter/language/evaluate.h"

namespace rewrite {
namespace {

constexpr int max_depth = 3;
constexpr size_t max_signed_inputs = 8;
/// Larger constants may be on disk, and are not read for this.
constexpr size_t max_constant_bytes = 4096;
constexpr size_t max_choices = 12;
constexpr size_t half = 4;
/// Features beside the indices of operators.
constexpr uint64_t any_operator = 1U << 30;
constexpr uint64_t any_constant = any_operator + 1;

/// Operators take the first half of the words, and numbers the second.
void insert(Signature& signature, size_t first_word, uint64_t feature, int depth) {
  const uint64_t hash = ((feature ^ feature >> 32) * 4 + depth) * 0x9e3779b97f4a7c15;
  for (const uint64_t bit : {hash >> 56, hash >> 48 & 0xff})
    signature.words[first_word + bit / 64] |= uint64_t{1} << bit % 64;
}

void insert_number(Signature& signature, double number, int depth) {
  insert(signature, half, std::bit_cast<uint64_t>(number + 0.0), depth);
}

/// Whether the first element of this operator's constants goes into a signature.
bool is_sampled(const Operator* op) { return has_trait(op, Trait::broadcasts); }

void add_inputs(Signature& signature, const Node& node, int depth) {
  if (node.inputs.size() > max_signed_inputs) {
    signature.words.fill(~uint64_t{0});
    return;
  }
  for (Value* input : node.inputs) {
    if (!input) continue;
    input->watch_depth = std::max<uint16_t>(input->watch_depth, depth);
    if (input->producer) {
      insert(signature, 0, input->producer->op->index, depth);
      insert(signature, 0, any_operator, depth);
      if (depth < max_depth) add_inputs(signature, *input->producer, depth + 1);
    } else if (input->constant) {
      insert(signature, 0, any_constant, depth);
      if (!input->constant->is_readable() || !is_sampled(node.op)) continue;
      const size_t bytes = input->constant->data.view.size();
      if (bytes > max_constant_bytes)
        std::fill(signature.words.begin() + half, signature.words.end(), ~uint64_t{0});
      if (bytes > 0 && bytes <= max_constant_bytes)
        insert_number(signature, input->constant->real_at(0), depth);
    }
  }
}

/// A node has one of these.
using Choices = std::vector<Signature>;

template <class Combine>
Signature combined(Signature a, const Signature& b, const Combine& operation) {
  std::ranges::transform(a.words, b.words, a.words.begin(), operation);
  return a;
}

/// Leaves out a choice that only adds to another. Too many give way to what they have in common.
void add_choice(Choices& choices, const Signature& added) {
  if (std::ranges::any_of(choices, [&](const Signature& each) { return added.covers(each); }))
    return;
  std::erase_if(choices, [&](const Signature& each) { return each.covers(added); });
  choices.push_back(added);
  if (choices.size() <= max_choices) return;
  choices = {std::reduce(
      choices.begin(), choices.end(), added,
      [](const Signature& a, const Signature& b) { return combined(a, b, std::bit_and()); })};
}

Choices both(const Choices& first, const Choices& second) {
  Choices choices;
  for (const Signature& a : first) {
    for (const Signature& b : second) add_choice(choices, combined(a, b, std::bit_or()));
  }
  return choices;
}

/// Works out what a rule's pattern requires.
class Requirements {
 public:
  explicit Requirements(const Rule& rule) : rule_(rule) {}

  void add_roots(const Term& term, const Operator* root, Choices& all) {
    if (term.kind == Term::Kind::choice) {
      for (const Term& each : term.operands) add_roots(each, root, all);
    } else if (term.op ? term.op == root : admits_operator(rule_, term.slot, root)) {
      for (const Signature& each : of(term, nullptr, 0)) add_choice(all, each);
    }
  }

 private:
  /// Lines that name each other in their alternatives could take exponential time.
  static constexpr int max_steps = 2000;

  Choices of(const Term& term, const Operator* reader, int depth) {
    Choices choices(1);
    if (depth > max_depth || term.optional || ++steps_ > max_steps) return choices;
    if (const Line* line = rule_.definition_of(term); line && !term.is_spread())
      return of(line->term, reader, depth);
    if (term.kind == Term::Kind::choice) {
      choices.clear();
      for (const Term& each : term.operands) {
        for (const Signature& choice : of(each, reader, depth)) add_choice(choices, choice);
      }
    } else if (term.kind == Term::Kind::call) {
      if (depth > 0) insert(choices[0], 0, term.op ? term.op->index : any_operator, depth);
      for (const Term& each : term.operands) choices = both(choices, of(each, term.op, depth + 1));
    } else if (term.kind == Term::Kind::known || term.kind == Term::Kind::literal) {
      // The constant may be an attribute in the model's opset.
      if (!reader || moved_attributes(reader).empty()) insert(choices[0], 0, any_constant, depth);
      if (term.kind == Term::Kind::literal && !term.approximate && !term.literal.list() && reader &&
          is_sampled(reader))
        insert_number(choices[0], term.literal.number().value_or(0), depth);
    }
    return choices;
  }

  const Rule& rule_;
  int steps_ = 0;
};

bool reads_only(const Expression& expression, int slot) {
  if (expression.kind == Expression::Kind::variable) return expression.slot == slot;
  return expression.kind != Expression::Kind::setting &&
         std::ranges::all_of(expression.operands,
                             [&](const Expression& each) { return reads_only(each, slot); });
}

/// Whether each part of a condition that reads nothing but this slot is true.
bool allows(const Expression& condition, int slot, const Environment& environment) {
  if (condition.kind == Expression::Kind::binary && condition.word == "and") {
    return std::ranges::all_of(condition.operands, [&](const Expression& part) {
      return allows(part, slot, environment);
    });
  }
  return !reads_only(condition, slot) || evaluate(condition, environment).boolean() == true;
}

}  // namespace

Signature Signature::of(const Node& node) {
  Signature signature;
  add_inputs(signature, node, 1);
  return signature;
}

std::vector<Signature> Signature::required_by(const Rule& rule, const Operator* root) {
  Choices all;
  Requirements(rule).add_roots(rule.root().term, root, all);
  return all;
}

bool admits_operator(const Rule& rule, int slot, const Operator* op) {
  if (slot < 0) return true;
  std::vector<Binding> bindings(rule.variables.size());
  bindings[slot].datum = op->full_name();
  return std::ranges::all_of(rule.where, [&](const Statement& guard) {
    return guard.is_let() || guard.is_advice() || std::ranges::count(guard.reads, slot) == 0 ||
           allows(guard.expression, slot, {bindings});
  });
}

}  // namespace rewrite
