#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

namespace whydiff {

using Json = nlohmann::ordered_json;

/// NaN and infinities become strings.
inline Json number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

template <typename T>
void set_unless_empty(Json& object, const char* key, const T& value) {
  if (!value.empty()) object[key] = value;
}

template <typename T>
Json list_of(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

}  // namespace whydiff
