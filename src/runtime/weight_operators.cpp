#include "src/runtime/weight_operators.h"

#include <algorithm>
#include <cstring>

#include "interpreter/codec/encode.h"
#include "src/weights/rounding.h"

namespace rewrite {
namespace {

thread_local RoundingMemory* rounding_memory = nullptr;

template <class Number>
TensorPtr tensor_with(ElementType type, std::vector<int64_t> dims,
                      const std::vector<Number>& numbers) {
  return make_tensor(
      type, std::move(dims),
      Bytes::own({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)}));
}

/// The elements of a float tensor. Those of a mapped file may lie at any address, and are then
/// copied.
std::span<const float> floats_in(const TensorPtr& tensor, std::vector<float>& copy) {
  if (!tensor) return {};
  const std::string_view bytes = tensor->data.view;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(float) == 0)
    return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
  copy.resize(bytes.size() / sizeof(float));
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return copy;
}

std::optional<Grid> grid_of(const Node& node, int64_t depth) {
  const int64_t bits = node.integer("bits", 8);
  const int64_t block = node.integer("block", 0);
  const int64_t pairs = node.integer("pairs", 0);
  if (bits < 2 || bits > 8 || block < 0 || (block > 0 && depth % block != 0) || pairs < 0 ||
      pairs > 2)
    return std::nullopt;
  const int highest = (1 << (bits - 1)) - 1;
  const Attribute* floor = node.attribute("least_scale");
  return Grid{.lowest = bits == 8 ? -highest : -highest - 1,
              .highest = highest,
              .block = block,
              .pairs = static_cast<Grid::Pairs>(bits == 8 ? pairs : 0),
              .least_scale = floor && floor->get<float>() ? *floor->get<float>() : 0};
}

std::vector<TensorPtr> codes_and_scales(const TensorPtr& matrix, const TensorPtr& products,
                                        const Grid& grid) {
  std::array<std::vector<float>, 2> copies;
  const Rounded rounded = round_weights(floats_in(matrix, copies[0]), matrix->dims[1],
                                        floats_in(products, copies[1]), grid);
  return {
      tensor_with(ElementType::int8, matrix->dims, rounded.codes),
      tensor_with(ElementType::float32,
                  {matrix->dims[0], std::ssize(rounded.scales) / matrix->dims[0]}, rounded.scales)};
}

TensorPtr what_is_lost(const Tensor& matrix, const Tensor& codes, const Tensor& scales) {
  std::vector<float> lost(matrix.size());
  const int64_t block = matrix.size() / scales.size();
  for (int64_t i = 0; i < std::ssize(lost); ++i)
    lost[i] = static_cast<float>(matrix.real_at(i) - codes.real_at(i) * scales.real_at(i / block));
  return tensor_with(ElementType::float32, matrix.dims, lost);
}

std::optional<std::vector<TensorPtr>> round_matrix(const Node& node,
                                                   std::span<const TensorPtr> inputs) {
  const TensorPtr& matrix = inputs[0];
  const TensorPtr products = inputs.size() > 1 ? inputs[1] : nullptr;
  if (matrix->type != ElementType::float32 || matrix->dims.size() != 2 || matrix->size() == 0 ||
      node.outputs.size() > 3)
    return std::nullopt;
  const int64_t depth = matrix->dims[1];
  const std::optional<Grid> grid = grid_of(node, depth);
  if (!grid) return std::nullopt;
  if (products) {
    const int64_t side = products->dims.size() == 2 ? products->dims[0] : 0;
    if (products->type != matrix->type || side == 0 || products->dims[1] != side ||
        depth % side != 0)
      return std::nullopt;
  }

  std::vector<TensorPtr> results;
  if (rounding_memory) {
    const std::hash<std::string_view> hash;
    std::vector<size_t> key{static_cast<size_t>(depth), hash(matrix->data.view),
                            products ? hash(products->data.view) : 0};
    for (const Attribute& attribute : node.attributes)
      key.push_back(hash(encode_attribute(attribute)));
    std::vector<TensorPtr>& known = rounding_memory->results[key];
    for (const TensorPtr& each :
         known.empty() ? codes_and_scales(matrix, products, *grid) : std::vector<TensorPtr>())
      known.push_back(make_tensor(each->type, each->dims, rounding_memory->store.hold(each->data)));
    results = known;
  } else {
    results = codes_and_scales(matrix, products, *grid);
  }
  if (node.outputs.size() == 3) results.push_back(what_is_lost(*matrix, *results[0], *results[1]));
  matrix->data.release();
  return results;
}

/// Codes counted up from the lowest, and with 4 bits two in a byte, the first in its low half.
std::optional<std::vector<TensorPtr>> pack_codes(const Node& node, const Tensor& codes) {
  const int64_t bits = node.integer("bits", 8);
  if (codes.type != ElementType::int8 || codes.dims.empty() || (bits != 4 && bits != 8) ||
      codes.dims.back() * bits % 8 != 0 || node.outputs.size() != 1)
    return std::nullopt;
  const std::string_view signed_codes = codes.data.view;
  std::vector<uint8_t> bytes(signed_codes.size() * bits / 8);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = bits == 8 ? signed_codes[i] ^ 0x80
                         : ((signed_codes[2 * i] + 8) & 15) | (signed_codes[2 * i + 1] + 8) << 4;
  }
  codes.data.release();
  std::vector<int64_t> dims = codes.dims;
  dims.back() = dims.back() * bits / 8;
  return std::vector{tensor_with(ElementType::uint8, dims, bytes)};
}

}  // namespace

RoundingMemory::RoundingMemory() { rounding_memory = this; }
RoundingMemory::~RoundingMemory() { rounding_memory = nullptr; }

std::optional<std::vector<TensorPtr>> compute_weights(const Node& node,
                                                      std::span<const TensorPtr> inputs) {
  if (inputs.empty() || !inputs[0] || inputs[0]->opaque) return std::nullopt;
  if (node.op->name == "Round") return round_matrix(node, inputs);
  return node.op->name == "Pack" ? pack_codes(node, *inputs[0]) : std::nullopt;
}

}  // namespace rewrite
