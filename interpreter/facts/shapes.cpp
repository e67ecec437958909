#include "interpreter/facts/shapes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/facts/validity.h"

namespace rewrite {
namespace {

constexpr int max_steps_back = 8;

Shape unknown_shape(size_t rank) {
  Shape shape(rank, Dim::unknown());
  return shape;
}

/// A computed integer used as a size. One that might be negative says nothing.
Dim as_size(const Dim& dim) {
  require(dim.upper() >= 0, "a size is negative");
  return dim.lower() >= 0 ? dim : Dim::unknown();
}

Shape broadcast_or_fail(const Shape& a, const Shape& b) {
  MaybeShape shape = broadcast(a, b);
  if (!shape) throw CannotRun{"its shapes do not broadcast"};
  return std::move(*shape);
}

/// Marks the listed axes.
std::vector<bool> axis_mask(const std::vector<int64_t>& axes, size_t rank) {
  std::vector<bool> mask(rank);
  for (const int64_t axis : axes) {
    require(!mask[normal_axis(axis, rank)], "an axis is listed twice");
    mask[normal_axis(axis, rank)] = true;
  }
  return mask;
}

/// The axes that an optional operand lists, or else the first `count`.
std::optional<std::vector<int64_t>> axes_or_leading(const Node& node, size_t index, size_t count) {
  if (has_operand(node, index)) return operand_integers(node, index);
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

MaybeShape elementwise(const Node& node, const Schema& schema) {
  const Shape* first = shape_of_input(node, 0);
  MaybeShape result = first ? MaybeShape(*first) : std::nullopt;
  for (size_t i = 1; i < node.inputs.size() && result; ++i) {
    const Shape* shape = shape_of_input(node, i);
    if (schema.predates_broadcasting()) {
      require(!shape || node.integer("broadcast", 0) != 0 ||
                  std::ranges::equal(*shape, *result, may_be_equal),
              "it does not broadcast in this opset");
    } else if (!shape) {
      return std::nullopt;
    } else if (*shape != *result) {
      result = broadcast_or_fail(*result, *shape);
    }
  }
  return result;
}

/// Whether a value is provably empty wherever `size` is 0. What it was rearranged from may tell.
bool is_empty_with(const Dim& size, const Value* value) {
  for (int steps = 0; value && steps < max_steps_back; ++steps) {
    const MaybeShape& shape = value->facts.shape;
    if (shape && (std::ranges::count(*shape, size) > 0 || size.zero_implies_zero(product(*shape))))
      return true;
    const Node* producer = value->producer;
    const bool keeps_count =
        producer && (has_trait(producer->op, Trait::reshapes) ||
                     has_trait(producer->op, Trait::keeps_shape) || producer->op->is("Transpose"));
    value = keeps_count ? producer->input(0) : nullptr;
  }
  return false;
}

/// Whether a computed entry of a Reshape target is the size that results, even where it is 0 and
/// so copies the input's size. If the input is then empty, a copy that differs makes the element
/// counts clash and the node fail, unless another size of the result is 0 too. That is provided
/// for, except in an empty batch.
bool survives_zero(const Shape& target, size_t axis, const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  const Dim& entry = target[axis];
  if (entry.lower() > 0) return true;
  if (input && (axis >= input->size() || entry.zero_implies_zero((*input)[axis]))) return true;
  if (!input || !is_empty_with(entry, node.inputs[0])) return false;
  for (size_t other = 0; other < target.size(); ++other) {
    if (other == axis || target[other].lower() > 0) continue;
    const bool copies = target[other].is(0) && other < input->size();
    const Dim& size = copies ? (*input)[other] : target[other];
    const bool copies_no_zero = other >= input->size() || (*input)[other].lower() > 0;
    const bool is_batch = other == 0 && !size.is(0) && !size.shares_symbol_with(entry);
    if (size.lower() < 0 || (size.lower() == 0 && !copies_no_zero && !is_batch)) return false;
  }
  return true;
}

void split(const Node& node, std::vector<Facts>& outputs) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return;
  const size_t axis = normal_axis(node.integer("axis", 0), input->size());
  const Dim& whole = (*input)[axis];
  const auto count = std::ssize(outputs);
  Shape sizes = unknown_shape(outputs.size());
  if (has_operand(node, 1)) {
    sizes = operand_values(node, 1).value_or(sizes);
    require(sizes.size() == outputs.size(), "its sizes do not match its outputs");
    require(are_equal(std::accumulate(sizes.begin(), sizes.end(), Dim()), whole) != false,
            "its sizes do not add up");
  } else {
    require(node.integer("num_outputs", count) == count, "num_outputs does not match its outputs");
    const bool may_be_uneven = node.attribute("num_outputs") != nullptr;
    require(may_be_uneven || !whole.is_constant() || whole.value() % count == 0,
            "its input does not split evenly");
    std::ranges::fill(sizes, floor_quotient(may_be_uneven ? whole + (count - 1) : whole, count));
    if (may_be_uneven) sizes.back() = whole - sizes.front() * (count - 1);
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i].shape.emplace(*input)[axis] = as_size(sizes[i]);
}

MaybeShape sizes_in(const Node& node, size_t index) {
  MaybeShape shape = operand_values(node, index);
  if (shape) std::ranges::transform(*shape, shape->begin(), as_size);
  return shape;
}

/// Only where the count does not hang on the precision in which a runtime divides.
Dim real_range_count(const Node& node) {
  std::array<double, 3> bounds{};
  for (size_t i = 0; i < bounds.size(); ++i) {
    const TensorPtr& tensor = node.inputs[i]->constant;
    if (!tensor || !tensor->is_readable() || tensor->size() != 1) return Dim::unknown();
    bounds[i] = tensor->real_at(0);
  }
  const ElementType type = node.inputs[0]->facts.type;
  const double span = round_to(type, bounds[1] - bounds[0]);
  const double count = std::ceil(span / bounds[2]);
  const bool agreed = count == std::ceil(round_to(type, span / bounds[2])) &&
                      count == std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  return agreed && std::abs(count) < 0x1p53 ? Dim(std::max<int64_t>(0, static_cast<int64_t>(count)))
                                            : Dim::unknown();
}

}  // namespace

namespace shapes {

MaybeShape reshape(const Node& node) {
  const auto target = operand_values(node, 1);
  if (!target) return std::nullopt;
  const Shape* input = shape_of_input(node, 0);
  const bool zero_copies = node.integer("allowzero", 0) == 0;
  Shape shape;
  std::optional<size_t> rest;
  for (const Dim& entry : *target) {
    const size_t axis = shape.size();
    if (entry.is(-1)) {
      require(!rest, "its target holds -1 twice");
      rest = axis;
      shape.emplace_back(1);
    } else if (entry.is(0) && zero_copies) {
      require(!input || axis < input->size(), "a 0 in its target has no size to copy");
      shape.push_back(input ? (*input)[axis] : Dim::unknown());
    } else {
      require(entry.upper() >= -1, "a size is negative");
      if (entry.lower() < 0) {
        shape.push_back(Dim::unknown());
      } else if (!zero_copies || survives_zero(*target, axis, node)) {
        shape.push_back(entry);
      } else {
        shape.push_back(input ? first_nonzero(entry, (*input)[axis]) : Dim::unknown());
      }
    }
  }
  const Dim total = input ? product(*input) : Dim::unknown();
  const Dim known = product(shape);
  if (rest) {
    require(!known.is(0), "-1 in its target stands beside a size of 0");
    require(!total.is_constant() || !known.is_constant() || total.value() % known.value() == 0,
            "its target does not divide the input");
    shape[*rest] = as_size(floor_quotient(total, known));
  } else {
    require(are_equal(total, known) != false,
            "its target has another element count than the input");
  }
  return shape;
}

MaybeShape flatten(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return unknown_shape(2);
  const int64_t written = node.integer("axis", 1);
  const size_t axis =
      written == std::ssize(*input) ? input->size() : normal_axis(written, input->size());
  return Shape{product(std::span(*input).first(axis)), product(std::span(*input).subspan(axis))};
}

MaybeShape squeeze(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  const auto axes = operand_integers(node, 1);
  // Runtimes differ on whether an empty list means all axes or none.
  if (!input || (has_operand(node, 1) && (!axes || axes->empty()))) return std::nullopt;
  const std::vector<bool> listed = axes ? axis_mask(*axes, input->size()) : std::vector<bool>();
  Shape shape;
  for (size_t i = 0; i < input->size(); ++i) {
    const std::optional<bool> is_one = are_equal((*input)[i], 1);
    if (!axes && !is_one) return std::nullopt;
    const bool dropped = axes ? listed[i] : is_one == true;
    require(!dropped || is_one != false, "it squeezes an axis whose size is not 1");
    if (!dropped) shape.push_back((*input)[i]);
  }
  return shape;
}

MaybeShape unsqueeze(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  const auto axes = operand_integers(node, 1);
  if (!input || !axes) return std::nullopt;
  Shape shape;
  auto next = input->begin();
  for (const bool added : axis_mask(*axes, input->size() + axes->size()))
    shape.push_back(added ? Dim(1) : *next++);
  return shape;
}

MaybeShape transpose(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  const Attribute* attribute = node.attribute("perm");
  if (!attribute) return input ? MaybeShape(Shape(input->rbegin(), input->rend())) : std::nullopt;
  const auto* perm = attribute->get<std::vector<int64_t>>();
  if (!perm) return std::nullopt;
  require(!input || input->size() == perm->size(), "its perm does not fit the rank of its input");
  require(std::ranges::all_of(*perm, [](int64_t axis) { return axis >= 0; }),
          "its perm is negative");
  axis_mask(*perm, perm->size());
  Shape shape;
  shape.reserve(perm->size());
  for (const int64_t axis : *perm) shape.push_back(input ? (*input)[axis] : Dim::unknown());
  return shape;
}

/// Runtimes ignore the other sizes of an input that is empty, such as a dummy cache. So those come
/// from the inputs that cannot be, or else from any that need not be.
MaybeShape concat(const Node& node) {
  MaybeShape result;
  Dim length;
  size_t axis = 0;
  int best_standing = 0;
  bool all_ranked = true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Shape* shape = shape_of_input(node, i);
    if (!shape) {
      all_ranked = false;
      continue;
    }
    require(!result || shape->size() == result->size(), "its inputs differ in rank");
    axis = normal_axis(node.integer("axis", 1), shape->size());
    const Dim& own = (*shape)[axis];
    length = length + own;
    const int standing = own.is(0) ? 1 : own.lower() > 0 ? 3 : 2;
    if (standing > best_standing) result = *shape, best_standing = standing;
    for (size_t d = 0; d < shape->size() && standing == best_standing; ++d) {
      Dim& size = (*result)[d];
      if (d == axis) continue;
      require(standing < 3 || may_be_equal((*shape)[d], size), "its inputs differ in shape");
      if (standing < 3) size = either(size, (*shape)[d]);
      if (standing == 3 && (*shape)[d].is_constant()) size = (*shape)[d];
    }
  }
  if (result && !all_ranked && best_standing < 3) return unknown_shape(result->size());
  if (result) (*result)[axis] = all_ranked ? length : Dim::unknown();
  return result;
}

MaybeShape slice(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return std::nullopt;
  const auto starts = operand_values(node, 1);
  const auto ends = operand_values(node, 2);
  const auto axes = starts || has_operand(node, 3)
                        ? axes_or_leading(node, 3, starts ? starts->size() : 0)
                        : std::nullopt;
  if (!axes) return unknown_shape(input->size());
  const auto steps =
      has_operand(node, 4) ? operand_integers(node, 4) : std::vector<int64_t>(axes->size(), 1);
  axis_mask(*axes, input->size());
  Shape shape = *input;
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[normal_axis((*axes)[i], shape.size())];
    if (!starts || !ends || !steps) {
      size = Dim::unknown();
      continue;
    }
    require(starts->size() == axes->size() && ends->size() == axes->size() &&
                steps->size() == axes->size(),
            "its lists differ in length");
    size = slice_range(size, (*starts)[i], (*ends)[i], (*steps)[i]).count;
  }
  return shape;
}

MaybeShape gather(const Node& node) {
  const Shape* data = shape_of_input(node, 0);
  const Shape* indices = shape_of_input(node, 1);
  if (!data || !indices) return std::nullopt;
  Shape shape = *data;
  const auto at = shape.erase(
      shape.begin() + static_cast<ptrdiff_t>(normal_axis(node.integer("axis", 0), data->size())));
  shape.insert(at, indices->begin(), indices->end());
  return shape;
}

MaybeShape expand(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  const MaybeShape target = sizes_in(node, 1);
  return input && target ? MaybeShape(broadcast_or_fail(*input, *target)) : std::nullopt;
}

MaybeShape tile(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input || node.inputs.size() != 2) return std::nullopt;
  Shape shape = sizes_in(node, 1).value_or(unknown_shape(input->size()));
  require(shape.size() == input->size(), "its repeats do not fit the rank of its input");
  std::ranges::transform(shape, *input, shape.begin(), std::multiplies());
  return shape;
}

MaybeShape pad(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return std::nullopt;
  const auto pads = operand_values(node, 1);
  const auto axes = axes_or_leading(node, 3, input->size());
  if (!pads || !axes) return unknown_shape(input->size());
  require(pads->size() == 2 * axes->size(), "its pads do not fit its axes");
  axis_mask(*axes, input->size());
  Shape shape = *input;
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[normal_axis((*axes)[i], shape.size())];
    size = as_size(size + (*pads)[i] + (*pads)[i + axes->size()]);
  }
  return shape;
}

MaybeShape range(const Node& node) {
  if (!is_integer(node.inputs[0]->facts.type)) return Shape{real_range_count(node)};
  std::array<Dim, 3> bounds;
  for (size_t i = 0; i < bounds.size(); ++i) {
    const auto values = operand_values(node, i);
    bounds[i] = values && values->size() == 1 ? values->front() : Dim::unknown();
  }
  const auto& [start, limit, delta] = bounds;
  require(!delta.is(0), "its step is 0");
  if (!delta.is_constant()) return unknown_shape(1);
  const Dim sign = delta.value() > 0 ? 1 : -1;
  return Shape{larger(floor_quotient((limit - start + delta) * sign - 1, delta * sign), 0)};
}

MaybeShape matmul(const Node& node) {
  const Shape* a = shape_of_input(node, 0);
  const Shape* b = shape_of_input(node, 1);
  if (!a || !b) return std::nullopt;
  require(!a->empty() && !b->empty(), "it cannot multiply a scalar");
  require(are_equal(a->back(), (*b)[b->size() - std::min<size_t>(2, b->size())]) != false,
          "its inner sizes differ");
  const auto batch = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<ptrdiff_t>(2, std::ssize(shape)));
  };
  Shape shape = broadcast_or_fail(batch(*a), batch(*b));
  if (a->size() > 1) shape.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) shape.push_back(b->back());
  return shape;
}

MaybeShape gemm(const Node& node) {
  const Shape unknown = unknown_shape(2);
  const Shape& a = shape_of_input(node, 0) ? *shape_of_input(node, 0) : unknown;
  const Shape& b = shape_of_input(node, 1) ? *shape_of_input(node, 1) : unknown;
  require(a.size() == 2 && b.size() == 2, "it takes two matrices");
  const bool flip_a = node.integer("transA", 0) != 0;
  const bool flip_b = node.integer("transB", 0) != 0;
  require(are_equal(a[flip_a ? 0 : 1], b[flip_b ? 1 : 0]) != false, "its inner sizes differ");
  Shape shape{a[flip_a ? 1 : 0], b[flip_b ? 0 : 1]};
  if (const Shape* bias = shape_of_input(node, 2)) {
    require(broadcasts_to(*bias, shape), "its bias does not fit the product");
  }
  return shape;
}

MaybeShape reduce(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return std::nullopt;
  const bool keep = node.integer("keepdims", 1) != 0;
  const auto axes = axes_or_leading(node, 1, 0);
  if (!axes) return keep ? MaybeShape(unknown_shape(input->size())) : std::nullopt;
  std::vector<bool> reduced(input->size(),
                            axes->empty() && node.integer("noop_with_empty_axes", 0) == 0);
  for (const int64_t axis : *axes) reduced[normal_axis(axis, input->size())] = true;
  Shape shape;
  for (size_t i = 0; i < input->size(); ++i) {
    if (reduced[i] && keep) shape.emplace_back(1);
    if (!reduced[i]) shape.push_back((*input)[i]);
  }
  return shape;
}

/// Only explicit equations without an ellipsis. libonnx crashes on some malformed ones.
MaybeShape einsum(const Node& node) {
  const auto* written = node.attribute("equation")->get<std::string>();
  std::string equation = written ? *written : "";
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || equation.find('.') != std::string::npos) return std::nullopt;
  std::unordered_map<char, Shape> sizes;
  size_t input = 0;
  for (const auto term : std::views::split(std::string_view(equation).substr(0, arrow), ',')) {
    const Shape* shape = shape_of_input(node, input++);
    if (!shape) return std::nullopt;
    require(shape->size() == term.size(), "its equation does not fit the ranks of its inputs");
    for (size_t i = 0; i < term.size(); ++i)
      sizes[term[i]] = broadcast_or_fail(sizes[term[i]], {(*shape)[i]});
  }
  Shape shape;
  for (const char label : equation.substr(arrow + 2)) {
    require(sizes.contains(label), "its result has a label that no input has");
    shape.push_back(sizes[label][0]);
  }
  return shape;
}

MaybeShape shape_op(const Node& node) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return unknown_shape(1);
  const auto [first, last] = shape_window(node, input->size());
  return Shape{static_cast<int64_t>(last - first)};
}

void complete_resize(const Node& node, Facts& output) {
  const Shape* input = shape_of_input(node, 0);
  if (!input) return;
  if (!output.shape || output.shape->size() != input->size())
    output.shape = unknown_shape(input->size());
  const auto text_of = [&](const char* name) {
    const Attribute* attribute = node.attribute(name);
    return attribute && attribute->get<std::string>() ? *attribute->get<std::string>() : "";
  };
  std::vector<int64_t> axes(input->size());
  std::iota(axes.begin(), axes.end(), 0);
  if (const Attribute* listed = node.attribute("axes")) axes = *listed->get<std::vector<int64_t>>();
  const std::string policy = text_of("keep_aspect_ratio_policy");
  const MaybeShape sizes = policy.empty() || policy == "stretch" ? sizes_in(node, 3) : std::nullopt;
  const bool by_scales = !node.input(3) && node.input(2) &&
                         text_of("coordinate_transformation_mode") != "tf_crop_and_resize";
  const TensorPtr scales = by_scales ? node.inputs[2]->constant : nullptr;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = normal_axis(axes[i], input->size());
    Dim& size = (*output.shape)[axis];
    if (sizes && sizes->size() == axes.size()) size = (*sizes)[i];
    // The product is taken in float, which is exact for any size that fits in memory.
    if (scales && scales->size() == std::ssize(axes) && size.is_unknown() &&
        holds(ElementType::uint8, scales->real_at(static_cast<int64_t>(i))))
      size = (*input)[axis] * static_cast<int64_t>(scales->real_at(static_cast<int64_t>(i)));
  }
}

void complete_top_k(const Node& node, std::vector<Facts>& outputs) {
  const Shape* input = shape_of_input(node, 0);
  const MaybeShape count = sizes_in(node, 1);
  for (size_t i = 0; input && i < outputs.size(); ++i)
    outputs[i].shape.emplace(*input)[normal_axis(node.integer("axis", -1), input->size())] =
        count && count->size() == 1 ? count->front() : Dim::unknown();
}

MaybeShape constant_of_shape(const Node& node) { return sizes_in(node, 0); }

MaybeShape scalar(const Node& /*node*/) { return Shape{}; }

}  // namespace shapes

bool infer_symbolic_shapes(const Node& node, const Schema& schema, std::vector<Facts>& outputs) {
  require_valid_operands(node, schema);
  if (has_trait(node.op, Trait::keeps_shape)) {
    outputs[0].shape = node.inputs[0]->facts.shape;
  } else if (has_trait(node.op, Trait::broadcasts)) {
    outputs[0].shape = elementwise(node, schema);
  } else if (const ShapeRule rule = record_of(node.op).shape) {
    outputs[0].shape = rule(node);
  } else if (node.op->is("Split")) {
    split(node, outputs);
  } else {
    return false;
  }
  return true;
}

}  // namespace rewrite
