#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/graph/element_type.h"

namespace rewrite {

/// Whatever keeps a range of bytes alive: a string, or a mapped file.
class Storage {
 public:
  virtual ~Storage() = default;
  /// Gives back the memory that reading `range` took. The bytes stay readable.
  virtual void release(std::string_view /*range*/) const {}
};

struct Bytes {
  std::string_view view;
  std::shared_ptr<const Storage> owner;

  static Bytes own(std::string bytes);
  void release() const {
    if (owner) owner->release(view);
  }
};

/// An immutable constant. Elements are packed little-endian, as in ONNX's `raw_data`.
struct Tensor {
  ElementType type = ElementType::unknown;
  std::vector<int64_t> dims;
  Bytes data;
  /// The TensorProto that this was read from, for the fields that pass through.
  Bytes source;
  /// The elements are only in `source`: strings, and types newer than this program.
  bool opaque = false;
  /// `source` holds the elements in fewer bytes than `data`, as with small integers.
  bool compact = false;

  /// What its elements take in a file.
  int64_t stored_bytes() const { return std::ssize(opaque || compact ? source.view : data.view); }

  int64_t size() const;
  bool is_readable() const { return !opaque && is_plain(type); }
  double real_at(int64_t index) const;
  /// For integers and bool. A uint64 above the range of int64 wraps.
  int64_t integer_at(int64_t index) const;
  std::vector<int64_t> integers() const;
};

using TensorPtr = std::shared_ptr<const Tensor>;

/// Empty if a dimension is negative or the count passes 2^56.
std::optional<int64_t> element_count(std::span<const int64_t> dims);
int64_t byte_count(ElementType type, int64_t elements);

void append_element(std::string& bytes, ElementType type, double number);
void append_element(std::string& bytes, ElementType type, int64_t number);
TensorPtr make_tensor(ElementType type, std::vector<int64_t> dims, Bytes data);

template <class Number>
TensorPtr tensor_of(ElementType type, std::vector<int64_t> dims,
                    const std::vector<Number>& numbers) {
  std::string bytes;
  for (const Number number : numbers) append_element(bytes, type, number);
  return make_tensor(type, std::move(dims), Bytes::own(std::move(bytes)));
}

/// Whether it holds no NaN and no infinity.
bool is_finite(const Tensor& tensor);

/// A total order on type, shape and bits. It reads no further than the first difference.
int compare(const Tensor& a, const Tensor& b);

}  // namespace rewrite
