#include "proxy/discovery/membership.h"

#include <algorithm>
#include <utility>

namespace kubefront::discovery {

Addresses Membership::update(const Addresses& known, Addresses listed, const Checks& checks,
                             TimePoint now) {
  const std::map<std::string, TimePoint> before = std::exchange(unlisted_, {});
  const bool lists_an_apiserver = std::ranges::any_of(
      listed, [&](const files::HostPort& each) { return !contains(checks.kubefronts, each); });
  for (const files::HostPort& address : known) {
    if (contains(listed, address) || contains(checks.kubefronts, address)) continue;
    const auto earlier = before.find(address.to_string());
    const bool is_away =
        earlier != before.end() && lists_an_apiserver && !contains(checks.ready, address);
    const TimePoint since = is_away ? earlier->second : now;
    if (now - since >= kGrace) continue;
    unlisted_.emplace(address.to_string(), since);
    listed.push_back(address);
  }
  return listed;
}

}  // namespace kubefront::discovery
