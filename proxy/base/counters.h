#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace kubefront {

template <size_t N>
void add_each(std::array<uint64_t, N>& totals, const std::array<uint64_t, N>& more) {
  for (size_t i = 0; i < N; ++i) totals[i] += more[i];
}

// A count for each value of an enum that ends in kCount. One thread owns it, and hands out copies.
template <class Enum>
struct Counters {
  std::array<uint64_t, static_cast<size_t>(Enum::kCount)> values{};

  void add(Enum which) { ++values[static_cast<size_t>(which)]; }
  uint64_t operator[](Enum which) const { return values[static_cast<size_t>(which)]; }
  void merge(const Counters& other) { add_each(values, other.values); }
};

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
