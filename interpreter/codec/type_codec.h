#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "interpreter/codec/wire.h"
#include "interpreter/graph/model.h"

namespace rewrite {

/// What a TypeProto says. Sizes that it leaves open, or gives as -1 or "?", are unknown.
Facts decode_type(std::string_view type);
/// What a ValueInfoProto says.
Facts declared_facts(std::string_view value_info);

/// Writes the fields of a TypeProto. Symbolic sizes are named by their text.
void encode_type(wire::Writer& out, const Facts& facts);
/// The ValueInfoProto with each negative size left open, which is what converters mean by it and
/// what ONNX's checker needs. Nothing if it has none. Throws InputError for a damaged one.
std::optional<std::string> with_negative_sizes_open(std::string_view value_info);

/// A ValueInfoProto without a name.
std::string declaration_of(const Facts& facts);
/// The same ValueInfoProto with another type.
std::string redeclare(std::string_view value_info, const Facts& facts);

}  // namespace rewrite
