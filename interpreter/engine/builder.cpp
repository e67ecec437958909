#include "interpreter/engine/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "interpreter/engine/objections.h"
#include "interpreter/engine/sizes.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

using Kind = Term::Kind;

constexpr size_t max_built_operands = 1 << 22;
constexpr int64_t first_opset_with_allowzero = 14;

/// A tensor, or numbers that wait for the type their operator needs. Neither: it is absent.
struct Operand {
  Value* value = nullptr;
  Datum numbers;
  const Term* term = nullptr;
};

bool takes_only_indices(const Formal& formal) {
  return formal.types.contains(ElementType::int64) && !formal.types.contains(ElementType::float32);
}

class Builder {
 public:
  Builder(const Match& match, Catalog& catalog, Folder& folder)
      : match_(match),
        catalog_(catalog),
        model_(catalog.model()),
        folder_(folder),
        bindings_(match.bindings),
        made_(match.bindings.size()) {
    if (match.rule->computes) bindings_ = own_bindings_ = match.bindings;
    result_.lowers = match.rule->fallback;
    const Value* output = match.root->output(0);
    if (output) hint_ = output->name, root_type_ = output->facts.type;
  }

  std::variant<Replacement, Miss> build() {
    const bool is_built = build_lines() && collect_results();
    if (!is_built) result_ = {};
    settle_folded();
    if (!is_built) return std::move(miss_);
    for (Node* node : result_.nodes) node->auxiliary = node != result_.nodes.back();
    return std::move(result_);
  }

  std::optional<Patch> build_middle() {
    unbuilt_call_ = &match_.rule->replace.back().term;
    if (!build_lines()) return std::nullopt;
    settle_folded();
    for (Node* node : result_.nodes) node->auxiliary = true;
    return Patch{std::move(result_.nodes), std::move(unbuilt_inputs_)};
  }

 private:
  bool build_lines() {
    return std::ranges::all_of(match_.rule->replace, [&](const Line& each) { return line(each); });
  }

  /// Values last as long as the model, so the steps toward a new weight must let go of their bytes.
  void settle_folded() {
    if (folded_.empty()) return;
    HashSet<const Value*> read(unbuilt_inputs_.begin(), unbuilt_inputs_.end());
    for (const Node* node : result_.nodes) read.insert(node->inputs.begin(), node->inputs.end());
    for (const Replacement::Swap& swap : result_.swaps) read.insert(swap.fresh);
    for (Value* value : folded_)
      value->constant =
          read.contains(value) && value->constant ? folder_.hold(value->constant) : nullptr;
  }

  /// An operand that was written as a call has no name, and so no other reader.
  void release_steps(std::span<const Operand> operands) {
    for (const Operand& operand : operands) {
      if (operand.term && operand.term->kind == Kind::call && operand.value &&
          operand.value->constant)
        operand.value->constant = nullptr;
    }
  }

  /// The `once` rules that must not take a new node: this one, and those that made its like. A rule
  /// that only moves its root, where that pays, is noted each time.
  std::vector<std::string_view> makers_of(const Operator* op) const {
    std::vector<std::string_view> makers;
    const bool is_root = op == match_.root->op;
    if (is_root) makers = match_.root->made_by;
    if (match_.rule->once || match_.rule->is_tuned() ||
        (is_root && std::ranges::any_of(match_.rule->where, &Statement::is_advice)))
      makers.push_back(match_.rule->id);
    for (const Node* node : match_.nodes) {
      for (const std::string_view id : node->made_by) {
        if (node->op == op && std::ranges::count(makers, id) == 0) makers.push_back(id);
      }
    }
    return makers;
  }
  Datum evaluated(const Term& term, const Expression& expression) {
    for (const int slot : term.reads) {
      if (slot < 0 || made_[slot].empty()) continue;
      const bool is_many = match_.rule->variables[slot].kind == Variable::Kind::tensors;
      own_bindings_[slot] = is_many
                                ? Binding{.values = made_[slot], .reads = Binding::Reads::tensors}
                                : Binding{.value = made_[slot][0], .reads = Binding::Reads::tensor};
    }
    Environment environment = match_.environment(model_);
    environment.bindings = bindings_;
    return evaluate(expression, environment);
  }

  void assign(int slot, Datum datum) {
    // Expressions only read tensors, and these are the model's own.
    auto* tensor = const_cast<Value*>(datum.value());
    own_bindings_[slot] = {.bound = true, .value = tensor, .datum = std::move(datum)};
  }

  /// Of an `@name`, or of an `@(expression)` as it is now.
  const Binding& binding_of(const Term& term) {
    if (term.computed) assign(term.slot, evaluated(term, *term.computed));
    return bindings_[term.slot];
  }

  /// Whether a part of an `Op?` names something that this match does not have.
  bool lacks_name(const Term& part) {
    const auto is_absent = [&](int slot) {
      const Variable::Kind kind = match_.rule->variables[slot].kind;
      const Binding& binding = bindings_[slot];
      return kind != Variable::Kind::tensors && kind != Variable::Kind::attributes &&
             !binding.value && binding.datum.is_absent() &&
             (made_[slot].empty() || !made_[slot][0]);
    };
    if (part.kind == Kind::choice) return lacks_name(part.operands.back());
    if (part.kind == Kind::each) return false;
    if (part.kind == Kind::call && part.optional) return lacks_name(part.operands[0]);
    if (part.kind == Kind::call)
      return lacks_part(part) || (!part.operands.empty() && lacks_name(part.operands[0]));
    if (part.computed) {
      const Binding& binding = binding_of(part);
      return binding.datum.is_absent() ||
             (!binding.datum.is_concrete() && std::ranges::any_of(part.reads, [&](int slot) {
               return slot >= 0 && is_absent(slot);
             }));
    }
    return part.slot >= 0 && is_absent(part.slot);
  }

  bool lacks_part(const Term& call) {
    return !operator_of(call) ||
           std::ranges::any_of(call.attributes,
                               [&](const AttributeTerm& each) { return lacks_name(each.value); }) ||
           std::ranges::any_of(call.operands | std::views::drop(1),
                               [&](const Term& each) { return lacks_name(each); });
  }

  /// One operand for each item of the list of a `[term for x in list]...`.
  bool each_operand(const Term& term, ElementType expected, std::vector<Operand>& operands) {
    const Datum sequence = evaluated(term, term.computed->operands[0]);
    if (sequence.is_unknown()) return refuse_value(term, sequence, "a list");
    const auto names = std::span(term.computed->operands).subspan(1);
    for (const Datum& item : sequence.elements()) {
      const auto parts = names.size() == 1 ? std::span(&item, 1) : item.elements();
      if (parts.size() != names.size())
        return refuse(Miss::Stage::no_form, term.span, "this unpacks a list of another length");
      for (size_t i = 0; i < parts.size(); ++i) assign(names[i].slot, parts[i]);
      if (!operand(term.operands[0], expected, operands.emplace_back())) return false;
    }
    return true;
  }

  /// Sizes that are known only as the model runs are read from the tensors of the match.
  Value* symbolic_sizes(const Operand& operand) {
    std::vector<Dim> sizes;
    for (const Datum& each : operand.numbers.elements()) {
      if (!each.get<Dim>()) return nullptr;
      sizes.push_back(*each.get<Dim>());
    }
    std::vector<Value*> sources;
    for (const Node* node : match_.nodes) {
      std::ranges::copy_if(node->inputs, std::back_inserter(sources), [&](const Value* input) {
        return input && std::ranges::count(match_.nodes, input->producer) == 0;
      });
    }
    const auto emit = [&](std::string_view name, std::vector<Value*> inputs) -> Value* {
      if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
      Node& node = *model_.new_node(Operator::get(name), std::move(inputs), match_.root->scope);
      node.name = match_.root->name;
      if (name == "Concat") node.attributes.push_back(Attribute::of("axis", int64_t{0}));
      model_.add_output(node, hint_);
      return settle(*operand.term, node) ? node.outputs[0] : nullptr;
    };
    Value* vector = compute_sizes(sizes, sources, model_, emit);
    if (operand.numbers.list()) return vector;
    return emit("Gather",
                {vector, model_.new_constant(hint_, to_tensor(Dim(0), ElementType::int64))});
  }

  /// In the target of a Reshape, a computed size of 0 is that size and copies none.
  bool prepare_reshape(Node& node, std::vector<Operand>& operands) {
    if (!node.op->is("Reshape") || operands.size() < 2 || !operands[0].value || !operands[1].term ||
        !operands[1].term->computed || operands[1].numbers.is_concrete())
      return true;
    std::vector<Dim> sizes;
    for (const Datum& each : operands[1].numbers.elements()) {
      if (!each.get<Dim>()) return true;
      sizes.push_back(*each.get<Dim>());
    }
    if (const auto target = constant_target(operands[0].value->facts.shape, sizes)) {
      operands[1].numbers = Datum::of(Shape(target->begin(), target->end()));
    } else if (model_.opset() >= first_opset_with_allowzero) {
      if (!node.attribute("allowzero"))
        node.attributes.push_back(Attribute::of("allowzero", int64_t{1}));
    } else if (!match_.rule->fallback) {
      return refuse_opset(*operands[1].term, first_opset_with_allowzero);
    }
    return true;
  }

  bool refuse(Miss::Stage stage, const Span& span, std::string reason) {
    miss_ = {stage, 0, span, std::move(reason)};
    return false;
  }

  /// What an output of the replacement stands for in the match, if anything.
  const Binding* counterpart(const Term& output) const {
    return output.rest_slot < 0 ? nullptr : &bindings_[output.rest_slot];
  }

  bool line(const Line& line) {
    const Binding* old = counterpart(line.outputs[0]);
    const Value* replaced = old ? old->value : nullptr;
    const ElementType expected = replaced ? replaced->facts.type : root_type_;
    if (line.outputs.size() > 1 || line.outputs[0].kind == Kind::tensors)
      return several_outputs(line, expected);
    // An optional output that this node lacks needs no replacement.
    if (old && !replaced && match_.rule->variables[line.outputs[0].rest_slot].replaced) return true;
    Operand result;
    if (!operand(line.term, expected, result) || !materialise(result, expected)) return false;
    if (replaced && result.numbers.is_concrete()) take_shape(*result.value, replaced->facts);
    if (line.outputs[0].slot >= 0) made_[line.outputs[0].slot] = {result.value};
    return true;
  }

  /// Bare numbers have no shape of their own, so they get that of the value they replace.
  static void take_shape(Value& constant, const Facts& replaced) {
    const auto dims = replaced.shape ? constants_of(*replaced.shape) : std::nullopt;
    if (dims && element_count(*dims) == constant.constant->size())
      set_constant(constant, make_tensor(constant.facts.type, *dims, constant.constant->data));
  }

  bool several_outputs(const Line& line, ElementType expected) {
    std::vector<size_t> counts;
    size_t total = 0;
    std::vector<size_t> omitted;
    const auto is_lacked = [&](const Term& output) {
      return output.optional && counterpart(output) && !counterpart(output)->value;
    };
    for (const Term& output : line.outputs) {
      int64_t count = 1;
      const Binding* old = counterpart(output);
      if (output.kind == Kind::tensors) count = std::ssize(old->values);
      if (output.kind == Kind::unread) count = binding_of(output).read().integer().value_or(-1);
      // Optional outputs that the old node lacked are left off the end.
      if (std::ranges::all_of(std::span(line.outputs).subspan(counts.size()), is_lacked)) count = 0;
      if (count < 0 || count > max_list_length)
        return refuse(Miss::Stage::no_form, output.span, "this is no count of outputs");
      if (output.kind == Kind::absent) omitted.push_back(total);
      total += counts.emplace_back(count);
    }
    std::vector<Value*> outputs;
    if (line.term.kind == Kind::tensors) {
      const auto values = tensors(line.term.slot);
      outputs.assign(values.begin(), values.end());
    } else if (line.term.kind == Kind::each) {
      std::vector<Operand> operands;
      if (!each_operand(line.term, expected, operands)) return false;
      for (Operand& each : operands) {
        if (!materialise(each, expected)) return false;
        outputs.push_back(each.value);
      }
    } else if (line.term.kind != Kind::call ||
               !call(line.term, total, expected, outputs, omitted)) {
      return line.term.kind == Kind::call ? false
                                          : refuse(Miss::Stage::contradiction, line.term.span,
                                                   "only an operator has several outputs");
    }
    if (outputs.size() != total)
      return refuse(Miss::Stage::contradiction, line.term.span,
                    "this has another number of tensors");
    auto next = outputs.begin();
    for (size_t i = 0; i < counts.size(); next += static_cast<ptrdiff_t>(counts[i++])) {
      const Term& output = line.outputs[i];
      if (output.slot >= 0 && output.kind != Kind::unread)
        made_[output.slot].assign(next, next + static_cast<ptrdiff_t>(counts[i]));
    }
    return true;
  }

  std::span<Value* const> tensors(int slot) const {
    const Binding& binding = bindings_[slot];
    if (!binding.bound) return made_[slot];
    return binding.reads == Binding::Reads::tensors ? binding.values : std::span(&binding.value, 1);
  }

  bool operand(const Term& term, ElementType expected, Operand& out) {
    out = {.term = &term};
    if (term.kind == Kind::literal) out.numbers = term.literal;
    if (term.kind == Kind::call && term.optional && lacks_part(term))
      return operand(term.operands[0], expected, out);
    if (term.kind == Kind::tensor || term.kind == Kind::known) {
      binding_of(term);
      out.value = tensors(term.slot).empty() ? nullptr : tensors(term.slot)[0];
      if (!out.value && term.kind == Kind::known) out.numbers = bindings_[term.slot].read();
    }
    if (term.kind == Kind::choice) {
      return first_available(term, expected, out);
    }
    if (term.kind != Kind::call) return true;
    std::vector<Value*> outputs;
    if (!call(term, 1, expected, outputs)) return false;
    out.value = outputs[0];
    return true;
  }

  /// Only a missing part or a missing form passes an alternative over. Any other failure is the
  /// rule's, or a part of the computation could be lost without a word.
  bool first_available(const Term& choice, ElementType expected, Operand& out) {
    const size_t kept = result_.nodes.size();
    for (const Term& each : std::span(choice.operands).first(choice.operands.size() - 1)) {
      lacks_part_ = false;
      const bool built = operand(each, expected, out);
      if (built && (out.value || out.numbers.is_concrete() ||
                    (each.computed && out.numbers.list() != nullptr)))
        return true;
      if (!built && !lacks_part_ && miss_.stage != Miss::Stage::opset) return false;
      result_.nodes.resize(kept);
    }
    return operand(choice.operands.back(), expected, out);
  }

  bool refuse_value(const Term& term, const Datum& datum, std::string_view as) {
    const auto parts = datum.elements();
    const auto unknown = std::ranges::find_if(parts, &Datum::is_unknown);
    return refuse(Miss::Stage::no_form, term.span,
                  unknown != parts.end() ? reason_of(*unknown->get<Datum::Unknown>())
                                         : fmt::format("{} is {}, which cannot be written as {}",
                                                       term.span.view(), datum.text(), as));
  }

  bool materialise(Operand& operand, ElementType type) {
    if (operand.value || operand.numbers.is_absent()) return true;
    if (operand.term->computed && type == ElementType::int64 && !operand.numbers.is_concrete() &&
        (operand.value = symbolic_sizes(operand)))
      return true;
    TensorPtr tensor = to_tensor(operand.numbers, type);
    if (!tensor)
      return refuse_value(*operand.term, operand.numbers, "a constant of type " + name_of(type));
    operand.value = model_.new_constant(hint_, std::move(tensor));
    return true;
  }

  /// The type that a formal input has if no other input settles it.
  static ElementType type_hint(const Schema* schema, size_t index, ElementType expected) {
    const Formal* formal = schema ? schema->input(index) : nullptr;
    if (!formal) return ElementType::unknown;
    if (formal->types.sole() != ElementType::unknown) return formal->types.sole();
    const bool as_output =
        !formal->type_variable.empty() && formal->type_variable == schema->output(0)->type_variable;
    if (as_output && formal->types.contains(expected)) return expected;
    return takes_only_indices(*formal) ? ElementType::int64 : ElementType::unknown;
  }

  static ElementType constant_type(const Schema* schema, std::span<const Operand> operands,
                                   size_t index, ElementType expected) {
    const Formal* formal = schema ? schema->input(index) : nullptr;
    ElementType first_allowed = ElementType::unknown;
    for (size_t i = 0; i < operands.size(); ++i) {
      const ElementType type =
          operands[i].value ? operands[i].value->facts.type : ElementType::unknown;
      const Formal* other = schema ? schema->input(i) : nullptr;
      if (!operands[i].value) continue;
      if (formal && other && !formal->type_variable.empty() &&
          other->type_variable == formal->type_variable)
        return type;
      if (first_allowed == ElementType::unknown && (!formal || formal->types.contains(type)))
        first_allowed = type;
    }
    if (const ElementType hint = type_hint(schema, index, expected); hint != ElementType::unknown)
      return hint;
    if (is_real(first_allowed)) return first_allowed;
    const auto parts = operands[index].numbers.elements();
    const bool whole = std::ranges::none_of(
        parts, [](const Datum& each) { return each.get<double>() != nullptr; });
    return whole && (!formal || formal->types.contains(ElementType::int64)) ? ElementType::int64
                                                                            : ElementType::float32;
  }

  bool gather_operands(const Term& call, const Operator* op, ElementType expected,
                       std::vector<Operand>& operands) {
    const Schema* schema = catalog_.schema(op);
    for (const Term& term : call.operands) {
      if (term.kind == Kind::tensors) {
        for (Value* value : tensors(term.slot)) operands.push_back({value, {}, &term});
        if (operands.size() > max_built_operands)
          throw PackError(call.name, "limit",
                          fmt::format("rule {} grows a node past the limit of {} inputs",
                                      match_.rule->id, max_built_operands));
        continue;
      }
      const bool is_moved =
          schema && !schema->input(operands.size()) && !moved_attributes(op).empty();
      ElementType hint =
          type_hint(is_moved ? &schema_history(op).back() : schema, operands.size(), expected);
      if (hint == ElementType::unknown)
        hint = !operands.empty() && operands[0].value ? operands[0].value->facts.type : root_type_;
      if (term.kind == Kind::each ? !each_operand(term, hint, operands)
                                  : !operand(term, hint, operands.emplace_back()))
        return false;
    }
    return true;
  }

  /// Turns inputs into the attributes that they were in the model's opset.
  bool lower_inputs(Node& node, std::vector<Operand>& operands) {
    for (const MovedAttribute& moved : moved_attributes(node.op)) {
      if (moved.input >= operands.size() || model_.opset() >= moved.input_since) continue;
      const Operand operand = std::exchange(operands[moved.input], {});
      if (operand.value && !operand.value->constant)
        return refuse_opset(*operand.term, moved.input_since);
      const Datum datum =
          operand.value ? Datum::of(*operand.value->constant, false) : operand.numbers;
      if (datum.is_absent()) continue;
      const auto attribute = to_attribute(std::string(moved.attribute), datum, moved.kind);
      const bool rounds = operand.value && moved.kind == AttributeKind::real &&
                          !holds(ElementType::float32, datum.number().value_or(0));
      if (!attribute || rounds) return refuse_value(*operand.term, datum, "an attribute");
      node.attributes.push_back(*attribute);
    }
    if (!operands.empty() && implied_ones_input(node.op, model_.opset()) == operands.size() - 1) {
      const Operand& last = operands.back();
      const Datum numbers = last.value && last.value->constant
                                ? Datum::of(*last.value->constant, false)
                                : last.numbers;
      if (std::ranges::all_of(numbers.elements(),
                              [](const Datum& each) { return each.integer() == 1; }))
        operands.pop_back();
    }
    return true;
  }

  bool refuse_opset(const Term& term, int64_t needed) {
    return refuse(Miss::Stage::opset, term.span,
                  fmt::format("needs opset {}, and the model has {}", needed, model_.opset()));
  }

  /// Refuses a node that the model's opset cannot hold, naming a later opset that can.
  bool refuse_form(const Term& call, const Node& node, const std::string& reason) {
    for (const Schema& later : schema_history(node.op)) {
      if (later.since > model_.opset(node.op->domain) && !later.deprecated &&
          find_misfit(node, later).empty())
        return refuse_opset(call, later.since);
    }
    return refuse(Miss::Stage::contradiction, call.name,
                  fmt::format("the new {} cannot run: {}", node.op->full_name(), reason));
  }

  bool add_attribute(Node& node, const AttributeTerm& term, ElementType expected) {
    const std::string name(term.name.view());
    const Schema* schema = catalog_.schema(node.op);
    const AttributeSpec* spec = schema ? schema->attribute(name) : nullptr;
    const AttributeKind kind = spec ? spec->kind : AttributeKind::unknown;
    const Binding* binding = term.value.kind == Kind::known ? &binding_of(term.value) : nullptr;
    const Datum datum = binding ? binding->read() : term.value.literal;
    if (datum.is_absent()) return true;
    std::optional<Attribute> attribute;
    if (binding && binding->attribute &&
        (kind == binding->attribute->kind || kind == AttributeKind::unknown)) {
      attribute = Attribute{name, binding->attribute->kind, binding->attribute->payload};
    } else if (kind != AttributeKind::tensor) {
      attribute = to_attribute(name, datum, kind);
    } else if (TensorPtr tensor = binding && binding->value ? binding->value->constant
                                                            : to_tensor(datum, expected)) {
      attribute = Attribute::of(name, as_attribute_of(node.op, std::move(tensor)));
    }
    if (!attribute) return refuse_value(term.value, datum, "the attribute " + name);
    node.attributes.push_back(std::move(*attribute));
    return true;
  }

  bool add_attributes(const Term& call, Node& node, ElementType expected) {
    if (!std::ranges::all_of(call.attributes, [&](const AttributeTerm& term) {
          return add_attribute(node, term, expected);
        }))
      return false;
    for (size_t i = 0; call.rest_slot >= 0 && i < bindings_[call.rest_slot].rest.size(); ++i) {
      const Attribute& carried = *bindings_[call.rest_slot].rest[i];
      if (!call.attribute(carried.name)) node.attributes.push_back(carried);
    }
    if (!node.bodies().empty())
      return refuse(Miss::Stage::no_form, call.name, "a replacement cannot carry a subgraph");
    // What an older opset lacks, it has at its default.
    const Schema* schema = catalog_.schema(node.op);
    std::erase_if(node.attributes, [&](const Attribute& attribute) {
      const Attribute* original = schema && !schema->attribute(attribute.name)
                                      ? original_default(node.op, attribute.name)
                                      : nullptr;
      const auto* list = attribute.get<std::vector<int64_t>>();
      const bool implied = schema && !schema->attribute(attribute.name) && list &&
                           is_implied_default(node, attribute);
      return implied || (original && original->same_value(attribute));
    });
    return true;
  }

  const Operator* operator_of(const Term& call) {
    if (call.op) return call.op;
    const Binding& binding = binding_of(call);
    const Datum name = binding.read();
    if (!binding.node && !name.get<std::string>()) return nullptr;
    return binding.node ? binding.node->op : operator_named(*name.get<std::string>());
  }

  bool call(const Term& call, size_t output_count, ElementType expected,
            std::vector<Value*>& outputs, std::span<const size_t> omitted = {}) {
    const Operator* op = operator_of(call);
    lacks_part_ = op == nullptr;
    if (!op)
      return refuse(Miss::Stage::no_form, call.name,
                    fmt::format("{} names no operator", call.name.view()));
    if (!catalog_.can_emit(op)) {
      const auto history = schema_history(op);
      if (!history.empty() && history[0].since > model_.opset(op->domain))
        return refuse_opset(call, history[0].since);
      return refuse(Miss::Stage::opset, call.name,
                    fmt::format("{} has no form in opset {}", op->full_name(), model_.opset()));
    }
    std::vector<Operand> operands;
    Node& node = *model_.new_node(op, {}, match_.root->scope);
    node.name = match_.root->name;
    node.made_by = makers_of(op);
    node.chosen_with = match_.rule->is_tuned() ? match_.root->id + 1 : match_.root->chosen_with;
    if (!gather_operands(call, op, expected, operands) || !add_attributes(call, node, expected) ||
        !prepare_reshape(node, operands) || !lower_inputs(node, operands))
      return false;
    const Schema* schema = catalog_.schema(op);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i].value &&
          !materialise(operands[i], constant_type(schema, operands, i, expected)))
        return false;
      node.inputs.push_back(operands[i].value);
    }
    while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
    if (&call == unbuilt_call_) {
      unbuilt_inputs_ = std::move(node.inputs);
      outputs.assign(1, match_.root->outputs[0]);
      return true;
    }
    for (size_t i = 0; i < output_count; ++i) outputs.push_back(model_.add_output(node, hint_));
    for (const size_t position : omitted) outputs[position] = node.outputs[position] = nullptr;
    while (!node.outputs.empty() && !node.outputs.back()) node.outputs.pop_back();
    if (!settle(call, node)) return false;
    if (node.inputs.empty()) release_steps(operands);
    return true;
  }

  /// Old versions of these operators take only equal shapes, so those must be proved.
  bool may_need_broadcasting(const Node& node) const {
    if (!has_trait(node.op, Trait::broadcasts) || node.integer("broadcast", 0) != 0) return false;
    const Value* first = node.inputs[0];
    const Schema* schema = catalog_.schema(node.op);
    return schema && schema->predates_broadcasting() &&
           std::ranges::any_of(node.inputs, [&](const Value* input) {
             return input != first &&
                    (!first->facts.shape || input->facts.shape != first->facts.shape ||
                     std::ranges::any_of(*first->facts.shape, &Dim::is_unknown));
           });
  }

  /// Type-checks a new node, and folds it or adds it to the patch.
  bool settle(const Term& call, Node& node) {
    if (TensorPtr tensor = constant_of(node))
      return set_constant(*node.outputs[0], std::move(tensor)), true;
    if (node.op->domain == weights_domain) {
      const auto tensors = folder_.fold_weights(node);
      lacks_part_ = !tensors && node.op->name == "Products";
      if (tensors) return take_folded(node, *tensors);
      return refuse(Miss::Stage::no_form, call.name,
                    fmt::format("{} cannot be computed here", node.op->full_name()));
    }
    const Inferred inferred = infer_node(node, catalog_);
    if (!inferred.fault.empty()) {
      const Schema* schema = catalog_.schema(node.op);
      lacks_part_ = schema && (lacks_input(node, *schema) || lacks_attribute(node, *schema));
      if (schema && !find_misfit(node, *schema).empty())
        return refuse_form(call, node, inferred.fault);
      if (model_.opset() < 8 && has_trait(node.op, Trait::broadcasts)) return refuse_opset(call, 8);
      return refuse(Miss::Stage::contradiction, call.name,
                    fmt::format("the new {} cannot run: {}", node.op->full_name(), inferred.fault));
    }
    if (may_need_broadcasting(node)) return refuse_opset(call, 8);
    if (!folder_.can_fold(node, inferred.outputs)) {
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i]) assign_facts(*node.outputs[i], inferred.outputs[i]);
      }
      // Refused here, it leaves the turn to the next alternative.
      if (auto refusal = result_.lowers ? std::nullopt : find_refusal(node, catalog_))
        return refuse(Miss::Stage::opset, call.name, std::move(refusal->text));
      result_.nodes.push_back(&node);
      return true;
    }
    const auto tensors = folder_.fold(node, inferred.outputs);
    if (!tensors)
      return refuse(Miss::Stage::no_form, call.name,
                    fmt::format("the constant {} cannot be evaluated", node.op->name));
    if (match_.rule->numerics == Numerics::close && tensors->front() &&
        !is_finite(*tensors->front()) && has_finite_inputs(node)) {
      return refuse(Miss::Stage::no_form, call.name,
                    fmt::format("the constant {} overflows", node.op->name));
    }
    return take_folded(node, *tensors);
  }

  bool take_folded(Node& node, const std::vector<TensorPtr>& tensors) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i]) set_constant(*folded_.emplace_back(node.outputs[i]), tensors.at(i));
    }
    node.inputs.clear();
    return true;
  }

  bool add_swaps(int old_slot, int new_slot) {
    const std::span<Value* const> olds = tensors(old_slot);
    const std::vector<Value*>& news = made_[new_slot];
    const Span& span = match_.rule->variables[new_slot].span;
    for (size_t k = 0; k < olds.size(); ++k) {
      if (!olds[k] || !olds[k]->is_read()) continue;
      if (k >= news.size() || !news[k])
        return refuse(Miss::Stage::no_form, span,
                      fmt::format("{} has no value in this match", span.view()));
      if (olds[k]->scope != match_.root->scope)
        return refuse(Miss::Stage::no_form, span,
                      fmt::format("{} is outside this subgraph", span.view()));
      if (contradicts(olds[k]->facts, news[k]->facts)) {
        return refuse(Miss::Stage::contradiction, span,
                      fmt::format("the replacement makes {} {}, where it was {}", span.view(),
                                  news[k]->facts.text(), olds[k]->facts.text()));
      }
      result_.swaps.push_back({olds[k], news[k]});
    }
    return true;
  }

  bool goes_with(const Value& value, const HashSet<const Node*>& roots) const {
    const auto reads = [&](const Node* node) {
      return std::ranges::count(node->inputs, &value) > 0;
    };
    return value.output_count == 0 && !value.kept &&
           std::ranges::all_of(value.uses,
                               [&](const Use& use) { return roots.contains(use.node); }) &&
           (value.uses.empty() ||
            (std::ranges::none_of(result_.nodes, reads) &&
             std::ranges::count(result_.swaps, &value, &Replacement::Swap::fresh) == 0));
  }

  bool collect_results() {
    for (const auto& [old_slot, new_slot] : match_.rule->results) {
      if (!add_swaps(old_slot, new_slot)) return false;
    }
    result_.roots = match_.roots;
    HashSet<const Node*> roots(match_.roots.begin(), match_.roots.end());
    HashSet<const Value*> replaced;
    for (const auto& [old, fresh] : result_.swaps) {
      if (!replaced.insert(old).second)
        return refuse(Miss::Stage::no_form, match_.rule->root().term.span,
                      fmt::format("\"{}\" would be replaced twice", old->name));
      if (roots.insert(old->producer).second) result_.roots.push_back(old->producer);
    }
    for (const Node* root : result_.roots) {
      for (const Value* output : root->outputs) {
        if (!output || replaced.contains(output) || goes_with(*output, roots)) continue;
        return refuse(
            Miss::Stage::no_form, match_.rule->root().term.span,
            fmt::format("the output \"{}\" is read, and nothing replaces it", output->name));
      }
    }
    return true;
  }

  const Match& match_;
  Catalog& catalog_;
  Model& model_;
  Folder& folder_;
  /// A copy of those of the match, where the replacement has expressions that add to them.
  std::vector<Binding> own_bindings_;
  std::span<const Binding> bindings_;
  /// The tensors of the variables that the replacement defines.
  std::vector<std::vector<Value*>> made_;
  std::string_view hint_ = "value";
  ElementType root_type_ = ElementType::unknown;
  Replacement result_;
  std::vector<Value*> folded_;
  /// A call of which only the inputs are wanted.
  const Term* unbuilt_call_ = nullptr;
  std::vector<Value*> unbuilt_inputs_;
  Miss miss_;
  /// The last refusal was for an input, attribute or operator that this match does not have.
  bool lacks_part_ = false;
};

bool term_may_have_form(const Term& term, Catalog& catalog) {
  const auto inner = [&](const Term& each) { return term_may_have_form(each, catalog); };
  if (term.kind == Kind::choice) return std::ranges::any_of(term.operands, inner);
  if (term.kind == Kind::call && term.optional) return inner(term.operands[0]);
  return (!term.op || catalog.can_emit(term.op)) && std::ranges::all_of(term.operands, inner);
}

}  // namespace

std::optional<Patch> build_middle(const Match& match, Catalog& catalog, Folder& folder) {
  // One neighbour on each side is enough to give numbers their type.
  Match narrow = match;
  const Splice splice = match.rule->splice.value_or(Splice{});
  std::span<Value* const>& before = narrow.bindings[splice.before].values;
  std::span<Value* const>& after = narrow.bindings[splice.after].values;
  before = before.last(std::min<size_t>(before.size(), 1));
  after = after.first(std::min<size_t>(after.size(), 1));
  std::optional<Patch> patch = Builder(narrow, catalog, folder).build_middle();
  if (!patch || patch->results.size() < before.size() + after.size() ||
      std::ranges::count(patch->results, nullptr) > 0)
    return std::nullopt;
  patch->results = {patch->results.begin() + std::ssize(before),
                    patch->results.end() - std::ssize(after)};
  return patch;
}

std::variant<Replacement, Miss> build_replacement(const Match& match, Catalog& catalog,
                                                  Folder& folder) {
  return Builder(match, catalog, folder).build();
}

bool may_have_form(const Rule& rule, Catalog& catalog) {
  const auto is_required = [&](const Line& line) {
    const int old = line.outputs[0].rest_slot;
    return old < 0 || !rule.variables[old].replaced || rule.variables[old].certain;
  };
  return rule.allows_opset(catalog.model().opset()) &&
         std::ranges::all_of(rule.replace, [&](const Line& line) {
           return !is_required(line) || term_may_have_form(line.term, catalog);
         });
}

}  // namespace rewrite
