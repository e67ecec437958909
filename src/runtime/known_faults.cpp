#include "src/runtime/known_faults.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>

namespace rewrite {
namespace {

using Inputs = std::span<const TensorPtr>;

bool has_softcap(const Node& node, int64_t /*opset*/, Inputs /*inputs*/) {
  const Attribute* cap = node.attribute("softcap");
  return cap && cap->get<float>() && *cap->get<float>() != 0;
}

/// Releases differ on a row that is masked throughout.
bool may_mask_a_row(const Node& /*node*/, int64_t /*opset*/, Inputs inputs) {
  const TensorPtr mask = inputs.size() > 3 ? inputs[3] : nullptr;
  for (int64_t i = 0, count = mask && mask->is_readable() ? mask->size() : 0; i < count; ++i) {
    if (is_real(mask->type) ? mask->real_at(i) <= -largest_of(mask->type)
                            : mask->integer_at(i) == 0)
      return true;
  }
  return false;
}

bool counts_uneven_pads(const Node& node, int64_t opset, Inputs /*inputs*/) {
  const Attribute* attribute = node.attribute("pads");
  const auto* pads = attribute ? attribute->get<std::vector<int64_t>>() : nullptr;
  return opset >= 19 && node.integer("count_include_pad", 0) != 0 && pads &&
         std::ranges::adjacent_find(*pads, std::not_equal_to()) != pads->end();
}

double largest_magnitude(const TensorPtr& tensor) {
  double largest = 0;
  for (int64_t i = 0, count = tensor && tensor->is_readable() ? tensor->size() : 0; i < count; ++i)
    largest = std::max(largest, std::abs(tensor->real_at(i)));
  return largest;
}

/// Without VNNI, two products of an unsigned and a signed byte are summed in 16 bits.
bool may_saturate(const Node& node, int64_t /*opset*/, Inputs inputs) {
  const size_t right = node.op->is("MatMulInteger") ? 1 : 3;
  if (inputs.size() <= right || !inputs[0] || !inputs[right]) return false;
  // A signed left side is shifted to be unsigned.
  const double left = largest_magnitude(inputs[0]) + (is_signed(inputs[0]->type) ? 128 : 0);
  return inputs[right]->type == ElementType::int8 &&
         2 * left * largest_magnitude(inputs[right]) > INT16_MAX;
}

/// It starts from the lowest finite number.
bool pools_infinity(const Node& /*node*/, int64_t /*opset*/, Inputs inputs) {
  for (int64_t i = 0; !inputs.empty() && inputs[0] && i < inputs[0]->size(); ++i) {
    if (inputs[0]->real_at(i) == -INFINITY) return true;
  }
  return false;
}

struct Fault {
  std::string_view op;
  bool (*applies)(const Node&, int64_t, Inputs);
  /// The first minor version that was seen to be right.
  int mended_in = INT_MAX;
  /// It applies to many inputs on which the runtime is right.
  bool is_cautious = false;
};

constexpr std::array faults{
    Fault{"Attention", has_softcap, 32},
    Fault{"Attention", may_mask_a_row, INT_MAX, true},
    Fault{"AveragePool", counts_uneven_pads, INT_MAX, true},
    Fault{"GlobalMaxPool", pools_infinity},
    Fault{"MatMulInteger", may_saturate},
    Fault{"QLinearConv", may_saturate},
    Fault{"QLinearMatMul", may_saturate},
};

bool has_fault(const Runtime& runtime, const Node& node, int64_t opset, Inputs inputs,
               bool with_cautious) {
  return std::ranges::any_of(faults, [&](const Fault& fault) {
    return node.op->is(fault.op) && runtime.minor < fault.mended_in &&
           (with_cautious || !fault.is_cautious) && fault.applies(node, opset, inputs);
  });
}

}  // namespace

bool gets_wrong(const Runtime& runtime, const Node& node, int64_t opset, Inputs inputs) {
  return has_fault(runtime, node, opset, inputs, true);
}

bool meets_fault(const Runtime& runtime, const Node& node, int64_t opset, Inputs inputs) {
  return has_fault(runtime, node, opset, inputs, false);
}

}  // namespace rewrite
