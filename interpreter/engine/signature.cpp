#include "interpreter/engine/signature.h"

#include <algorithm>
#include <bit>

#include "interpreter/facts/operators.h"
#include "interpreter/language/evaluate.h"

namespace rewrite {
namespace {

constexpr int max_depth = 3;
constexpr size_t max_inputs = 8;
/// Larger constants may be on disk, and are not read for this.
constexpr size_t max_constant_bytes = 4096;
constexpr size_t half = 4;

/// Operators take the first half of the words, and numbers the second.
void insert(Signature& signature, size_t first_word, uint64_t feature, int depth) {
  const uint64_t hash = ((feature ^ feature >> 32) * 4 + depth) * 0x9e3779b97f4a7c15;
  for (const uint64_t bit : {hash >> 56, hash >> 48 & 0xff})
    signature.words[first_word + bit / 64] |= uint64_t{1} << bit % 64;
}

void insert_number(Signature& signature, double number, int depth) {
  insert(signature, half, std::bit_cast<uint64_t>(number + 0.0), depth);
}

void add_inputs(Signature& signature, const Node& node, int depth) {
  if (node.inputs.size() > max_inputs) {
    signature.words.fill(~uint64_t{0});
    return;
  }
  for (Value* input : node.inputs) {
    if (!input) continue;
    input->watch_depth = std::max<uint16_t>(input->watch_depth, depth);
    if (input->producer) {
      insert(signature, 0, input->producer->op->index, depth);
      if (depth < max_depth) add_inputs(signature, *input->producer, depth + 1);
    } else if (input->constant && input->constant->is_readable() &&
               has_trait(node.op, Trait::broadcasts)) {
      const size_t bytes = input->constant->data.view.size();
      if (bytes > max_constant_bytes)
        std::fill(signature.words.begin() + half, signature.words.end(), ~uint64_t{0});
      if (bytes > 0 && bytes <= max_constant_bytes)
        insert_number(signature, input->constant->real_at(0), depth);
    }
  }
}

template <class Combine>
void combine(Signature& into, const Signature& other, const Combine& operation) {
  std::ranges::transform(into.words, other.words, into.words.begin(), operation);
}

Signature required(const Rule& rule, const Term& term, const Operator* reader, int depth) {
  Signature signature;
  if (depth > max_depth || term.optional) return signature;
  if (term.kind == Term::Kind::tensor && rule.variables[term.slot].line >= 0) {
    return required(rule, rule.match[rule.variables[term.slot].line].term, reader, depth);
  }
  if (term.kind == Term::Kind::choice) {
    signature.words.fill(~uint64_t{0});
    for (const Term& each : term.operands)
      combine(signature, required(rule, each, reader, depth), std::bit_and());
  } else if (term.kind == Term::Kind::call) {
    if (term.op && depth > 0) insert(signature, 0, term.op->index, depth);
    for (const Term& each : term.operands)
      combine(signature, required(rule, each, term.op, depth + 1), std::bit_or());
  } else if (term.kind == Term::Kind::literal && !term.approximate && !term.literal.list() &&
             reader && has_trait(reader, Trait::broadcasts)) {
    insert_number(signature, term.literal.number().value_or(0), depth);
  }
  return signature;
}

void add_roots(const Rule& rule, const Term& term, const Operator* root,
               std::optional<Signature>& all) {
  if (term.kind == Term::Kind::choice) {
    for (const Term& each : term.operands) add_roots(rule, each, root, all);
  } else if (term.op ? term.op == root : admits_operator(rule, term.slot, root)) {
    const Signature signature = required(rule, term, nullptr, 0);
    combine(all ? *all : all.emplace(signature), signature, std::bit_and());
  }
}

}  // namespace

Signature Signature::of(const Node& node) {
  Signature signature;
  add_inputs(signature, node, 1);
  return signature;
}

std::optional<Signature> Signature::required_by(const Rule& rule, const Operator* root) {
  std::optional<Signature> all;
  add_roots(rule, rule.root().term, root, all);
  return all;
}

bool admits_operator(const Rule& rule, int slot, const Operator* op) {
  if (slot < 0) return true;
  std::vector<Binding> bindings(rule.variables.size());
  bindings[slot].datum = op->full_name();
  return std::ranges::all_of(rule.where, [&](const Statement& guard) {
    const bool reads_only_it = !guard.is_let() && !guard.reads.empty() &&
                               std::ranges::count(guard.reads, slot) == std::ssize(guard.reads);
    return !reads_only_it || evaluate(guard.expression, {bindings}).boolean() == true;
  });
}

}  // namespace rewrite
