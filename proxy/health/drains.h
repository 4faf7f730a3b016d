#pragma once

#include <algorithm>

#include "proxy/health/health_report.h"

namespace kubefront::health {

// The backends that the operator has drained, and the last few that were.
class Drains {
 public:
  explicit Drains(std::vector<Drain> earlier = {}) : drains_(std::move(earlier)) {}

  void begin(const Drain& drain) {
    constexpr size_t kRemembered = 20;
    const auto same =
        std::ranges::find_if(drains_, [&](auto& each) { return holds(each, drain.address); });
    if (same != drains_.end()) {
      same->is_forced = drain.is_forced;
      return;
    }
    const auto oldest = std::ranges::find_if(drains_, &Drain::ended);
    if (drains_.size() >= kRemembered && oldest != drains_.end()) drains_.erase(oldest);
    drains_.push_back(drain);
  }
  // True if that is news.
  bool finish(const std::string& address, int64_t now) {
    return set_once(address, &Drain::finished, now);
  }
  void end(const std::string& address, int64_t now) { set_once(address, &Drain::ended, now); }

  bool contains(const std::string& address) const {
    return std::ranges::any_of(drains_, [&](const Drain& drain) { return holds(drain, address); });
  }
  bool any_is_forced() const {
    return std::ranges::any_of(drains_,
                               [](auto& drain) { return drain.is_forced && drain.ended == 0; });
  }
  const std::vector<Drain>& all() const { return drains_; }

 private:
  static bool holds(const Drain& drain, const std::string& address) {
    return drain.address == address && drain.ended == 0;
  }

  bool set_once(const std::string& address, int64_t Drain::*time, int64_t now) {
    for (Drain& drain : drains_) {
      if (!holds(drain, address) || drain.*time != 0) continue;
      drain.*time = now;
      return true;
    }
    return false;
  }

  std::vector<Drain> drains_;
};

}  // namespace kubefront::health
