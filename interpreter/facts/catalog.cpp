#include "interpreter/facts/catalog.h"

#include <algorithm>
#include <utility>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/fields.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {
namespace {

constexpr int64_t first_ir_with_functions = 8;

bool same_body(const Function& a, const Function& b) {
  const auto same_names = [](const std::vector<Value*>& x, const std::vector<Value*>& y) {
    return std::ranges::equal(
        x, y, [](const Value* p, const Value* q) { return p && q ? p->name == q->name : p == q; });
  };
  const auto port_name = [](const Port& port) { return port.value->name; };
  return std::ranges::equal(a.body->inputs, b.body->inputs, {}, port_name, port_name) &&
         std::ranges::equal(a.body->outputs, b.body->outputs, {}, port_name, port_name) &&
         std::ranges::equal(
             sorted_nodes(*a.body), sorted_nodes(*b.body), [&](const Node* x, const Node* y) {
               return x->op == y->op && same_names(x->inputs, y->inputs) &&
                      same_names(x->outputs, y->outputs) &&
                      std::ranges::equal(x->attributes, y->attributes,
                                         [](const Attribute& p, const Attribute& q) {
                                           return p.name == q.name && p.same_value(q);
                                         });
             });
}

}  // namespace

Declarations declared_with(const Declarations& all, std::span<const std::string> targets) {
  Declarations chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen),
                       [](const auto& each) { return each->target.empty(); });
  for (const auto& each : all) {
    if (std::ranges::count(targets, each->target) > 0 && !each->target.empty() &&
        std::ranges::count(chosen, each->schema.op,
                           [](const auto& other) { return other->schema.op; }) == 0)
      chosen.push_back(each);
  }
  return chosen;
}

Catalog::Catalog(Model& model, Declarations declarations, std::vector<const Target*> targets)
    : model_(model), declarations_(std::move(declarations)), targets_(std::move(targets)) {
  for (const Function& function : model.functions) {
    if (function.overload.empty())
      entry_at(function.op).function = &functions_.emplace_back(function);
  }
}

Catalog::Catalog(Model& model, const Catalog& original)
    : Catalog(model, original.declarations_, original.targets_) {
  entries_.resize(std::max(entries_.size(), original.entries_.size()));
  for (size_t i = 0; i < original.entries_.size(); ++i)
    entries_[i].emitted = original.entries_[i].emitted;
}

Catalog::Entry& Catalog::entry_at(const Operator* op) {
  if (op->index >= entries_.size()) entries_.resize(op->index + 1);
  return entries_[op->index];
}

Catalog::Entry& Catalog::entry(const Operator* op) {
  Entry& found = entry_at(op);
  if (!found.filled) fill(op, found);
  return found;
}

void Catalog::fill(const Operator* op, Entry& entry) {
  entry.filled = true;
  if (!schema_history(op).empty()) {
    const int64_t imported = this->opset(op->domain);
    const int64_t opset =
        imported == 0 && !op->domain.empty() ? schema_history(op).back().since : imported;
    // A local function with the name of an ONNX operator means what each runtime makes of it.
    entry.schema = entry.function ? nullptr : onnx_schema(op, opset);
    entry.function = nullptr;
    entry.emittable = entry.schema && !entry.schema->deprecated;
    return;
  }
  const auto declared =
      std::ranges::find(declarations_, op, [](const auto& each) { return each->schema.op; });
  if (declared == declarations_.end()) {
    entry.emittable = !op->domain.empty();
    return;
  }
  entry.declaration = declared->get();
  entry.schema = &entry.declaration->schema;
  const Function* definition = usable_definition(*entry.declaration);
  entry.emittable = entry.declaration->definitions.empty() ||
                    (definition && (!entry.function || same_body(*entry.function, *definition)));
  if (!entry.function) entry.function = definition;
}

const Function* Catalog::usable_definition(const Declaration& declaration) {
  for (const std::string& bytes : declaration.definitions) {
    Function function = decode_function(model_, Bytes::own(bytes));
    function.op = declaration.schema.op;
    function.from_pack = true;
    function.describes_kernel = !declaration.stored;
    if (function.describes_kernel) function.opsets.try_emplace("", default_definition_opset);
    if (function.describes_kernel || has_form(function))
      return &functions_.emplace_back(std::move(function));
  }
  return nullptr;
}

/// Also gives the function the model's opsets, as the checker requires.
bool Catalog::has_form(Function& function) {
  const Opsets written = std::exchange(function.opsets, {});
  bool fits = true;
  for_each_node(*function.body, [&](const Node& node) {
    const std::string& domain = node.op->domain;
    const Entry& used = entry(node.op);
    fits = fits && used.emittable && (!used.schema || find_misfit(node, *used.schema).empty());
    if (fits && used.schema && used.schema->native && written.contains(domain)) {
      // A newer version that only admits more types is the same operator.
      const Schema* meant = onnx_schema(node.op, written.at(domain));
      fits = meant && std::ranges::all_of(meant->attributes, [&](const AttributeSpec& spec) {
               const AttributeSpec* here = used.schema->attribute(spec.name);
               return !spec.fallback || !here || !here->fallback ||
                      here->fallback->same_value(*spec.fallback);
             });
    }
    function.opsets[domain] = domain_version(node.op);
  });
  return fits;
}

int64_t Catalog::domain_version(const Operator* op) {
  if (const int64_t imported = model_.opset(op->domain)) return imported;
  const Entry& found = entry(op);
  if (found.declaration) return found.declaration->version;
  return found.schema ? found.schema->since : 1;
}

Catalog& Catalog::inside(const Function& function) {
  if (!function.describes_kernel || function.opsets.at("") == opset()) return *this;
  std::unique_ptr<Catalog>& other = at_other_opsets_[function.opsets.at("")];
  if (!other) other = std::make_unique<Catalog>(model_, declarations_);
  other->own_opset_ = function.opsets.at("");
  return *other;
}

Patch Catalog::expand(const Node& call, const Function& function) {
  Patch patch = expand_call(model_, call, function);
  if (function.describes_kernel) inside(function).drop_readers_of_absent(patch);
  return patch;
}

/// So that one definition serves for every choice of optional inputs: Add and Concat pass over
/// what is absent, and any other node that needs it is absent too.
void Catalog::drop_readers_of_absent(Patch& patch) {
  HashSet<const Value*> absent{nullptr};
  const auto clear_absent = [&](std::vector<Value*>& values) {
    std::ranges::replace_if(
        values, [&](const Value* value) { return absent.contains(value); }, nullptr);
  };
  std::erase_if(patch.nodes, [&](Node* node) {
    clear_absent(node->inputs);
    const bool skips = node->op->is("Add") || node->op->is("Concat");
    if (skips && std::erase(node->inputs, nullptr) > 0 && node->inputs.size() == 1) {
      node->op = Operator::get("Identity");
      node->attributes.clear();
    }
    const Schema* known = schema(node->op);
    if (!known || !lacks_input(*node, *known)) return false;
    absent.insert(node->outputs.begin(), node->outputs.end());
    return true;
  });
  clear_absent(patch.results);
}

const Target* Catalog::target_lacking(const Operator* op) const {
  const auto found =
      std::ranges::find_if(targets_, [&](const Target* each) { return each->lacks(op); });
  return found == targets_.end() ? nullptr : *found;
}

const Schema* Catalog::schema(const Operator* op) { return entry(op).schema; }
bool Catalog::can_emit(const Operator* op) { return entry(op).emittable; }
void Catalog::note_emitted(const Operator* op) { entry(op).emitted = true; }

const Function* Catalog::function(const Node& node) {
  if (const Schema* known = schema(node.op); node.op->domain.empty() && known && known->native)
    return nullptr;
  const std::string_view overload = wire::find_bytes(node.source, fields::node::overload);
  if (overload.empty()) return entry(node.op).function;
  const auto found = std::ranges::find_if(model_.functions, [&](const Function& each) {
    return each.op == node.op && each.overload == overload;
  });
  return found == model_.functions.end() ? nullptr : &*found;
}

bool Catalog::is_pure(const Node& node) {
  const Schema* known = schema(node.op);
  return known && known->native && !node.invalid && !has_trait(node.op, Trait::quantization) &&
         !is_random(node, model_.opset()) && node.bodies().empty();
}

void Catalog::store(const Operator* op, bool all) {
  // No model may define a function in ONNX's own domain.
  if (op->domain.empty() && !(all && entry(op).declaration)) return;
  if (!op->domain.empty()) model_.opsets[op->domain] = domain_version(op);
  const Function* function = entry(op).function;
  if (!function || !function->from_pack || function->describes_kernel ||
      std::ranges::count(model_.functions, op, &Function::op) > 0)
    return;
  for_each_node(*function->body, [&](const Node& node) { store(node.op, all); });
  model_.functions.push_back(*function);
  model_.ir_version = std::max(model_.ir_version, first_ir_with_functions);
}

/// A runtime cannot work out what a custom kernel gives, and its own fusions need to know.
void Catalog::record_outputs(const Node& node) {
  for (Value* output : node.outputs) {
    if (!output || output->facts.type == ElementType::unknown) continue;
    Facts facts = output->facts;
    for (Dim& dim : facts.shape ? std::span(*facts.shape) : std::span<Dim>()) {
      // A runtime takes equal names for equal sizes, as it does those of the inputs.
      if (dim = dim.by_name(); !dim.is_constant() && !dim.is_symbol()) dim = Dim::unknown();
    }
    output->recorded = model_.retain(declaration_of(facts));
  }
}

void Catalog::store_definitions(bool all) {
  std::map<std::string, const Operator*> used;
  for_each_node(*model_.graph, [&](const Node& node) {
    if (all ? !node.op->domain.empty() || entry(node.op).declaration
            : !node.op->domain.empty() && entry(node.op).emitted)
      used[node.op->full_name()] = node.op;
    const Entry& known = entry(node.op);
    if (!all && known.emitted && known.declaration && known.declaration->stored)
      record_outputs(node);
  });
  for (const auto& [name, op] : used) store(op, all);
}

}  // namespace rewrite
