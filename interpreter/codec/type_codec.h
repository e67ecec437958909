#pragma once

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
/// A ValueInfoProto without a name.
std::string declaration_of(const Facts& facts);
/// The same ValueInfoProto with another type.
std::string redeclare(std::string_view value_info, const Facts& facts);

}  // namespace rewrite
