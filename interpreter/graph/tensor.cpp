#include "interpreter/graph/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>

namespace rewrite {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor data is used in place");

struct StringStorage final : Storage {
  explicit StringStorage(std::string text) : bytes(std::move(text)) {}
  std::string bytes;
};

template <class Element>
Element load(const Tensor& tensor, int64_t index) {
  Element element;
  std::memcpy(&element, tensor.data.view.data() + index * sizeof(Element), sizeof(Element));
  return element;
}

template <class Element>
void store(std::string& bytes, Element element) {
  bytes.append(reinterpret_cast<const char*>(&element), sizeof(Element));
}

/// Whether no element has all the bits of the exponent set, as NaN and the infinities do.
template <class Bits>
bool never_has_all(const Tensor& tensor, Bits exponent) {
  // A fixed length is what the compiler needs to use vectors.
  constexpr int64_t block = 64;
  const int64_t count = tensor.size();
  unsigned found = 0;
  int64_t done = 0;
  for (; done + block <= count; done += block) {
    for (int64_t i = 0; i < block; ++i)
      found |= (load<Bits>(tensor, done + i) & exponent) == exponent;
  }
  for (; done < count; ++done) found |= (load<Bits>(tensor, done) & exponent) == exponent;
  tensor.data.release();
  return found == 0;
}

}  // namespace

Bytes Bytes::own(std::string bytes) {
  auto storage = std::make_shared<const StringStorage>(std::move(bytes));
  return {storage->bytes, storage};
}

int64_t Tensor::size() const { return element_count(dims).value_or(0); }

double Tensor::real_at(int64_t index) const {
  switch (type) {
    case ElementType::float32: return load<float>(*this, index);
    case ElementType::float64: return load<double>(*this, index);
    case ElementType::float16: return static_cast<double>(load<_Float16>(*this, index));
    case ElementType::bfloat16:
      return std::bit_cast<float>(uint32_t{load<uint16_t>(*this, index)} << 16);
    case ElementType::uint64: return static_cast<double>(load<uint64_t>(*this, index));
    default: return static_cast<double>(integer_at(index));
  }
}

int64_t Tensor::integer_at(int64_t index) const {
  switch (type) {
    case ElementType::boolean: return load<uint8_t>(*this, index) != 0;
    case ElementType::int8: return load<int8_t>(*this, index);
    case ElementType::uint8: return load<uint8_t>(*this, index);
    case ElementType::int16: return load<int16_t>(*this, index);
    case ElementType::uint16: return load<uint16_t>(*this, index);
    case ElementType::int32: return load<int32_t>(*this, index);
    case ElementType::uint32: return load<uint32_t>(*this, index);
    default: return load<int64_t>(*this, index);
  }
}

std::vector<int64_t> Tensor::integers() const {
  std::vector<int64_t> numbers(size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = integer_at(i);
  return numbers;
}

std::optional<int64_t> element_count(std::span<const int64_t> dims) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dim : dims) {
    empty |= dim == 0;
    if (dim < 0 || __builtin_mul_overflow(count, std::max<int64_t>(dim, 1), &count) ||
        count > int64_t{1} << 56) {
      return std::nullopt;
    }
  }
  return empty ? 0 : count;
}

int64_t byte_count(ElementType type, int64_t elements) {
  const int bits = bit_width(type);
  return bits >= 8 ? elements * (bits / 8) : (elements * bits + 7) / 8;
}

void append_element(std::string& bytes, ElementType type, double number) {
  const double rounded = round_to(type, number);
  switch (type) {
    case ElementType::float32: store(bytes, static_cast<float>(rounded)); break;
    case ElementType::float64: store(bytes, number); break;
    case ElementType::float16: store(bytes, static_cast<_Float16>(rounded)); break;
    case ElementType::bfloat16:
      store(bytes,
            static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16));
      break;
    case ElementType::uint64:
      store(bytes, number < 0 ? static_cast<uint64_t>(static_cast<int64_t>(number))
                              : static_cast<uint64_t>(number));
      break;
    default: append_element(bytes, type, static_cast<int64_t>(number));
  }
}

void append_element(std::string& bytes, ElementType type, int64_t number) {
  if (is_real(type)) {
    append_element(bytes, type, static_cast<double>(number));
  } else if (type == ElementType::boolean) {
    bytes.push_back(static_cast<char>(number != 0));
  } else {
    bytes.append(reinterpret_cast<const char*>(&number), bit_width(type) / 8);
  }
}

TensorPtr make_tensor(ElementType type, std::vector<int64_t> dims, Bytes data) {
  return std::make_shared<const Tensor>(
      Tensor{.type = type, .dims = std::move(dims), .data = std::move(data)});
}

bool is_finite(const Tensor& tensor) {
  if (!tensor.is_readable()) return true;
  switch (tensor.type) {
    case ElementType::float16: return never_has_all(tensor, uint16_t{0x7c00});
    case ElementType::bfloat16: return never_has_all(tensor, uint16_t{0x7f80});
    case ElementType::float32: return never_has_all(tensor, uint32_t{0x7f80'0000});
    case ElementType::float64: return never_has_all(tensor, uint64_t{0x7ff} << 52);
    default: return true;
  }
}

int compare(const Tensor& a, const Tensor& b) {
  if (&a == &b) return 0;
  const auto header = std::tie(a.type, a.dims, a.opaque) <=> std::tie(b.type, b.dims, b.opaque);
  if (header != 0) return header < 0 ? -1 : 1;
  const Bytes& left = a.opaque ? a.source : a.data;
  const Bytes& right = b.opaque ? b.source : b.data;
  if (left.view.size() != right.view.size()) return left.view.size() < right.view.size() ? -1 : 1;
  constexpr size_t chunk = 4 << 20;
  if (left.view.size() < 4096) return left.view.compare(right.view);
  for (size_t at = 0; at < left.view.size(); at += chunk) {
    const Bytes mine{left.view.substr(at, chunk), left.owner};
    const Bytes theirs{right.view.substr(at, chunk), right.owner};
    const int order = mine.view.compare(theirs.view);
    mine.release();
    theirs.release();
    if (order != 0) return order;
  }
  return 0;
}

}  // namespace rewrite
