#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/config/config.h"

namespace kubefront::request {

// The request headers that the apiserver believes, and so only we may set.
class ReservedHeaders {
 public:
  explicit ReservedHeaders(const config::IdentityHeaders& identity);

  // `name` is in lower case. Some servers read `_` as `-`, so both count.
  bool contains(std::string_view name) const;

 private:
  struct Pattern {
    std::string text;
    bool is_prefix;
  };

  void add(std::string text, bool is_prefix);

  std::vector<Pattern> patterns_;
};

}  // namespace kubefront::request
