#include "interpreter/codec/type_codec.h"

#include <algorithm>
#include <array>

#include "interpreter/codec/fields.h"
#include "interpreter/codec/tensor_codec.h"

namespace rewrite {
namespace {

constexpr int max_type_nesting = 16;

Dim decode_dimension(std::string_view dimension) {
  Dim dim = Dim::unknown();
  for (wire::Reader field(dimension); field.next();) {
    if (field.number == fields::dimension::value && field.integer() >= 0) dim = field.integer();
    if (field.number == fields::dimension::param) {
      // Converters write these for "any size", so two of them need not be equal.
      const std::string_view name = field.bytes();
      const bool anonymous =
          name.empty() || name == "?" || name == "-1" || name == "None" || name == "*";
      dim = anonymous ? Dim::unknown() : Dim::named(name);
    }
  }
  return dim;
}

/// The field numbers that lead from a ValueInfoProto to the size of an axis.
constexpr std::array path_to_size{fields::value_info::type, fields::type::tensor,
                                  fields::tensor_type::shape, fields::shape::dim,
                                  fields::dimension::value};

/// Returns whether it left one out.
bool copy_without_negative_sizes(wire::Writer& out, std::string_view message, size_t depth) {
  bool found = false;
  for (wire::Reader field(message); field.next();) {
    if (field.number == path_to_size[depth] && depth + 1 < path_to_size.size()) {
      out.message(field.number,
                  [&] { found |= copy_without_negative_sizes(out, field.bytes(), depth + 1); });
    } else if (field.number == path_to_size[depth] && field.integer() < 0) {
      found = true;
    } else {
      out.raw(field.whole);
    }
  }
  return found;
}

void copy_without_shapes(wire::Writer& out, std::string_view type, int depth) {
  if (depth > max_type_nesting) throw InputError("a type is nested deeper than the limit of 16");
  for (wire::Reader kind(type); kind.next();) {
    if (kind.number == fields::type::tensor || kind.number == fields::type::sparse_tensor) {
      out.message(kind.number, [&] { out.copy(kind.bytes(), {fields::tensor_type::shape}); });
    } else if (kind.number == fields::type::sequence || kind.number == fields::type::optional) {
      out.message(kind.number, [&] {
        out.message(
            1, [&] { copy_without_shapes(out, wire::find_bytes(kind.bytes(), 1), depth + 1); });
      });
    } else {
      out.raw(kind.whole);
    }
  }
}

}  // namespace

Facts decode_type(std::string_view type) {
  Facts facts;
  const std::string_view tensor = wire::find_bytes(type, fields::type::tensor);
  if (!tensor.data() && !type.empty()) {
    wire::Writer out;
    copy_without_shapes(out, type, 0);
    facts.container = std::make_shared<const std::string>(out.flatten());
  }
  for (wire::Reader field(tensor); field.next();) {
    if (field.number == fields::tensor_type::elem_type)
      facts.type = static_cast<ElementType>(field.integer());
    if (field.number != fields::tensor_type::shape) continue;
    Shape shape;
    for (wire::Reader dim(field.bytes()); dim.next();) {
      if (dim.number == fields::shape::dim) shape.push_back(decode_dimension(dim.bytes()));
      if (shape.size() > max_rank) throw InputError("a declared rank is above the limit of 1024");
    }
    facts.shape = std::move(shape);
  }
  return facts;
}

Facts declared_facts(std::string_view value_info) {
  return decode_type(wire::find_bytes(value_info, fields::value_info::type));
}

void encode_type(wire::Writer& out, const Facts& facts) {
  if (facts.container) {
    out.raw(*facts.container);
    return;
  }
  out.message(fields::type::tensor, [&] {
    out.integer(fields::tensor_type::elem_type, static_cast<int32_t>(facts.type));
    if (!facts.shape) return;
    out.message(fields::tensor_type::shape, [&] {
      for (const Dim& dim : *facts.shape) {
        out.message(fields::shape::dim, [&] {
          if (dim.is_constant()) {
            out.integer(fields::dimension::value, dim.value());
          } else if (const std::string text = dim.text(); text.find('?') == std::string::npos) {
            out.bytes(fields::dimension::param, text);
          }
        });
      }
    });
  });
}

std::optional<std::string> with_negative_sizes_open(std::string_view value_info) {
  const Facts facts = declared_facts(value_info);
  if (!facts.shape || std::ranges::none_of(*facts.shape, &Dim::is_unknown)) return std::nullopt;
  wire::Writer out;
  if (!copy_without_negative_sizes(out, value_info, 0)) return std::nullopt;
  return out.flatten();
}

std::string declaration_of(const Facts& facts) { return redeclare({}, facts); }

std::string redeclare(std::string_view value_info, const Facts& facts) {
  wire::Writer out;
  if (facts.container || facts.type != ElementType::unknown)
    out.message(fields::value_info::type, [&] { encode_type(out, facts); });
  out.copy(value_info, {fields::value_info::type});
  return out.flatten();
}

}  // namespace rewrite
