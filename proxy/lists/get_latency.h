#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "proxy/base/clock.h"

namespace kubefront::lists {

// How long the apiservers take over one object, as one worker sees it. That shows what lists do to
// other clients, and tells a list which is slow by itself from apiservers that are slow for all.
class GetLatency {
 public:
  void note(Duration latency, TimePoint now) {
    if (!typical(now)) typical_ = std::min(latency, 2 * best_);
    // One outlier moves it little.
    typical_ += (std::min<Duration>(latency, 2 * typical_ + 1ms) - typical_) / 8;
    // The best rises slowly, since a cluster may have become slower for good.
    const Duration elapsed = std::min<Duration>(now - std::exchange(noted_at_, now), 1min);
    best_ = std::min(typical_, best_ + elapsed / (1min / 1ms));
  }

  std::optional<Duration> typical(TimePoint now) const {
    return now - noted_at_ <= 5s ? std::optional(typical_) : std::nullopt;
  }
  bool shows_overload(TimePoint now) const {
    return typical(now) > std::max<Duration>(4 * best_, 10ms);
  }

 private:
  Duration typical_{};
  Duration best_ = 10ms;
  TimePoint noted_at_ = kLongAgo;
};

}  // namespace kubefront::lists
