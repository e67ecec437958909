#include "src/passes/opset_changes.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/error.h"

namespace rewrite {
namespace {

/// A value of an attribute that only some opsets have.
struct Spelling {
  std::string_view op;
  std::string_view value;
  int64_t since;
  int64_t until = INT64_MAX;
};

constexpr std::array spellings{
    Spelling{"Pad", "wrap", 19},
    Spelling{"Resize", "half_pixel_symmetric", 19},
    Spelling{"Resize", "tf_half_pixel_for_nn", 11, 12},
    Spelling{"ScatterElements", "max", 18},
    Spelling{"ScatterElements", "min", 18},
    Spelling{"ScatterND", "max", 18},
    Spelling{"ScatterND", "min", 18},
};

constexpr int64_t first_with_negative_axes = 11;
constexpr int64_t first_with_coordinate_modes = 11;
constexpr int64_t first_with_one_softmax_axis = 13;
constexpr int64_t first_with_allowzero = 14;
constexpr int64_t first_with_group_scale_per_channel = 21;

bool loses_negative_axes(Conversion conversion) {
  return conversion.to < conversion.from && conversion.crosses(first_with_negative_axes);
}

bool counts_from_the_end(const Node& node) {
  const Attribute* axes = node.attribute("axes");
  const auto* listed = axes ? axes->get<std::vector<int64_t>>() : nullptr;
  // Or axes, from the opset in which they became an input.
  const bool has_indices = node.op->is("Gather") || node.op->is("Squeeze") ||
                           node.op->is("Unsqueeze") || has_trait(node.op, Trait::reduction);
  const auto indices = has_indices ? operand_integers(node, 1) : std::nullopt;
  const auto is_negative = [](int64_t number) { return number < 0; };
  return node.integer("axis", 0) < 0 || (listed && std::ranges::any_of(*listed, is_negative)) ||
         (indices && std::ranges::any_of(*indices, is_negative));
}

/// Resize 10 rounds down where it enlarges, and up where it shrinks.
std::string rounding_of(const Node& resize) {
  if (resize.op->is("Upsample")) return "floor";
  const TensorPtr scales = resize.inputs[1]->constant;
  if (!scales) throw InputError("how it rounds depends on its scales, which are not constant");
  bool shrinks = false;
  bool enlarges = false;
  for (int64_t i = 0; i < scales->size(); ++i) {
    shrinks |= scales->real_at(i) < 1;
    enlarges |= scales->real_at(i) > 1;
  }
  if (shrinks && enlarges) throw InputError("it rounds up along one axis and down along another");
  return shrinks ? "ceil" : "floor";
}

}  // namespace

void require_convertible(const Node& node, Conversion conversion) {
  for (const Attribute& attribute : node.attributes) {
    const auto* text = attribute.get<std::string>();
    const auto spelling = std::ranges::find_if(spellings, [&](const Spelling& each) {
      return text && each.value == *text && node.op->is(each.op);
    });
    if (spelling != spellings.end() &&
        (conversion.to < spelling->since || conversion.to > spelling->until))
      throw InputError(fmt::format("{} cannot be \"{}\" there", attribute.name, *text));
  }
  if (loses_negative_axes(conversion) && !has_trait(node.op, Trait::softmax) &&
      counts_from_the_end(node))
    throw InputError("axes and indices cannot be negative there");
  if (node.op->is("GroupNormalization") && conversion.crosses(first_with_group_scale_per_channel))
    throw InputError("its scale is for each group in one opset, and for each channel in the other");
}

bool is_converted_directly(const Node& node, Conversion conversion) {
  return has_trait(node.op, Trait::softmax) && node.output(0) &&
         (conversion.crosses(first_with_one_softmax_axis) || loses_negative_axes(conversion));
}

Patch convert_directly(Model& model, const Node& node, Conversion conversion) {
  Patch patch;
  const auto add = [&](std::string_view op, std::vector<Value*> inputs,
                       std::vector<Attribute> attributes) {
    Node& added =
        *patch.nodes.emplace_back(model.new_node(Operator::get(op), std::move(inputs), node.scope));
    added.attributes = std::move(attributes);
    added.name = node.name;
    added.order = node.order;
    patch.results = {model.add_output(added, node.outputs[0]->name)};
    return patch.results[0];
  };
  Value* data = node.inputs[0];
  const Shape* shape = shape_of_input(node, 0);
  const int64_t rank = shape ? std::ssize(*shape) : 0;
  int64_t axis = node.integer("axis", conversion.from < first_with_one_softmax_axis ? 1 : -1);
  if (axis < 0) axis += rank;
  if (axis < 0 && loses_negative_axes(conversion))
    throw InputError("its axis is negative, and its rank unknown");
  // The older form spans all the axes from this one on.
  const bool is_last = axis == -1 || (shape && axis >= 0 && axis < rank &&
                                      std::all_of(
                                          shape->begin() + axis + 1, shape->end(),
                                          [](const Dim& dim) { return dim.is(1); }));
  if (is_last || !conversion.crosses(first_with_one_softmax_axis)) {
    add(node.op->name, {data}, {Attribute::of("axis", axis)});
    patch.nodes[0]->source = node.source;
    return patch;
  }
  if (conversion.to < conversion.from)
    throw InputError("there it can work only along the last axis");
  Value* rows = add(node.op->name, {add("Flatten", {data}, {Attribute::of("axis", axis)})}, {});
  add("Reshape", {rows, add("Shape", {data}, {})},
      conversion.to < first_with_allowzero ? std::vector<Attribute>{}
                                           : std::vector{Attribute::of("allowzero", int64_t{1})});
  return patch;
}

void mend_converted(Node& converted, const Node& original, Conversion conversion) {
  // Attributes that become inputs are made floats, whatever the type of the data.
  for (const MovedAttribute& moved : moved_attributes(original.op)) {
    Value* input = converted.op == original.op ? converted.input(moved.input) : nullptr;
    if (!input || moved.type != ElementType::unknown || conversion.from >= moved.input_since)
      continue;
    if (const TensorPtr tensor = moved_constant(original, moved)) {
      set_constant(*input, tensor);
    } else if (!original.attribute(moved.attribute)) {
      converted.inputs[moved.input] = nullptr;
    }
  }
  while (!converted.inputs.empty() && !converted.inputs.back()) converted.inputs.pop_back();
  // It leaves the unused `value` of a Pad that reflects or repeats its edge.
  std::erase_if(converted.attributes, [&](const Attribute& attribute) {
    const MovedAttribute* moved = moved_attribute(converted.op, attribute.name);
    return moved && conversion.to >= moved->input_since && attribute.name == "value";
  });
  if (!converted.op->is("Resize") || !conversion.crosses(first_with_coordinate_modes)) return;
  if (conversion.to < conversion.from) throw InputError("there it has no coordinate modes");
  std::erase_if(converted.attributes, [](const Attribute& each) { return each.name != "mode"; });
  converted.attributes.push_back(
      Attribute::of("coordinate_transformation_mode", std::string("asymmetric")));
  const Attribute* mode = converted.attribute("mode");
  if (!mode || mode->same_value(Attribute::of("mode", std::string("nearest"))))
    converted.attributes.push_back(Attribute::of("nearest_mode", rounding_of(original)));
}

}  // namespace rewrite
