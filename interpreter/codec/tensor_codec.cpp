#include "interpreter/codec/tensor_codec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "interpreter/codec/fields.h"

namespace rewrite {
namespace {

namespace f = fields::tensor;

int64_t parse_count(std::string_view key, std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) {
    throw InputError(
        fmt::format("its external data has the {} \"{}\", which is no count of bytes", key, text));
  }
  return number;
}

void read_external_entry(std::string_view entry, ExternalPlace& place) {
  const std::string_view key = wire::find_bytes(entry, fields::entry::key);
  const std::string_view value = wire::find_bytes(entry, fields::entry::value);
  if (key == "location") place.location = value;
  if (key == "offset") place.offset = parse_count(key, value);
  if (key == "length") place.length = parse_count(key, value);
}

uint32_t typed_field_of(ElementType type) {
  using enum ElementType;
  if (type == float32 || type == complex64) return f::float_data;
  if (type == float64 || type == complex128) return f::double_data;
  if (type == uint32 || type == uint64) return f::uint64_data;
  return type == int64 ? f::int64_data : f::int32_data;
}

/// The typed fields as `raw_data` would hold them.
Bytes unpack_typed(const Tensor& tensor, TensorSource& source) {
  const uint32_t number = typed_field_of(tensor.type);
  const bool fixed_width = number == f::float_data || number == f::double_data;
  const size_t width = std::max(1, bit_width(tensor.type) / 8);
  const auto wanted = static_cast<size_t>(byte_count(tensor.type, tensor.size()));
  std::string bytes;
  const auto append = [&](uint64_t bits) {
    bytes.append(reinterpret_cast<const char*>(&bits), width);
  };
  for (wire::Reader field(tensor.source.view); field.next();) {
    if (field.number != number) continue;
    if (field.encoding == wire::Encoding::varint && !fixed_width) {
      append(field.bits);
    } else if (!fixed_width) {
      for (std::string_view rest = field.bytes(); !rest.empty();) append(wire::take_varint(rest));
    } else if (field.encoding != wire::Encoding::varint) {
      if (bytes.empty() && field.payload.size() == wanted)
        return {field.payload, tensor.source.owner};
      bytes.append(field.payload);
    }
  }
  return source.hold(Bytes::own(std::move(bytes)));
}

void decode_fields(Tensor& tensor, TensorSource& source) {
  ExternalPlace place;
  bool external = false;
  bool raw = false;
  for (wire::Reader field(tensor.source.view); field.next();) {
    switch (field.number) {
      case f::dims: field.append_to(tensor.dims); break;
      case f::data_type: tensor.type = static_cast<ElementType>(field.integer()); break;
      case f::segment: tensor.opaque = true; break;
      case f::external_data: read_external_entry(field.bytes(), place); break;
      case f::data_location: external = field.integer() == 1; break;
      case f::raw_data:
        tensor.data = {field.bytes(), tensor.source.owner};
        raw = !field.payload.empty();
        break;
      default: break;
    }
  }
  if (tensor.dims.size() > max_rank)
    throw InputError(fmt::format("its rank is above the limit of {}", max_rank));
  const std::optional<int64_t> count = element_count(tensor.dims);
  if (!count || byte_count(tensor.type, *count) > max_tensor_bytes) {
    throw InputError(fmt::format("its shape [{}] is negative or above the limit of 1 TiB",
                                 fmt::join(tensor.dims, ",")));
  }
  const bool sized = bit_width(tensor.type) != 0;
  const int64_t wanted = byte_count(tensor.type, *count);
  tensor.opaque = !external && (tensor.opaque || (!sized && !raw));
  if (tensor.opaque) return;
  const auto require_size = [&](int64_t actual) {
    if (sized && actual != wanted) {
      throw InputError(
          fmt::format("its data has a length of {} bytes, but the shape {}[{}] takes {}", actual,
                      name_of(tensor.type), fmt::join(tensor.dims, ","), wanted));
    }
  };
  if (external) {
    // Some writers put 0 for a length that they leave to the shape.
    if (place.length == 0 && wanted != 0) place.length.reset();
    if (sized) place.length = place.length.value_or(wanted);
    require_size(place.length.value_or(0));
    tensor.data = source.external(place);
  } else if (!raw) {
    tensor.data = unpack_typed(tensor, source);
    tensor.compact =
        tensor.data.view.size() > 256 && tensor.source.view.size() < tensor.data.view.size();
  }
  require_size(std::ssize(tensor.data.view));
}

}  // namespace

Bytes TensorSource::external(const ExternalPlace& place) {
  throw InputError(fmt::format(
      "its data is in the file \"{}\", and this model was not read from a folder", place.location));
}

TensorPtr decode_tensor(const Bytes& message, TensorSource& source) {
  auto tensor = std::make_shared<Tensor>(Tensor{.source = message});
  try {
    decode_fields(*tensor, source);
  } catch (const wire::Malformed&) {
    throw;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("tensor \"{}\": {}", wire::find_bytes(message.view, f::name), error.what()));
  }
  return tensor;
}

void encode_tensor(wire::Writer& out, const Tensor& tensor, std::string_view name,
                   const TensorPlacer& place) {
  const std::optional<ExternalPlace> external =
      place && !tensor.opaque ? place(tensor) : std::nullopt;
  if (tensor.opaque || (tensor.compact && !external)) {
    out.copy(tensor.source.view, {f::name});
    if (!name.empty()) out.bytes(f::name, name);
    return;
  }
  for (const int64_t dim : tensor.dims) out.integer(f::dims, dim);
  out.integer(f::data_type, static_cast<int32_t>(tensor.type));
  if (!name.empty()) out.bytes(f::name, name);
  if (!external) out.borrowed(f::raw_data, tensor.data);
  out.copy(tensor.source.view, {f::external_data, f::data_location}, f::uint64_data + 1);
  tensor.source.release();
  if (!external) return;
  const auto entry = [&](std::string_view key, std::string_view value) {
    out.message(f::external_data, [&] {
      out.bytes(fields::entry::key, key);
      out.bytes(fields::entry::value, value);
    });
  };
  entry("location", external->location);
  entry("offset", std::to_string(external->offset));
  entry("length", std::to_string(tensor.data.view.size()));
  out.integer(f::data_location, 1);
}

}  // namespace rewrite
