#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/config/config.h"

namespace kubefront::config {

// One value as it was typed, in the file or in a flag. Each reader throws Error with the cause
// alone; the caller knows the key and the line.
struct Value {
  std::string text;
  std::filesystem::path folder;  // where a relative path starts

  size_t count(size_t min, size_t max) const;
  size_t size(size_t min, size_t max) const;
  Duration duration(Duration min, Duration max) const;
  std::filesystem::path path() const;

  // The index of the word, in any case.
  size_t one_of(const std::vector<std::string_view>& words) const;
  bool is_off() const;

  // An apiserver, or the endpoint before them.
  files::HostPort remote_address() const;
  // An address to bind. Whichever of host and port is missing comes from `usual`.
  files::HostPort local_address(const files::HostPort& usual) const;

  std::string url_path() const;
  std::string header_name() const;
};

}  // namespace kubefront::config
