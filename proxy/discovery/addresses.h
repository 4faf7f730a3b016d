#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "files/values.h"

namespace kubefront::discovery {

using Addresses = std::vector<files::HostPort>;

inline bool contains(const Addresses& list, const files::HostPort& address) {
  return std::ranges::find(list, address) != list.end();
}

inline void add_new(Addresses& list, const Addresses& more) {
  for (const files::HostPort& address : more) {
    if (!contains(list, address)) list.push_back(address);
  }
}

inline void remove_all(Addresses& list, const Addresses& unwanted) {
  std::erase_if(list, [&](const files::HostPort& address) { return contains(unwanted, address); });
}

inline std::string joined(const Addresses& list, std::string_view separator = ", ") {
  std::string text;
  for (const files::HostPort& address : list) {
    text.append(text.empty() ? "" : separator).append(address.to_string());
  }
  return text;
}

}  // namespace kubefront::discovery
