#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace kubefront {

// The name of `value`, given one for each value in order. The compiler notices a missing one.
template <class Enum, class... Names>
constexpr const char* name_of(Enum value, Names... names) {
  static_assert(sizeof...(names) == static_cast<size_t>(Enum::kCount));
  return std::array{names...}[static_cast<size_t>(value)];
}

template <class Enum>
constexpr auto values_of() {
  std::array<Enum, static_cast<size_t>(Enum::kCount)> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

// The to_string() of each value, in order.
template <class Enum>
std::vector<std::string> names_of() {
  std::vector<std::string> names;
  for (const Enum value : values_of<Enum>()) names.emplace_back(to_string(value));
  return names;
}

}  // namespace kubefront
