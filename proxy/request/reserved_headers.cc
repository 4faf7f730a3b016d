#include "proxy/request/reserved_headers.h"

#include <algorithm>

namespace kubefront::request {

ReservedHeaders::ReservedHeaders(const config::IdentityHeaders& identity) {
  add("x-remote-", true);
  add("x-forwarded-for", false);
  add("x-real-ip", false);
  add(identity.user, false);
  add(identity.group, false);
  add(identity.uid, false);
  add(identity.extra_prefix, true);
  for (const std::string& name : identity.strip) {
    const bool is_prefix = name.ends_with('*');
    add(name.substr(0, name.size() - (is_prefix ? 1 : 0)), is_prefix);
  }
}

void ReservedHeaders::add(std::string text, bool is_prefix) {
  std::replace(text.begin(), text.end(), '_', '-');
  if (!text.starts_with("x-remote-") || patterns_.empty()) {
    patterns_.push_back({std::move(text), is_prefix});
  }
}

bool ReservedHeaders::contains(std::string_view name) const {
  return std::any_of(patterns_.begin(), patterns_.end(), [&](const Pattern& pattern) {
    return (pattern.is_prefix ? name.size() >= pattern.text.size()
                              : name.size() == pattern.text.size()) &&
           std::equal(pattern.text.begin(), pattern.text.end(), name.begin(),
                      [](char wanted, char got) { return wanted == (got == '_' ? '-' : got); });
  });
}

}  // namespace kubefront::request
