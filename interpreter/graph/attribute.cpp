#include "interpreter/graph/attribute.h"

#include <algorithm>
#include <bit>

namespace rewrite {

TensorPtr Attribute::tensor() const {
  const auto* tensors = get<std::vector<TensorPtr>>();
  return kind == AttributeKind::tensor && tensors && tensors->size() == 1 ? tensors->front()
                                                                          : nullptr;
}

bool Attribute::same_value(const Attribute& other) const {
  if (kind != other.kind || payload.index() != other.payload.index()) return false;
  const auto same_bits = [](float a, float b) {
    return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
  };
  if (get<std::monostate>()) return source == other.source;
  if (const auto* number = get<float>()) return same_bits(*number, *other.get<float>());
  if (const auto* numbers = get<std::vector<float>>()) {
    return std::ranges::equal(*numbers, *other.get<std::vector<float>>(), same_bits);
  }
  if (const auto* tensors = get<std::vector<TensorPtr>>()) {
    return std::ranges::equal(
        *tensors, *other.get<std::vector<TensorPtr>>(),
        [](const TensorPtr& a, const TensorPtr& b) { return compare(*a, *b) == 0; });
  }
  return payload == other.payload;
}

}  // namespace rewrite
