#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

namespace kubefront::admin {

using Json = nlohmann::ordered_json;

inline std::string to_text(const Json& json, int indent = 2) {
  // Names and reasons come from clients and backends, and need not be UTF-8.
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline double rounded(double value) {
  return std::round(value * 1000) / 1000;
}

}  // namespace kubefront::admin
