#include "src/passes/older_opset.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/libonnx.h"
#include "interpreter/facts/inference.h"
#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/error.h"
#include "interpreter/graph/traversal.h"
#include "src/passes/opset_changes.h"
#include "src/passes/preparation.h"

namespace rewrite {
namespace {

/// Below it, ONNX's own converter takes over.
constexpr int64_t oldest_by_rules = 11;

/// A node as an older opset writes it. Throws InputError with the reason why it cannot.
class Respelling {
 public:
  Respelling(const Node& original, Model& model, Conversion conversion)
      : node{.op = original.op,
             .inputs = original.inputs,
             .outputs = original.outputs,
             .attributes = original.attributes},
        model_(model),
        conversion_(conversion) {
    const Schema* before = onnx_schema(node.op, conversion.from);
    const Schema* after = onnx_schema(node.op, conversion.to);
    if (!before || !after || after->deprecated) throw InputError("it has no such operator");
    require_convertible(node, conversion);
    if (before == after) return;
    keep_meaning();
    move_inputs_back();
    drop_defaults(*before, *after);
    require_no_containers();
    require_output_types(*after);
    if (const std::string misfit = find_misfit(node, *after); !misfit.empty())
      throw InputError(misfit);
  }

  Node node;
  /// A Reshape no longer takes a computed size of 0.
  bool loses_empty = false;

 private:
  bool is(std::string_view op, int64_t changed_in) const {
    return node.op->is(op) && conversion_.crosses(changed_in);
  }

  void erase(std::string_view name) {
    std::erase_if(node.attributes, [&](const Attribute& each) { return each.name == name; });
  }

  template <class T>
  void set(const std::string& name, T value) {
    erase(name);
    node.attributes.push_back(Attribute::of(name, std::move(value)));
  }

  std::string text(std::string_view name, const std::string& otherwise) const {
    const Attribute* found = node.attribute(name);
    return found && found->get<std::string>() ? *found->get<std::string>() : otherwise;
  }

  /// The changes that the schemas do not show, and the attributes that make no difference here.
  void keep_meaning() {
    if (has_trait(node.op, Trait::softmax) && conversion_.crosses(13)) keep_softmax_axis();
    if (has_trait(node.op, Trait::quantization)) simplify_quantization();
    if (has_trait(node.op, Trait::reduction) && !node.op->name.starts_with("Arg"))
      simplify_reduction();
    if (conversion_.crosses(22) && node.integer("ceil_mode", 0) != 0 && !node.invalid)
      require_same_windows();
    if (is("Reshape", 14) && node.integer("allowzero", 0) != 0) drop_allowzero();
    if (is("Split", 18) && node.attribute("num_outputs")) require_even_parts();
    if (is("GridSample", 20)) rename_sampling_mode();
    if (is("Resize", 13)) fill_resize_inputs();
    if (is("Dropout", 12)) drop_dropout_settings();
    if (is("DFT", 20) && !node.input(2)) set("axis", int64_t{-2});
    if (has_trait(node.op, Trait::casts) && conversion_.crosses(19)) erase("saturate");
    if (is("RoiAlign", 16)) {
      if (text("coordinate_transformation_mode", "half_pixel") != "output_half_pixel")
        throw InputError("there it does not shift the regions by half a pixel");
      erase("coordinate_transformation_mode");
    }
  }

  void keep_softmax_axis() {
    const Shape* shape = shape_of_input(node, 0);
    const int64_t axis = node.integer("axis", -1);
    if (axis != -1 &&
        !(shape && std::all_of(shape->begin() + normal_axis(axis, shape->size()) + 1, shape->end(),
                               [](const Dim& size) { return size.is(1); })))
      throw InputError("there it can work only along the last axis");
    set("axis", axis);
  }

  void simplify_quantization() {
    if (conversion_.crosses(21) &&
        (node.input(2) ||
         node.integer("output_dtype", 0) == static_cast<int64_t>(ElementType::uint8)) &&
        node.op->is("QuantizeLinear"))
      erase("output_dtype");
    if (!conversion_.crosses(13)) return;
    const Shape* scale = shape_of_input(node, 1);
    if (!scale || !product(*scale).is(1))
      throw InputError("there it has one scale for the whole tensor");
    erase("axis");
  }

  void simplify_reduction() {
    const Shape* axes = shape_of_input(node, 1);
    const bool has_axes = axes && axes->size() == 1 && (*axes)[0].lower() > 0;
    if (has_axes) erase("noop_with_empty_axes");
    if (axes && product(*axes).is(0)) node.inputs.resize(1);
  }

  void drop_allowzero() {
    const auto sizes = operand_values(node, 1);
    const Shape* from = shape_of_input(node, 0);
    loses_empty = !sizes;
    for (size_t i = 0; sizes && i < sizes->size(); ++i) {
      const Dim& size = (*sizes)[i];
      if (from && i < from->size() && (*from)[i] == size) continue;
      if (size.is(0)) throw InputError("there a size of 0 copies the input's");
      loses_empty |= !size.is_constant() && size.lower() <= 0;
    }
    erase("allowzero");
  }

  void require_even_parts() {
    const auto has_size_of_first = [&](const Value* part) {
      return part && part->facts.shape && part->facts.shape == node.outputs[0]->facts.shape;
    };
    if (!node.output(0) || !std::ranges::all_of(node.outputs, has_size_of_first))
      throw InputError("there its parts must be equal, or have their sizes given");
    erase("num_outputs");
  }

  void rename_sampling_mode() {
    const Shape* shape = shape_of_input(node, 0);
    if (!shape || shape->size() != 4) throw InputError("there it samples only images");
    const std::string mode = text("mode", "linear");
    set("mode", mode == "nearest" ? mode : "bi" + mode);
  }

  void fill_resize_inputs() {
    node.inputs.resize(std::max<size_t>(node.inputs.size(), 3));
    for (const size_t index : {1, 2}) {
      if (!node.inputs[index])
        node.inputs[index] =
            model_.new_constant("none", make_tensor(ElementType::float32, {0}, Bytes::own("")));
    }
  }

  void drop_dropout_settings() {
    if (is_random(node, conversion_.from)) throw InputError("there it cannot be in training mode");
    node.inputs.resize(1);
    erase("seed");
  }

  void move_inputs_back() {
    for (const MovedAttribute& moved : moved_attributes(node.op)) {
      const Value* input =
          conversion_.crosses(moved.input_since) ? node.input(moved.input) : nullptr;
      if (!input) continue;
      if (!input->constant || !is_integer(input->facts.type))
        throw InputError(fmt::format("there its {} must be constant", moved.attribute));
      const std::string name(moved.attribute);
      moved.kind == AttributeKind::integer ? set(name, input->constant->integer_at(0))
                                           : set(name, input->constant->integers());
      node.inputs[moved.input] = nullptr;
    }
    while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
  }

  void drop_defaults(const Schema& before, const Schema& after) {
    const Node whole = node;
    std::erase_if(node.attributes, [&](const Attribute& attribute) {
      if (after.attribute(attribute.name)) return false;
      const AttributeSpec* spec = before.attribute(attribute.name);
      if ((spec && spec->fallback && spec->fallback->same_value(attribute)) ||
          is_implied_default(whole, attribute))
        return true;
      throw InputError(fmt::format("there it has no attribute {}", attribute.name));
    });
  }

  void require_output_types(const Schema& after) const {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value* output = node.outputs[i];
      if (output && !output->facts.container && output->facts.type != ElementType::unknown &&
          after.output(i) && !after.output(i)->types.contains(output->facts.type))
        throw InputError("there it cannot make " + name_of(output->facts.type));
    }
  }

  /// Before opset 22 a last window that starts in the padding counts too.
  void require_same_windows() const {
    const auto list = [&](std::string_view name) {
      const Attribute* given = node.attribute(name);
      const auto* numbers = given ? given->get<std::vector<int64_t>>() : nullptr;
      return numbers ? *numbers : implied_default(node, name).value_or(std::vector<int64_t>());
    };
    const auto kernel = list("kernel_shape");
    const auto strides = list("strides");
    const auto dilations = list("dilations");
    const auto pads = list("pads");
    const Shape* from = shape_of_input(node, 0);
    const size_t count = kernel.size();
    if (!from || from->size() != count + 2 || pads.size() != 2 * count || strides.size() != count)
      return;
    for (size_t i = 0; i < count; ++i) {
      if (!(*from)[i + 2].is_constant()) continue;
      const int64_t end = (*from)[i + 2].value() + pads[i];
      const int64_t room =
          end + pads[count + i] - (kernel[i] - 1) * (i < dilations.size() ? dilations[i] : 1) - 1;
      if ((room + strides[i] - 1) / strides[i] * strides[i] >= end)
        throw InputError("there it has one more window, which starts in the padding");
    }
  }

  void require_no_containers() const {
    const bool took_only_tensors = is("Identity", 14) || is("If", 13) || is("Loop", 13);
    if (took_only_tensors && std::ranges::any_of(node.outputs, [](const Value* output) {
          return output && output->facts.container;
        }))
      throw InputError("there it takes no sequence");
  }

  Model& model_;
  Conversion conversion_;
};

bool is_versioned(const Node& node) {
  return node.op->domain.empty() && !schema_history(node.op).empty();
}

}  // namespace

bool is_lowered_by_rules(const Model& model, std::optional<int64_t> opset) {
  return opset && *opset >= 7 && *opset < model.opset() && model.opset() > oldest_by_rules &&
         model.opset() <= newest_opset();
}

Target older_opset_target(int64_t opset) {
  Target target{.name = fmt::format("opset {}", opset)};
  target.judge = [opset](Node& node, Catalog& catalog) -> std::string {
    const auto refusal = [&](std::string_view reason) {
      return fmt::format("{} has no form in opset {}: {}", node.op->name, opset, reason);
    };
    try {
      if (is_versioned(node))
        Respelling(node, catalog.model(), {catalog.opset(), std::max(opset, oldest_by_rules)});
      return "";
    } catch (const InputError& error) {
      return refusal(error.what());
    } catch (const CannotRun& error) {
      return refusal(error.reason);
    }
  };
  return target;
}

std::vector<std::string> lower_opset(Catalog& catalog, int64_t opset,
                                     const Declarations& declarations) {
  Model& model = catalog.model();
  const Conversion conversion{model.opset(), std::max(opset, oldest_by_rules)};
  bool loses_empty = false;
  for (Node* node : all_sorted_nodes(*model.graph)) {
    if (!is_versioned(*node)) continue;
    Respelling older(*node, model, conversion);
    loses_empty |= older.loses_empty;
    node->attributes = std::move(older.node.attributes);
    for (size_t i = 0; i < node->inputs.size(); ++i) Model::set_input(*node, i, nullptr);
    node->inputs.resize(older.node.inputs.size());
    node->use_positions.resize(node->inputs.size());
    for (size_t i = 0; i < node->inputs.size(); ++i)
      Model::set_input(*node, i, older.node.inputs[i]);
  }
  model.opsets[""] = conversion.to;
  if (opset < conversion.to) convert_opset(model, opset, declarations);
  // Below version 4 every weight would have to be an input.
  model.ir_version = std::min(
      model.ir_version, std::max<int64_t>(ir_version_for(opset), model.functions.empty() ? 4 : 8));
  if (!loses_empty) return {};
  return {
      "Before opset 14 a Reshape cannot be given a size of 0, so an empty input may be refused."};
}

bool waits_for_constant(const Node& node, int64_t opset) {
  return opset < oldest_by_rules && (node.op->is("Resize") || node.op->is("Upsample")) &&
         node.input(1) && !node.inputs[1]->constant;
}

}  // namespace rewrite
