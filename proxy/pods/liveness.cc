#include "proxy/pods/liveness.h"

#include <utility>

namespace kubefront::pods {

void Liveness::observe(Claims claims, Addresses listed, TimePoint now) {
  claims_ = std::move(claims);
  listed_ = std::move(listed);
  // If our heartbeat was slow, so may the others' have been.
  const Duration step = std::min(now - std::exchange(observed_at_, now), kInterval * 3 / 2);
  const std::map<std::string, Silence> before = std::exchange(silences_, {});
  const auto note = [&](const std::string& key, const std::string& heartbeat) {
    const auto last = before.find(key);
    const bool unchanged = last != before.end() && last->second.heartbeat == heartbeat;
    silences_[key] = {heartbeat, unchanged ? last->second.length + step : Duration()};
  };
  for (const auto& [instance, claim] : claims_) note(instance, claim.heartbeat);
  for (const files::HostPort& address : listed_) {
    if (!is_claimed(address)) note(address.to_string(), "");
  }
}

bool Liveness::is_claimed(const files::HostPort& address) const {
  return std::ranges::any_of(claims_,
                             [&](const auto& entry) { return entry.second.address == address; });
}

bool Liveness::has_live_claim(const files::HostPort& address) const {
  return std::ranges::any_of(claims_, [&](const auto& entry) {
    return entry.second.address == address && !is_silent(entry.first);
  });
}

Addresses Liveness::abandoned() const {
  Addresses found = listed_;
  std::erase_if(found, [this](const files::HostPort& address) {
    return is_claimed(address) || !is_silent(address.to_string());
  });
  return found;
}

Addresses Liveness::silent() const {
  Addresses found = listed_;
  std::erase_if(found, [this](const files::HostPort& address) {
    return !is_claimed(address) || has_live_claim(address);
  });
  return found;
}

std::vector<std::string> Liveness::obsolete_claims(const Addresses& listed) const {
  std::vector<std::string> instances;
  for (const auto& [instance, claim] : claims_) {
    if (is_silent(instance) &&
        (has_live_claim(claim.address) || !discovery::contains(listed, claim.address))) {
      instances.push_back(instance);
    }
  }
  return instances;
}

}  // namespace kubefront::pods
