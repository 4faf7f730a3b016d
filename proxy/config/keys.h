#pragma once

#include <span>
#include <string>
#include <string_view>

#include "proxy/config/config.h"
#include "proxy/config/value.h"

namespace kubefront::config {

struct Key {
  std::string_view name;  // `health.rise` for `rise` under `health`
  // Stores the value, or for a list appends it. Throws Error with the cause.
  void (*read)(Config& config, const Value& value);
  // Empties the list; null for a key that takes one value.
  void (*clear)(Config& config) = nullptr;
};

std::span<const Key> all_keys();
const Key* find_key(std::string_view name);
bool is_section(std::string_view name);

// The key or section that `name` was most likely meant to be.
std::string nearest_key(std::string_view name);
std::string nearest_of(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace kubefront::config
