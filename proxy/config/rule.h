#pragma once

#include <optional>

#include "files/values.h"
#include "proxy/config/match.h"

namespace kubefront::config {

struct Throttle {
  // Who has a rate and a concurrency of their own.
  enum class Per : uint8_t { kRule, kUser, kAddress, kCount };

  // Each takes a value as typed. Throws Error.
  void set_rate(std::string_view typed);
  void set_concurrent(std::string_view typed);
  void set_per(std::string_view typed);

  bool operator==(const Throttle&) const = default;

  double rate = 0;  // a second; these two are 0 for no limit
  size_t concurrent = 0;
  Per per = Per::kRule;
};

inline std::string_view to_string(Throttle::Per per) {
  return name_of(per, "rule", "user", "address");
}

struct Rule {
  // Such as "throttle 10/s per user".
  std::string describe_action() const;
  // Passthrough mode knows only a client's address, and sees no requests.
  bool applies_to_connections() const { return match.has_only(MatchKey::kAddress) && !throttle; }

  bool operator==(const Rule&) const = default;

  std::string name;
  Match match;
  bool block = false;
  bool exempt = false;
  std::optional<Throttle> throttle;
  std::vector<files::HostPort> backends;
  bool count_only = false;
};

}  // namespace kubefront::config
