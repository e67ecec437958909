// The part of draws.h for operators whose operands must fit each other in a way of their own.
#include <algorithm>
#include <numeric>

#include "interpreter/facts/operators.h"
#include "src/lint/search/draws.h"

namespace rewrite {
namespace {

Sizes sizes_of(const Site& site, size_t index) {
  return site.input(index) ? usual_sizes(*site.input(index)) : Sizes{};
}

int64_t size_along(const Sizes& shape, int64_t axis) {
  return shape.empty() ? 1
                       : shape[(axis % std::ssize(shape) + std::ssize(shape)) % std::ssize(shape)];
}

bool says(const Site& site, std::string_view attribute, std::string_view word) {
  const auto* text = site.get<std::string>(attribute);
  return text && *text == word;
}

int64_t direction_count(const Site& site) {
  return says(site, "direction", "bidirectional") ? 2 : 1;
}

Instance::Slot constant(ElementType type, const Sizes& dims, const auto& numbers) {
  return Instance::constant(tensor_of(type, dims, numbers));
}

auto repeated(const Sizes& dims, auto number) {
  return std::vector(element_count(dims).value_or(0), number);
}

/// One for each block, for each entry of the axis, or for all.
Sizes scale_shape(const Site& site, bool per_axis) {
  Sizes shape = sizes_of(site, 0);
  const int64_t axis = site.integer("axis", 1);
  const int64_t block = site.integer("block_size", 0);
  if (block <= 0 || shape.empty())
    return per_axis && shape.size() > 1 ? Sizes{size_along(shape, axis)} : Sizes{};
  int64_t& size = shape[(axis % std::ssize(shape) + std::ssize(shape)) % std::ssize(shape)];
  size = (size + block - 1) / block;
  return shape;
}

Sizes recurrent_shape(const Site& site, size_t index) {
  const int64_t ways = direction_count(site);
  const int64_t hidden = site.integer("hidden_size", 2);
  const int64_t rows = hidden * (site.step->op->is("LSTM") ? 4 : site.step->op->is("GRU") ? 3 : 1);
  const Sizes x = site.input(0) ? sizes_of(site, 0) : Sizes{3, 2, 3};
  const std::array<Sizes, 8> shapes{x,
                                    Sizes{ways, rows, size_along(x, 2)},
                                    {ways, rows, hidden},
                                    {ways, 2 * rows},
                                    {size_along(x, 1)},
                                    {ways, size_along(x, 1), hidden},
                                    {ways, size_along(x, 1), hidden},
                                    {ways, 3 * hidden}};
  return shapes[std::min<size_t>(index, 7)];
}

}  // namespace

std::optional<Sizes> Draws::special_shape(const Site& site, size_t index) {
  const Operator* op = site.step->op;
  const Sizes data = sizes_of(site, 0);
  if (has_trait(op, Trait::recurrent)) return recurrent_shape(site, index);
  if (op->is("DepthToSpace"))
    return random_.pick<Sizes>(
        {{1, 8, 2, 3}, {2, 4, 1, 2}, {1, 12, 2, 2}, {1, 16, 1, 1}, {1, 18, 1, 2}});
  if (op->is("SpaceToDepth"))
    return random_.pick<Sizes>({{1, 2, 4, 6}, {2, 1, 2, 2}, {1, 3, 6, 6}, {1, 2, 4, 4}});
  if (index == 0 &&
      (op->is("Resize") || op->is("LRN") || op->is("GridSample") || op->is("GroupNormalization")))
    return random_.pick<Sizes>({{1, 2, 3, 4}, {2, 4, 2, 2}, {1, 2, 4, 4}, {1, 6, 5, 3}});
  if (op->is("QLinearMatMul")) return index == 0 ? Sizes{2, 3} : Sizes{size_along(data, -1), 2};
  if (op->is("RoiAlign") && index == 0) return Sizes{1, 2, 6, 5};
  if (op->is("RotaryEmbedding") && op->domain.empty() && index < 3)
    return index == 0 ? Sizes{2, 2, 3, 4} : Sizes{2, 3, 2};
  if (op->is("GridSample")) return Sizes{size_along(data, 0), 2, 3, 2};
  if (op->is("GroupNormalization")) return Sizes{size_along(data, 1)};
  if (op->is("Attention") && index < 3) return site.input(0) ? data : Sizes{2, 2, 3, 4};
  if (op->is("Attention") && index == 3)
    return Sizes{size_along(data, 2), size_along(sizes_of(site, 1), 2)};
  if (op->is("ScatterElements") && index == 2) return sizes_of(site, 1);
  if (op->is("ScatterND") && index == 2 && !data.empty()) {
    Sizes rows = data;
    rows[0] = size_along(sizes_of(site, 1), 0);
    return rows;
  }
  return std::nullopt;
}

std::optional<Attribute> Draws::special_attribute(const Site& site, const AttributeSpec& spec) {
  const Operator* op = site.step->op;
  if (spec.name == "activations" && has_trait(op, Trait::recurrent)) {
    std::vector<std::string> names(direction_count(site) * (op->is("LSTM")  ? 3
                                                            : op->is("GRU") ? 2
                                                                            : 1));
    std::ranges::generate(names, [&] { return random_.pick({"Tanh", "Sigmoid", "Relu"}); });
    return Attribute{spec.name, AttributeKind::strings, names};
  }
  // The natural size of the result, or one less.
  const Sizes data = sizes_of(site, 0);
  const Sizes weights = sizes_of(site, 1);
  const auto* strides = site.get<Sizes>("strides");
  if (!op->is("ConvTranspose") || data.size() < 3 || weights.size() != data.size() ||
      (strides && strides->size() + 2 != data.size()))
    return std::nullopt;
  Sizes sizes;
  for (size_t axis = 2; axis < data.size(); ++axis) {
    const int64_t stride = strides ? std::clamp<int64_t>((*strides)[axis - 2], 1, 1000) : 1;
    sizes.push_back(
        std::max<int64_t>(1, stride * (data[axis] - 1) + weights[axis] - random_.between(0, 1)));
  }
  return Attribute::of(spec.name, sizes);
}

Instance::Slot Draws::resize_operand(const Site& site, size_t index) {
  const Sizes shape = sizes_of(site, 0);
  const auto* axes = site.get<Sizes>("axes");
  Sizes sizes = axes ? Sizes() : shape;
  for (const int64_t axis : axes ? *axes : Sizes()) sizes.push_back(size_along(shape, axis));
  const size_t first_changed = axes || sizes.size() < 2 ? 0 : sizes.size() - 2;
  const bool has_region =
      site.step->op->is("Resize") && site.schema && site.schema->inputs.size() > 2;
  if (has_region && index == 1 &&
      says(site, "coordinate_transformation_mode", "tf_crop_and_resize")) {
    std::vector<double> region(2 * sizes.size(), 1);
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      region[axis] = axis < first_changed ? 0 : random_.pick({0.0, 0.25, -0.5});
    return constant(ElementType::float32, {std::ssize(region)}, region);
  }
  if (shape.size() < 2 || (has_region && (index == 1 || (index == 3 && site.input(2)))))
    return constant(index == 3 ? ElementType::int64 : ElementType::float32, {0}, Sizes{});
  std::vector<double> scales(sizes.size(), 1);
  for (size_t axis = first_changed; axis < sizes.size(); ++axis) {
    scales[axis] = random_.pick({2.0, 2.0, 1.0, 3.0, 1.5, 0.5});
    sizes[axis] =
        std::max<int64_t>(1, static_cast<int64_t>(static_cast<double>(sizes[axis]) * scales[axis]));
  }
  return index == 3 ? constant(ElementType::int64, {std::ssize(sizes)}, sizes)
                    : constant(ElementType::float32, {std::ssize(scales)}, scales);
}

/// A zero point, or a scale. Some scales make one of the rule's numbers the top of the range.
Instance::Slot Draws::quantization_parameter(const Sizes& dims, ElementType type) {
  if (!is_real(type))
    return constant(type, dims, repeated(dims, random_.pick<int64_t>({0, 0, 3, 100})));
  std::vector<double> scales = repeated(dims, 0.0);
  std::ranges::generate(scales, [&] {
    const auto top =
        literal_where([](const Datum& each) { return !each.list() && each.number() > 0; });
    return top ? top->number().value_or(1) / random_.pick({255.5, 127.5})
               : random_.pick({0.01, 0.1, 0.25, 1.0});
  });
  return constant(type, dims, scales);
}

std::optional<Instance::Slot> Draws::special_operand(const Site& site, size_t index,
                                                     ElementType type) {
  const Operator* op = site.step->op;
  const Sizes shape = sizes_of(site, 0);
  if ((op->is("Resize") || op->is("Upsample")) && index > 0) return resize_operand(site, index);
  if (op->is("RoiAlign") && index == 1) return constant(type, {1, 4}, Sizes{0, 1, 4, 5});
  if (op->is("RoiAlign") && index == 2) return constant(type, {1}, Sizes{0});
  if ((op->is("GatherElements") || op->is("ScatterElements")) && index == 1) {
    // The order of two writes to one place is not defined, so a scatter gets one row.
    Sizes dims = shape;
    const int64_t axis = site.integer("axis", 0);
    if (op->is("ScatterElements") && axis < std::ssize(dims) && axis >= -std::ssize(dims))
      dims[axis < 0 ? axis + std::ssize(dims) : axis] = 1;
    Sizes indices = repeated(dims, int64_t{0});
    std::ranges::generate(indices, [&] { return this->axis(size_along(shape, axis)); });
    return constant(type, dims, indices);
  }
  if ((op->is("GatherND") || op->is("ScatterND")) && index == 1) {
    const Sizes rows = axes(size_along(shape, 0), random_.between(1, 3));
    return constant(ElementType::int64, {std::ssize(rows), 1}, rows);
  }
  if (op->is("OneHot") && index == 1) return constant(type, {}, Sizes{random_.between(2, 6)});
  if (op->is("OneHot") && index == 2)
    return constant(type, {2}, random_.pick<Sizes>({{0, 1}, {0, 1}, {2, 5}}));
  if (has_trait(op, Trait::quantization) && index > 0)
    return quantization_parameter(
        index == 2 ? sizes_of(site, 1) : scale_shape(site, random_.chance(0.3)), type);
  if (const Formal* formal =
          site.schema && site.schema->native ? site.schema->input(index) : nullptr;
      formal && (formal->name.ends_with("_zero_point") ||
                 (op->name.starts_with("QLinear") && formal->name.ends_with("_scale"))))
    return quantization_parameter({}, type);
  if (has_trait(op, Trait::recurrent) && index == 4) {
    const Sizes dims = recurrent_shape(site, index);
    return constant(type, dims, repeated(dims, random_.between(1, size_along(shape, 0))));
  }
  return std::nullopt;
}

}  // namespace rewrite
