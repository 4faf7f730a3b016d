#pragma once

#include "proxy/base/clock.h"
#include "proxy/pods/service.h"

namespace kubefront::pods {

// Which instances have fallen silent. Silence counts only while our own heartbeats get through,
// so trouble with the API looks like nobody's death. No clock and no socket in here.
class Liveness {
 public:
  static constexpr Duration kInterval = 2s;  // between heartbeats
  static constexpr Duration kSilence = 10s;

  // After each heartbeat that got through.
  void observe(Claims claims, Addresses listed, TimePoint now);
  // After one that did not.
  void restart() { silences_.clear(); }

  bool is_claimed(const files::HostPort& address) const;
  // Listed addresses that nobody has claimed for a while.
  Addresses abandoned() const;
  // Listed addresses whose instances are all silent. One may serve on with lapsed credentials.
  Addresses silent() const;
  // Silent instances whose claim says nothing more, once the slice holds `listed`.
  std::vector<std::string> obsolete_claims(const Addresses& listed) const;

 private:
  struct Silence {
    std::string heartbeat;
    Duration length{};
  };

  bool is_silent(const std::string& key) const { return silences_.at(key).length >= kSilence; }
  bool has_live_claim(const files::HostPort& address) const;

  Claims claims_;
  Addresses listed_;
  std::map<std::string, Silence> silences_;  // by instance, or by an address that has none
  TimePoint observed_at_ = kLongAgo;
};

}  // namespace kubefront::pods
