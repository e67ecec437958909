#include "interpreter/codec/wire.h"

#include <algorithm>
#include <cstring>

namespace rewrite::wire {
namespace {

constexpr size_t smallest_loan = 16 << 10;

void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

std::string_view take(std::string_view& rest, uint64_t length) {
  if (length > rest.size()) throw Malformed("a field runs past the end of the data", rest.data());
  const std::string_view front = rest.substr(0, length);
  rest.remove_prefix(length);
  return front;
}

void require(const Field& field, Encoding encoding) {
  if (field.encoding != encoding)
    throw Malformed("a field has the wrong encoding", field.whole.data());
}

uint64_t take_long_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (size_t i = 0; i < rest.size() && i < 10; ++i) {
    const auto byte = static_cast<uint8_t>(rest[i]);
    value |= uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) {
      rest.remove_prefix(i + 1);
      return value;
    }
  }
  throw Malformed("a number runs past the end of the data", rest.data());
}

}  // namespace

uint64_t take_varint(std::string_view& rest) {
  if (rest.empty() || static_cast<uint8_t>(rest[0]) >= 0x80) return take_long_varint(rest);
  const auto byte = static_cast<uint8_t>(rest[0]);
  rest.remove_prefix(1);
  return byte;
}

int64_t Field::integer() const {
  require(*this, Encoding::varint);
  return static_cast<int64_t>(bits);
}

float Field::real() const {
  require(*this, Encoding::fixed32);
  float value = 0;
  std::memcpy(&value, payload.data(), sizeof value);
  return value;
}

std::string_view Field::bytes() const {
  require(*this, Encoding::delimited);
  return payload;
}

void Field::append_to(std::vector<int64_t>& numbers) const {
  if (encoding == Encoding::varint) {
    numbers.push_back(integer());
    return;
  }
  for (std::string_view rest = bytes(); !rest.empty();)
    numbers.push_back(static_cast<int64_t>(take_varint(rest)));
}

void Field::append_to(std::vector<float>& numbers) const {
  for (std::string_view rest = encoding == Encoding::fixed32 ? payload : bytes(); !rest.empty();) {
    const std::string_view element = take(rest, sizeof(float));
    std::memcpy(&numbers.emplace_back(), element.data(), element.size());
  }
}

bool Reader::next() {
  if (rest_.empty()) return false;
  const char* start = rest_.data();
  const uint64_t tag = take_varint(rest_);
  if (tag >> 3 == 0 || tag > UINT32_MAX) throw Malformed("a field has no valid number", start);
  number = static_cast<uint32_t>(tag >> 3);
  encoding = static_cast<Encoding>(tag & 7);
  switch (encoding) {
    case Encoding::varint: bits = take_varint(rest_); break;
    case Encoding::fixed64: payload = take(rest_, 8); break;
    case Encoding::fixed32: payload = take(rest_, 4); break;
    case Encoding::delimited: payload = take(rest_, take_varint(rest_)); break;
    default: throw Malformed("a field has an unknown encoding", start);
  }
  whole = {start, static_cast<size_t>(rest_.data() - start)};
  return true;
}

std::string_view find_bytes(std::string_view message, uint32_t number) {
  std::string_view found;
  for (Reader field(message); field.next();) {
    if (field.number == number) found = field.bytes();
  }
  return found;
}

void Writer::tag(uint32_t number, Encoding encoding) {
  put_varint(buffer_, uint64_t{number} << 3 | static_cast<uint8_t>(encoding));
}

void Writer::integer(uint32_t number, int64_t value) {
  tag(number, Encoding::varint);
  put_varint(buffer_, static_cast<uint64_t>(value));
}

void Writer::real(uint32_t number, float value) {
  tag(number, Encoding::fixed32);
  buffer_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void Writer::bytes(uint32_t number, std::string_view value) {
  tag(number, Encoding::delimited);
  put_varint(buffer_, value.size());
  buffer_.append(value);
}

void Writer::borrowed(uint32_t number, const Bytes& value) {
  if (value.view.size() < smallest_loan) {
    bytes(number, value.view);
    return;
  }
  tag(number, Encoding::delimited);
  put_varint(buffer_, value.view.size());
  loans_.push_back({buffer_.size(), value});
  borrowed_size_ += value.view.size();
}

void Writer::copy(std::string_view source, std::initializer_list<uint32_t> except, uint32_t first,
                  uint32_t last) {
  for (Reader field(source); field.next();) {
    if (field.number >= first && field.number <= last &&
        std::ranges::find(except, field.number) == except.end())
      raw(field.whole);
  }
}

void Writer::set_length(size_t start, uint64_t length) {
  std::string prefix;
  put_varint(prefix, length);
  buffer_.replace(start - 1, 1, prefix);
  for (auto loan = loans_.rbegin(); loan != loans_.rend() && loan->offset > start; ++loan)
    loan->offset += prefix.size() - 1;
}

std::vector<Bytes> Writer::pieces() const {
  const std::string_view buffer = buffer_;
  std::vector<Bytes> all;
  size_t done = 0;
  for (const Loan& loan : loans_) {
    all.push_back({buffer.substr(done, loan.offset - done), nullptr});
    all.push_back(loan.bytes);
    done = loan.offset;
  }
  all.push_back({buffer.substr(done), nullptr});
  return all;
}

std::string Writer::flatten() const {
  std::string out;
  out.reserve(size());
  for (const Bytes& piece : pieces()) {
    out.append(piece.view);
    piece.release();
  }
  return out;
}

}  // namespace rewrite::wire
