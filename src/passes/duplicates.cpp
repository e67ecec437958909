#include <algorithm>
#include <numeric>
#include <set>

#include "interpreter/engine/literals.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"
#include "src/passes/passes.h"

namespace rewrite {
namespace {

/// Larger constants are ordered and not hashed, which reads only up to the first difference.
constexpr size_t max_hashed_bytes = 4096;

/// A twin reads the same values. Where they all have more readers, it is looked up by hash.
constexpr size_t max_scanned_readers = 8;

size_t mix(size_t seed, size_t value) { return (seed ^ value) * 0x9e3779b97f4a7c15 + (seed >> 29); }

size_t hash_of(const Tensor& tensor) {
  size_t hash = mix(static_cast<size_t>(tensor.type),
                    std::hash<std::string_view>{}(tensor.data.view.substr(0, max_hashed_bytes)));
  for (const int64_t dim : tensor.dims) hash = mix(hash, dim);
  return hash;
}

class DuplicateConstants final : public DescribedPass {
 public:
  DuplicateConstants()
      : DescribedPass("merge-duplicate-constants", "memory",
                      "Stores equal initializers and constants once.") {}

  bool run(Node& node, Editor& editor) override {
    bool changed = false;
    for (Value* input : node.inputs) {
      if (!input || !input->constant || input->kept || input->output_count > 0) continue;
      if (input->id >= originals_.size()) originals_.resize(input->id + 1);
      if (originals_[input->id]) continue;
      Value* original =
          input->constant->data.view.size() <= max_hashed_bytes && !input->constant->opaque
              ? *small_.insert(input).first
              : *large_.insert(input).first;
      originals_[original->id] = true;
      if (original != input) changed |= editor.merge_constant(*input, *original);
    }
    return changed;
  }

 private:
  struct Hash {
    size_t operator()(const Value* value) const { return hash_of(*value->constant); }
  };
  struct Equal {
    bool operator()(const Value* a, const Value* b) const {
      return compare(*a->constant, *b->constant) == 0;
    }
  };
  struct Less {
    bool operator()(const Value* a, const Value* b) const {
      return compare(*a->constant, *b->constant) < 0;
    }
  };

  std::vector<bool> originals_;
  HashSet<Value*, Hash, Equal> small_;
  std::set<Value*, Less> large_;
};

class DuplicateNodes final : public DescribedPass {
 public:
  DuplicateNodes()
      : DescribedPass("merge-duplicate-nodes", "compute",
                      "Computes once what equal nodes compute from the same inputs.") {}

  bool run(Node& node, Editor& editor) override {
    const Value* least_read = nullptr;
    for (const Value* input : node.inputs) {
      if (input && (!least_read || input->uses.size() < least_read->uses.size()))
        least_read = input;
    }
    if (!least_read || least_read->uses.size() < 2 || node.op->is("Identity") ||
        !editor.catalog().is_pure(node))
      return false;
    if (least_read->uses.size() <= max_scanned_readers) {
      return std::ranges::any_of(
          least_read->uses, [&](Node* other) { return merge(node, *other, editor); }, &Use::node);
    }
    const size_t hash = hash_of(node, editor.catalog().schema(node.op));
    for (const Graph* scope = node.scope; scope; scope = scope->parent()) {
      const auto found = seen_.find({scope, hash});
      if (found == seen_.end() || !merge(node, *found->second, editor)) continue;
      if (node.linked) found->second = &node;
      return true;
    }
    seen_[{node.scope, hash}] = &node;
    return false;
  }

 private:
  static bool commutes(const Node& node) {
    return node.inputs.size() == 2 && has_trait(node.op, Trait::commutative) &&
           !node.attribute("broadcast");
  }

  /// An explicit `perm` is kept apart from an absent one, which the rank decides.
  static bool counts(const Node& node, const Schema* schema, const Attribute& attribute) {
    return attribute.name == "perm" || !is_at_default(node, schema, attribute);
  }

  static size_t hash_of(const Node& node, const Schema* schema) {
    size_t hash = mix(node.op->index, node.outputs.size());
    size_t unordered = 0;
    for (const Value* input : node.inputs) {
      if (commutes(node)) {
        unordered += mix(input->id, 1);
      } else {
        hash = mix(hash, input ? input->id : 0);
      }
    }
    for (const Attribute& attribute : node.attributes) {
      if (!counts(node, schema, attribute)) continue;
      size_t part = std::hash<std::string>{}(attribute.name);
      if (const auto* number = attribute.get<int64_t>()) part = mix(part, *number);
      if (const auto* number = attribute.get<float>())
        part = mix(part, std::hash<float>{}(*number));
      if (const auto* text = attribute.get<std::string>())
        part = mix(part, std::hash<std::string>{}(*text));
      if (const TensorPtr tensor = attribute.tensor()) part = mix(part, rewrite::hash_of(*tensor));
      if (const auto* list = attribute.get<std::vector<int64_t>>())
        part = std::accumulate(list->begin(), list->end(), part, mix);
      unordered += part;
    }
    return mix(hash, unordered);
  }

  static bool has_attributes_of(const Node& node, const Node& other, const Schema* schema) {
    return std::ranges::all_of(other.attributes, [&](const Attribute& attribute) {
      const Attribute* own = node.attribute(attribute.name);
      return own ? own->same_value(attribute) : !counts(other, schema, attribute);
    });
  }

  static bool are_equal(const Node& a, const Node& b, const Schema* schema) {
    const bool same_inputs =
        a.inputs == b.inputs || (commutes(a) && b.inputs == std::vector{a.inputs[1], a.inputs[0]});
    return a.op == b.op && same_inputs && has_attributes_of(a, b, schema) &&
           has_attributes_of(b, a, schema) &&
           std::ranges::equal(a.outputs, b.outputs,
                              [](const Value* x, const Value* y) { return !x == !y; });
  }

  /// If the two are equal, the later one goes.
  static bool merge(Node& node, Node& twin, Editor& editor) {
    if (&twin == &node || twin.op != node.op || !twin.linked || !twin.scope->encloses(node.scope) ||
        !are_equal(node, twin, editor.catalog().schema(node.op)))
      return false;
    return (twin.order <= node.order && editor.replace(node, {.results = twin.outputs})) ||
           (twin.scope == node.scope && twin.order >= node.order &&
            editor.replace(twin, {.results = node.outputs}));
  }

  HashMap<std::pair<const Graph*, size_t>, Node*> seen_;
};

}  // namespace

std::unique_ptr<Pass> make_duplicate_constant_pass() {
  return std::make_unique<DuplicateConstants>();
}
std::unique_ptr<Pass> make_duplicate_node_pass() { return std::make_unique<DuplicateNodes>(); }

}  // namespace rewrite
