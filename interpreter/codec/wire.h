#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/graph/error.h"
#include "interpreter/graph/tensor.h"

// Protobuf's wire format, handled directly so that weights are referred to and never copied.
namespace rewrite::wire {

enum class Encoding : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

/// Bytes that are no protobuf message.
class Malformed : public InputError {
 public:
  Malformed(const char* cause, const char* at) : InputError(cause), position(at) {}
  const char* position;
};

struct Field {
  uint32_t number = 0;
  Encoding encoding = Encoding::varint;
  uint64_t bits = 0;
  std::string_view payload;
  /// With its tag and length.
  std::string_view whole;

  /// These throw Malformed if the field is encoded as something else.
  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  /// For repeated fields, packed or not.
  void append_to(std::vector<int64_t>& numbers) const;
  void append_to(std::vector<float>& numbers) const;
};

/// Removes a varint from the front of `rest`.
uint64_t take_varint(std::string_view& rest);

/// The fields of a message: `for (Reader field(bytes); field.next();)`.
class Reader : public Field {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}
  bool next();

 private:
  std::string_view rest_;
};

/// The last field with this number, or nothing.
std::string_view find_bytes(std::string_view message, uint32_t number);

/// An encoded message in which large payloads are still borrowed from where they lie.
class Writer {
 public:
  void integer(uint32_t number, int64_t value);
  void real(uint32_t number, float value);
  void bytes(uint32_t number, std::string_view value);
  void borrowed(uint32_t number, const Bytes& value);
  void raw(std::string_view encoded) { buffer_.append(encoded); }
  /// Copies the fields of `source` from `first` to `last`, but for those in `except`.
  void copy(std::string_view source, std::initializer_list<uint32_t> except, uint32_t first = 1,
            uint32_t last = UINT32_MAX);

  template <class Fill>
  void message(uint32_t number, const Fill& fill) {
    tag(number, Encoding::delimited);
    buffer_.push_back(0);
    const size_t start = buffer_.size();
    const uint64_t size_before = size();
    fill();
    set_length(start, size() - size_before);
  }

  uint64_t size() const { return buffer_.size() + borrowed_size_; }
  /// The message in order. Pieces without an owner last as long as this writer.
  std::vector<Bytes> pieces() const;
  std::string flatten() const;

 private:
  struct Loan {
    size_t offset;
    Bytes bytes;
  };
  void tag(uint32_t number, Encoding encoding);
  void set_length(size_t start, uint64_t length);

  std::string buffer_;
  std::vector<Loan> loans_;
  uint64_t borrowed_size_ = 0;
};

}  // namespace rewrite::wire
