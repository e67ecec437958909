#include "src/runtime/known_faults.h"

#include <algorithm>
#include <array>
#include <climits>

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

struct Fault {
  std::string_view op;
  bool (*applies)(const Node&, int64_t, Inputs);
  /// The first minor version that was seen to be right.
  int mended_in = INT_MAX;
};

constexpr std::array faults{
    Fault{"Attention", has_softcap, 32},
    Fault{"Attention", may_mask_a_row},
    Fault{"AveragePool", counts_uneven_pads},
};

}  // namespace

bool gets_wrong(const Runtime& runtime, const Node& node, int64_t opset, Inputs inputs) {
  return std::ranges::any_of(faults, [&](const Fault& fault) {
    return node.op->is(fault.op) && runtime.minor < fault.mended_in &&
           fault.applies(node, opset, inputs);
  });
}

}  // namespace rewrite
