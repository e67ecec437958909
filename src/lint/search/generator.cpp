#include "src/lint/search/generator.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "interpreter/engine/signature.h"
#include "interpreter/facts/operators.h"
#include "src/lint/search/edits.h"
#include "src/runtime/session.h"

namespace rewrite {
namespace {

using Kind = Term::Kind;
using Role = Instance::Slot::Role;

constexpr int tries_per_node = 6;
constexpr int64_t oldest_runnable_opset = 7;

/// What a variable of the rule has been made.
struct Made {
  bool bound = false;
  std::vector<int> slots;
  std::vector<Attribute> attributes;
  const Operator* op = nullptr;
};

/// Whether the second input is the shape of the result.
bool takes_target(const Schema* schema) {
  return schema && schema->input(1) && schema->input(1)->name == "shape";
}

}  // namespace

/// One instance, from the leaves of the pattern to its root.
class Generator::Attempt {
 public:
  Attempt(Generator& generator, const Precedent* precedent, Pinned pinned)
      : generator_(generator),
        rule_(generator.rule_),
        random_(generator.random_),
        draws_(generator.draws_),
        precedent_(precedent),
        pinned_(pinned),
        fidelity_(pinned.second ? 0.95 : random_.pick({0.97, 0.9, 0.8})),
        instance_{follows() ? precedent->opset : random_.pick(generator.opsets_)},
        built_(instance_.opset, generator.declarations_, false),
        made_(rule_.variables.size()) {}

  std::optional<Instance> run() {
    if (follows() && !precedent_->variables.empty()) {
      const auto& variables = precedent_->variables;
      Instance::Slot like =
          std::next(variables.begin(), random_.between(0, std::ssize(variables) - 1))->second[0];
      for (int64_t& size : like.dims) size = std::abs(size);
      draws_.begin(holds_indices(like) ? draws_.any_shape() : like.dims,
                   holds_indices(like) ? ElementType::float32 : like.type);
    } else {
      draws_.begin(draws_.any_shape(), draw_element_type(random_));
    }
    if (!roots()) return std::nullopt;
    for (size_t slot = 0; slot < made_.size(); ++slot) {
      const bool is_shared = rule_.variables[slot].shared && made_[slot].slots.size() == 1 &&
                             made_[slot].slots[0] >= 0;
      if (is_shared && random_.chance(0.3)) instance_.slots[made_[slot].slots[0]].exposed = true;
    }
    if (random_.chance(0.2)) compute_targets();
    for (const int64_t size : random_.chance(0.25) ? sizes_used(instance_) : Sizes{}) {
      if (size > 1 && random_.chance(0.7)) resize(instance_, size, -size, false);
    }
    return std::move(instance_);
  }

 private:
  /// An input of a node: a term that is still to be made, or its slot.
  struct Input {
    const Term* term = nullptr;
    std::optional<int> slot;
    /// Variables that are other names for it.
    std::vector<int> aliases;
  };

  bool roots() {
    // The last line comes last, which is where a match starts.
    for (const Root& root : rule_.roots | std::views::reverse) {
      if (!line(rule_.match[root.line], nullptr)) return false;
    }
    for (int64_t more = rule_.siblings ? random_.between(1, 2) : 0; more > 0; --more) {
      for (size_t slot = 0; slot < made_.size(); ++slot) {
        if (rule_.variables[slot].gathered) made_[slot] = {};
      }
      if (!line(rule_.root(), nullptr)) return false;
    }
    return true;
  }

  bool follows() { return precedent_ && random_.chance(fidelity_); }

  /// The precedent's node for this call, or else any of the same operator.
  const Precedent::Call* model_for(const Term& call, const Operator* op) {
    if (!precedent_) return nullptr;
    const auto own = precedent_->calls.find(&call);
    if (own != precedent_->calls.end() && random_.chance(0.9)) return &own->second;
    if (random_.chance(0.4)) return nullptr;
    std::vector<const Precedent::Call*> alike;
    for_each_term(rule_.match, [&](const Term& term) {
      const auto found = precedent_->calls.find(&term);
      if (found != precedent_->calls.end() && found->second.op == op)
        alike.push_back(&found->second);
    });
    return alike.empty() ? nullptr : random_.pick(alike);
  }

  /// How surely the precedent took this alternative: 2 for a call or name that it has, 0 for one
  /// that it lacks.
  int evidence_for(const Term& term) const {
    if (term.kind == Kind::call) return precedent_->calls.contains(&term) ? 2 : 0;
    return term.slot < 0 ? 1 : precedent_->variables.contains(term.slot) ? 1 : 0;
  }

  const Term& choose(const Term& term) {
    if (term.kind != Kind::choice) return term;
    // Departing in an alternative is what reaches the parts that no test has.
    if (follows() && random_.chance(0.85)) {
      return choose(*std::ranges::max_element(
          term.operands, {}, [&](const Term& each) { return evidence_for(each); }));
    }
    return choose(term.operands[random_.below(term.operands.size())]);
  }

  /// Gives the nodes that take sizes those of another input, and not a constant.
  void compute_targets() {
    for (size_t step = 0; step < instance_.steps.size(); ++step) {
      const Instance::Step& reader = instance_.steps[step];
      if (!takes_target(built_.catalog.schema(reader.op)) || reader.inputs.size() < 2) continue;
      measure(instance_, step, 1, usual_sizes(built_.value(instance_, reader.outputs[0])->facts));
      ++step;
    }
  }

  bool line(const Line& line, const Term* chosen) {
    std::vector<size_t> counts;
    for (const Term& output : line.outputs) {
      counts.push_back(output.kind == Kind::tensors ? random_.between(1, 3)
                       : output.optional            ? random_.between(0, 1)
                                                    : 1);
    }
    std::vector<int> outputs(
        std::max<size_t>(1, std::accumulate(counts.begin(), counts.end(), size_t{0})));
    if (!call(chosen ? *chosen : choose(line.term), outputs, line.outputs[0].slot)) return false;
    auto next = outputs.begin();
    for (size_t i = 0; i < counts.size(); next += static_cast<ptrdiff_t>(counts[i++])) {
      const Term& output = line.outputs[i];
      if (output.slot < 0) continue;
      made_[output.slot] = {true, {next, next + static_cast<ptrdiff_t>(counts[i])}};
      if (output.kind != Kind::tensors) made_[output.slot].slots.resize(1, -1);
      for (const int slot : made_[output.slot].slots) {
        const Variable& variable = rule_.variables[output.slot];
        if (slot >= 0 && (&line == &rule_.root() || (variable.replaced && !variable.shared)))
          instance_.slots[slot].exposed = true;
      }
    }
    return true;
  }

  /// Makes what an input needs of other nodes. Leaves are left for later, to fit the rest.
  bool descend(Input& input) {
    const Term& term = *(input.term = &choose(*input.term));
    if (term.kind == Kind::absent) input.slot = -1;
    if (term.kind == Kind::call) {
      std::vector<int> outputs(1);
      if (!call(term, outputs, -1)) return false;
      input.slot = outputs[0];
    }
    const int defined_by = term.kind == Kind::tensor ? rule_.variables[term.slot].line : -1;
    if (defined_by < 0 || made_[term.slot].bound) return true;
    const Line& definition = rule_.match[defined_by];
    const Term& chosen = choose(definition.term);
    if (chosen.kind == Kind::call) return line(definition, &chosen);
    input.aliases.push_back(term.slot);
    input.term = &chosen;
    return descend(input);
  }

  bool gather(const Term& call, std::vector<Input>& inputs) {
    for (const Term& term : call.operands) {
      if (term.kind != Kind::tensors) {
        if (!descend(inputs.emplace_back(&term))) return false;
        if (inputs.back().slot) settle(inputs.back(), inputs.back().slot.value_or(-1));
      } else if (term.slot >= 0 &&
                 (made_[term.slot].bound || rule_.variables[term.slot].line >= 0)) {
        if (!made_[term.slot].bound && !line(rule_.match[rule_.variables[term.slot].line], nullptr))
          return false;
        for (const int slot : made_[term.slot].slots) inputs.push_back({nullptr, slot});
      } else {
        int64_t count = random_.between(call.operands.size() == 1 ? 1 : 0, 2);
        if (follows() && !pinned_.second && term.slot >= 0) {
          const auto found = precedent_->variables.find(term.slot);
          count = found == precedent_->variables.end() ? 0 : std::ssize(found->second);
        }
        inputs.resize(inputs.size() + count, {&term});
      }
    }
    return true;
  }

  void settle(Input& input, int slot) {
    input.slot = slot;
    for (const int alias : input.aliases) made_[alias] = {true, {slot}};
  }

  void note(Site& site, size_t index, int slot) {
    if (slot >= 0) site.inputs[index] = built_.value(instance_, slot)->facts;
  }

  bool is_bound(const Input& input) const {
    return input.term && input.term->kind != Kind::tensors && input.term->slot >= 0 &&
           made_[input.term->slot].bound;
  }

  /// The precedent's leaf at this place, or null if it has none to offer.
  const Instance::Slot* leaf_to_copy(const Term& term, const Site& site, size_t index) const {
    if (const auto named = precedent_->variables.find(term.slot);
        named != precedent_->variables.end())
      return &named->second[made_[term.slot].slots.size() % named->second.size()];
    const bool has_place = model_ && model_->op == site.step->op && index < model_->inputs.size() &&
                           !has_trait(model_->op, Trait::commutative);
    const auto* slot = has_place ? &model_->inputs[index] : nullptr;
    return slot && slot->has_value() ? &slot->value() : nullptr;
  }

  int leaf(const Term& term, const Site& site, size_t index) {
    const bool is_new_call =
        precedent_ && (!model_ || model_->op != site.step->op || random_.chance(0.1));
    if (is_new_call && index == 1 && takes_target(site.schema) &&
        precedent_->variables.contains(variable_) && follows()) {
      // Another operator made this value in the precedent, and the nodes below expect its shape.
      Sizes target = precedent_->variables.at(variable_)[0].dims;
      for (int64_t& size : target) size = std::abs(size);
      return instance_.add(
          Instance::constant(tensor_of(ElementType::int64, {std::ssize(target)}, target)));
    }
    const Instance::Slot* original =
        precedent_ && term.kind != Kind::literal ? leaf_to_copy(term, site, index) : nullptr;
    if (original && is_plain(original->type) && follows()) {
      Instance::Slot copy = *original;
      if (!follows()) generator_.vary(copy, sizes_used(instance_));
      return instance_.add(std::move(copy));
    }
    if (model_ && model_->op == site.step->op && !original &&
        (term.optional || term.kind == Kind::anything) && index >= model_->inputs.size() &&
        follows() && random_.chance(0.8))
      return -1;
    const Formal* formal = site.schema ? site.schema->input(index) : nullptr;
    const bool is_moved =
        !moved_attributes(site.step->op).empty() &&
        std::ranges::count(moved_attributes(site.step->op), index, &MovedAttribute::input) > 0;
    const bool may_be_absent = !formal || formal->arity == Formal::Arity::optional;
    if ((term.optional || term.kind == Kind::anything) && site.schema && may_be_absent &&
        ((!formal && !is_moved) || random_.chance(0.4)))
      return -1;
    const TypeSet allowed = term.slot >= 0 ? rule_.variables[term.slot].types : TypeSet::all();
    Instance::Slot slot = draws_.operand(site, index, allowed, term.kind == Kind::known);
    if (term.kind != Kind::literal) return instance_.add(std::move(slot));
    TensorPtr tensor = to_tensor(term.literal, slot.type);
    if (tensor && !term.literal.list() &&
        (!has_trait(site.step->op, Trait::broadcasts) || random_.chance(0.3))) {
      std::string bytes;
      for (int64_t i = element_count(slot.dims).value_or(0); i > 0; --i) bytes += tensor->data.view;
      tensor = make_tensor(slot.type, slot.dims, Bytes::own(std::move(bytes)));
    }
    return instance_.add(tensor ? Instance::constant(tensor) : slot);
  }

  void make_input(Input& input, Site& site, size_t index) {
    if (input.slot) return;
    const Term& term = *input.term;
    if (is_bound(input) && made_[term.slot].slots.empty()) {
      const std::vector<Attribute>& attributes = made_[term.slot].attributes;
      const TensorPtr tensor =
          attributes.empty() ? nullptr : to_tensor(Datum::of(attributes[0]), ElementType::int64);
      settle(input, tensor ? instance_.add(Instance::constant(tensor)) : -1);
    } else {
      settle(input, is_bound(input) ? made_[term.slot].slots[0] : leaf(term, site, index));
    }
    const int slot = input.slot.value_or(-1);
    note(site, index, slot);
    if (term.slot < 0 || is_bound(input)) return;
    made_[term.slot].bound = true;
    made_[term.slot].slots.push_back(slot);
  }

  void make_attribute(const AttributeTerm& term, const Site& site, Instance::Step& step) {
    const std::string name(term.name.view());
    const AttributeSpec any{.name = name, .kind = AttributeKind::integer};
    const AttributeSpec* spec =
        site.schema && !site.schema->open ? site.schema->attribute(name) : &any;
    Made scratch;
    Made& made = term.value.slot >= 0 ? made_[term.value.slot] : scratch;
    std::optional<Attribute> attribute;
    if (spec && term.value.kind == Kind::literal && spec->kind == AttributeKind::tensor) {
      if (const TensorPtr tensor =
              to_tensor(Datum::List{term.value.literal.single()}, draw_element_type(random_)))
        attribute = Attribute::of(name, tensor);
    } else if (spec && term.value.kind == Kind::literal) {
      attribute = to_attribute(name, term.value.literal,
                               spec == &any ? AttributeKind::unknown : spec->kind);
    } else if (spec && made.bound && !made.attributes.empty()) {
      attribute = Attribute{name, made.attributes[0].kind, made.attributes[0].payload};
    } else if (spec && !made.bound && model_ && model_->op == step.op && follows()) {
      const auto original = std::ranges::find(model_->attributes, name, &Attribute::name);
      if (original != model_->attributes.end()) attribute = *original;
    } else if (spec && !made.bound && (spec->required || random_.chance(0.8))) {
      attribute = draws_.attribute(site, *spec);
    }
    if (attribute) step.attributes.push_back(*attribute);
    if (attribute && !made.bound) made.attributes = {*attribute};
    made.bound = true;
  }

  void make_rest(const Term& call, const Site& site, Instance::Step& step) {
    Made scratch;
    Made& rest = call.rest_slot >= 0 ? made_[call.rest_slot] : scratch;
    if (!rest.bound && model_ && model_->op == step.op && follows()) {
      std::ranges::copy_if(model_->attributes, std::back_inserter(rest.attributes),
                           [&](const Attribute& each) { return !call.attribute(each.name); });
      rest.bound = true;
    }
    for (size_t i = 0; !rest.bound && site.schema && i < site.schema->attributes.size(); ++i) {
      const AttributeSpec& spec = site.schema->attributes[i];
      const bool is_free =
          !call.attribute(spec.name) && (!call.op || !moved_attribute(step.op, spec.name));
      if (!is_free || (!spec.required && !random_.chance(spec.name == "num_outputs" ? 0.8 : 0.3)))
        continue;
      if (auto attribute = draws_.attribute(site, spec))
        rest.attributes.push_back(std::move(*attribute));
    }
    rest.bound = true;
    std::ranges::copy(rest.attributes, std::back_inserter(step.attributes));
  }

  Instance::Step make_step(const Term& call, const Operator* op, std::vector<Input> inputs,
                           size_t output_count) {
    Instance::Step step{.op = op, .outputs = std::vector<int>(output_count)};
    Site site{built_.catalog.schema(op), &step, std::vector<std::optional<Facts>>(inputs.size())};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].slot) note(site, i, inputs[i].slot.value_or(-1));
      if (is_bound(inputs[i])) make_input(inputs[i], site, i);
    }
    // Attributes depend on the rank of the data, and the other inputs on the attributes.
    const bool is_product = op->is("Gemm");
    for (size_t i = 0; i < inputs.size() && !is_product; ++i) {
      const bool is_first =
          std::ranges::none_of(site.inputs, [](const auto& each) { return each.has_value(); });
      if (op->is("Einsum") || (is_first && inputs[i].term &&
                               (inputs[i].term->kind != Kind::literal || i + 1 == inputs.size())))
        make_input(inputs[i], site, i);
    }
    for (const AttributeTerm& term : call.attributes) make_attribute(term, site, step);
    if (call.has_rest()) make_rest(call, site, step);
    for (size_t i = 0; i < inputs.size(); ++i) make_input(inputs[i], site, i);
    for (const Term& term : call.operands) {
      if (term.kind == Kind::tensors && term.slot >= 0) made_[term.slot].bound = true;
    }
    for (const Input& input : inputs) step.inputs.push_back(input.slot.value_or(-1));
    if (step.inputs.size() == 2 && has_trait(op, Trait::commutative) && random_.chance(0.4))
      std::swap(step.inputs[0], step.inputs[1]);
    for (int& output : step.outputs) output = instance_.add({Role::computed});
    return step;
  }

  const Operator* operator_of(const Term& call) {
    if (call.op || (call.slot >= 0 && made_[call.slot].op))
      return call.op ? call.op : made_[call.slot].op;
    const std::vector<const Operator*>& fitting = generator_.operators_[call.slot];
    const bool spreads = std::ranges::count(call.operands, Kind::tensors, &Term::kind) > 0;
    const Operator* op =
        call.slot == pinned_.first || pinned_.first == every_slot ? pinned_.second : nullptr;
    if (!op && follows() && precedent_->calls.contains(&call)) op = precedent_->calls.at(&call).op;
    for (int tries = 0; tries < 20 && !fitting.empty() && !op; ++tries) {
      const Schema* schema = built_.catalog.schema(random_.pick(fitting));
      if (schema &&
          (spreads || (schema->min_inputs <= call.operands.size() && schema->max_inputs > 0)))
        op = schema->op;
    }
    if (call.slot >= 0) made_[call.slot].op = op;
    return op;
  }

  /// `variable` names the first output, or is -1.
  bool call(const Term& call, std::vector<int>& outputs, int variable) {
    const Operator* op = operator_of(call);
    std::vector<Input> inputs;
    if (!op || !gather(call, inputs)) return false;
    const std::vector<Made> before = made_;
    const size_t slot_count = instance_.slots.size();
    const double fidelity = fidelity_;
    // What no longer fits the nodes above it is drawn anew.
    for (int tries = 0; tries < tries_per_node; ++tries, fidelity_ *= 0.6) {
      model_ = model_for(call, op);
      variable_ = variable;
      instance_.steps.push_back(make_step(call, op, inputs, outputs.size()));
      Node* node = built_.add_step(instance_, instance_.steps.size() - 1);
      // A lossy rule may be there to repair a node that cannot run.
      if (node && (!node->invalid || (rule_.numerics == Numerics::lossy && random_.chance(0.3)))) {
        outputs = instance_.steps.back().outputs;
        fidelity_ = fidelity;
        return true;
      }
      built_.take_back(node, slot_count);
      instance_.steps.pop_back();
      instance_.slots.resize(slot_count);
      made_ = before;
    }
    return false;
  }

  Generator& generator_;
  const Rule& rule_;
  Random& random_;
  Draws& draws_;
  const Precedent* precedent_;
  Pinned pinned_;
  /// The chance that a part is copied from the precedent.
  double fidelity_;
  Instance instance_;
  Built built_;
  std::vector<Made> made_;
  /// What the node that is being made is modelled on, or null.
  const Precedent::Call* model_ = nullptr;
  /// The variable that names its first output, or -1.
  int variable_ = -1;
};

ElementType draw_element_type(Random& random) {
  using enum ElementType;
  return random.chance(0.5)
             ? float32
             : random.pick({float16, float16, float64, float64, int32, int32, int64, int64, boolean,
                            uint8, int8, int16, uint16, uint32, uint64});
}

Generator::Generator(const Rule& rule, const Declarations& declarations,
                     int64_t newest_runnable_opset, Random& random)
    : rule_(rule), declarations_(declarations), random_(random), draws_(rule, random) {
  std::set<int64_t> opsets{11, 13, 18, newest_runnable_opset, rule.min_opset, rule.max_opset};
  for (const Pattern* pattern : {&rule.match, &rule.replace}) {
    for_each_term(*pattern, [&](const Term& term) {
      if (term.kind != Kind::call) return;
      for (const Schema& schema :
           term.op&& term.op->domain.empty() ? schema_history(term.op) : std::span<const Schema>())
        opsets.insert({schema.since - 1, schema.since});
      if (term.op || pattern == &rule.replace || operators_.contains(term.slot)) return;
      std::ranges::copy_if(onnx_operators(), std::back_inserter(operators_[term.slot]),
                           [&](const Operator* op) {
                             return op->domain.empty() && admits_operator(rule, term.slot, op);
                           });
    });
  }
  std::ranges::copy_if(opsets, std::back_inserter(opsets_), [&](int64_t opset) {
    return opset >= oldest_runnable_opset && opset <= newest_runnable_opset &&
           rule.allows_opset(opset);
  });
  if (opsets_.empty()) opsets_.push_back(std::clamp<int64_t>(18, rule.min_opset, rule.max_opset));
}

std::optional<Instance> Generator::generate(const Precedent* precedent, Pinned pinned) {
  return Attempt(*this, precedent, pinned).run();
}

}  // namespace rewrite
