#pragma once

#include <nlohmann/json.hpp>

namespace rewrite {

using Json = nlohmann::json;

/// Names in a model need not be UTF-8.
inline std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rewrite
